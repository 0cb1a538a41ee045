package terraform

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

// fallback is a Secret that stands in for the credentials of some namespaces,
// and what their objects may choose about a run that has it.
type fallback struct {
	Namespaces []string `json:"namespaces"`
	Secret     struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"secret"`
	// Variables are the object's that are passed on, besides its module's input.
	Variables []string `json:"variables"`
	// Backends are the remote states that may be opened.
	Backends []allowedBackend `json:"backends"`
}

type allowedBackend struct {
	Type string `json:"type"`
	// Settings has a pattern for each setting that the object may give.
	Settings map[string]string `json:"settings"`
}

func (f *fallback) check() error {
	if len(f.Namespaces) == 0 || f.Secret.Namespace == "" || f.Secret.Name == "" {
		return errors.New(`each of "destroy.fallbackCredentials" needs namespaces, secret.namespace and secret.name`)
	}
	patterns := slices.Concat(f.Namespaces, f.Variables)
	for _, allowed := range f.Backends {
		if allowed.Type == "" {
			return errors.New(`each of "destroy.fallbackCredentials.backends" needs a type, such as s3`)
		}
		patterns = slices.AppendSeq(patterns, maps.Values(allowed.Settings))
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf(`field "destroy.fallbackCredentials" takes names or patterns such as team-*, not %q`, pattern)
		}
	}
	return nil
}

func matchesAny(text string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, text)
		return matched
	})
}

// fallbackFor is nil if the rule lends nothing to the namespace.
func (d *destroyConfig) fallbackFor(namespace string) *fallback {
	for _, f := range d.FallbackCredentials {
		if matchesAny(namespace, f.Namespaces...) {
			return &f
		}
	}
	return nil
}

// passes is an allow-list, since any other variable may send the login elsewhere.
func (f *fallback) passes(variable string) bool {
	return strings.HasPrefix(variable, variablePrefix) || variable == workspaceVariable || matchesAny(variable, f.Variables...)
}

// checkLentBackend keeps an object from pointing a lent login at a server or a
// state of its choice. A state in this cluster is copied, so no backend is opened.
func (c *cleanup) checkLentBackend(r *run) error {
	if r.lender == nil || !c.where.remote {
		return nil
	}
	settings := maps.Clone(c.where.settings)
	if r.workspace != defaultWorkspace {
		settings["workspace"] = r.workspace
	}
	for _, allowed := range r.lender.Backends {
		if allowed.Type == c.where.backend && allowed.admits(settings) {
			return nil
		}
	}
	return backend.Refuse("%s needs the rule's login, and its %s backend, which sets %.300s, matches none of "+
		"destroy.fallbackCredentials.backends in the rule's handler.config; allow it and replay, or %s",
		c.object, c.where.backend, fmt.Sprint(slices.Sorted(maps.Keys(settings))), byHand)
}

func (a allowedBackend) admits(settings map[string]string) bool {
	for name, value := range settings {
		// An expression has no value here, and a path must not climb out of its pattern.
		plain := value != "" && !strings.Contains(value, "..") && !strings.Contains(value, "%")
		if _, listed := a.Settings[name]; !listed || !plain {
			return false
		}
	}
	for name, pattern := range a.Settings {
		if !matchesAny(settings[name], pattern) {
			return false
		}
	}
	return true
}
