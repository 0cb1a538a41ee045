package builtin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/workers"
)

var settingPair = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9.]*)=(.*)$`)

// Settings is the config that a person gives with --handler-config. The zero value has none.
// A value may be a credential, so no error of theirs quotes one.
type Settings struct {
	// Keys are in the order given.
	Keys      []string
	byHandler map[string]fields
}

// fields is the top level of a handler's config.
type fields map[string]json.RawMessage

// ParseSettings reads KEY=VALUE pairs, and gives each to the handlers that have its key.
func (r Registry) ParseSettings(pairs []string) (Settings, error) {
	s := Settings{byHandler: map[string]fields{}}
	for name := range r {
		s.byHandler[name] = fields{}
	}
	for i, pair := range pairs {
		parts := settingPair.FindStringSubmatch(pair)
		if parts == nil {
			return Settings{}, fmt.Errorf("--handler-config number %d is not KEY=VALUE", i+1)
		}
		if err := s.add(r, parts[1], parts[2]); err != nil {
			return Settings{}, fmt.Errorf("--handler-config %s: %w", parts[1], err)
		}
	}
	return s, nil
}

func (s *Settings) add(handlers Registry, key, text string) error {
	if slices.Contains(s.Keys, key) {
		return errors.New("the key is given twice; keep one, and separate a list's items with commas")
	}
	// An empty value is an unset shell variable.
	if strings.TrimSpace(text) == "" {
		return errors.New("the value is empty; give one, or leave the key out")
	}
	known := map[string]reflect.Type{}
	for name, handler := range handlers {
		types := configTypes(handler)
		maps.Copy(known, types)
		if types[key] == nil {
			continue
		}
		value, err := convert(text, types[key])
		if err != nil {
			return err
		}
		s.byHandler[name][key] = value
	}
	if known[key] == nil {
		return fmt.Errorf("no built-in handler has that key; they have %s", strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	s.Keys = append(s.Keys, key)
	return nil
}

// configTypes has the type of each key of a handler's config.
func configTypes(handler workers.Handler) map[string]reflect.Type {
	configurable, ok := handler.(capability.Configurable)
	if !ok {
		return nil
	}
	types := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(configurable.ConfigType()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key != "" && key != "-" {
			types[key] = field.Type
		}
	}
	return types
}

// Has reports whether a handler has one of the keys.
func (s Settings) Has(handler, key string) bool { return s.byHandler[handler][key] != nil }

// Fill adds the settings that a rule's handler has and its config lacks, and names them.
// It replaces none: one address for all rules could send a cleanup to a backend
// that has nothing to delete, and so confirms it.
func (s Settings) Fill(handler policy.Handler) (filled policy.Handler, added []string) {
	return s.merge(handler, false)
}

// Override is [Settings.Fill] for a config that is no longer any rule's, whose keys give way.
func (s Settings) Override(handler policy.Handler) (changed policy.Handler, set []string) {
	return s.merge(handler, true)
}

func (s Settings) merge(handler policy.Handler, replace bool) (merged policy.Handler, set []string) {
	given := s.byHandler[handler.Name]
	if len(given) == 0 {
		return handler, nil
	}
	// A config is a JSON object or nothing, so neither conversion fails.
	config := fields{}
	_ = json.Unmarshal(handler.Config, &config)
	for _, key := range s.Keys {
		if given[key] != nil && (replace || config[key] == nil) {
			config[key] = given[key]
			set = append(set, key)
		}
	}
	handler.Config, _ = json.Marshal(config)
	return handler, set
}
