package catalog

import (
	"errors"
	"maps"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
)

// OptionalHandler is a built-in handler that is never a default, since removing workloads or cloud resources is a choice.
type OptionalHandler struct {
	Name string `yaml:"name,omitempty"`
	// When gives, from `object`, whether the handler is worth offering. By default it is. The handler makes its own checks.
	When Expression `yaml:"when,omitempty"`
}

// Offers is the optional handler that could finish an object, or empty. What cannot be told is left to the handler.
func (e *Entry) Offers(object *kube.Object) string {
	if e.OptionalHandler.Name == "" {
		return ""
	}
	if suits, err := evaluate(e.OptionalHandler.When, true, scope{"object": object}); err == nil && !suits {
		return ""
	}
	return e.OptionalHandler.Name
}

// FlagsToChoose are the words with which resolve uses the optional handler. A person replaces each VALUE.
func (e *Entry) FlagsToChoose() []string {
	flags := []string{"--handler", e.OptionalHandler.Name}
	for _, key := range slices.Sorted(maps.Keys(e.ConfigFoundIn)) {
		flags = append(flags, "--handler-config", key+"=VALUE")
	}
	return flags
}

// OptionalHandlers lists the names that --handler takes.
func (c *Catalog) OptionalHandlers() (names []string) {
	for _, entry := range c.All() {
		if entry.OptionalHandler.Name != "" {
			names = append(names, entry.OptionalHandler.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (e Entry) validateHandlers() error {
	switch {
	case e.OptionalHandler.Name == "" && e.OptionalHandler.When != "":
		return errors.New("optionalHandler: name is required")
	case e.OptionalHandler.Name != "" && e.Handler != "":
		return errors.New("give handler or optionalHandler, not both")
	}
	return nil
}
