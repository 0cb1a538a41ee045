package terraform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/wildcard"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// fallback is a Secret that stands in for the credentials of some namespaces,
// and what their objects may choose about a run that has it.
type fallback struct {
	backend.Fallback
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

func (f *fallback) check(field string) error {
	patterns := slices.Clone(f.Variables)
	for _, allowed := range f.Backends {
		if allowed.Type == "" {
			return fmt.Errorf(`each of "%s.backends" needs a type, such as s3`, field)
		}
		patterns = slices.AppendSeq(patterns, maps.Values(allowed.Settings))
	}
	if err := wildcard.Check(patterns...); err != nil {
		return fmt.Errorf("field %q has %w", field, err)
	}
	return f.Check(field)
}

// passes is an allow-list, since any other variable may send the login elsewhere.
func (f *fallback) passes(variable string) bool {
	return strings.HasPrefix(variable, variablePrefix) || variable == workspaceVariable || wildcard.MatchAny(f.Variables, variable)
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
		// A "*" that took in a "/" could end a URL's host early, or reach into another's folder.
		sameDepth := strings.Count(settings[name], "/") == strings.Count(pattern, "/")
		if !sameDepth || !wildcard.Match(pattern, settings[name]) {
			return false
		}
	}
	return true
}
