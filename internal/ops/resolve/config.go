package resolve

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/pipeline/forecast"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/workers"
)

// MissingKey is a key of its config that a handler cannot do without.
type MissingKey struct {
	Key string `json:"key"`
	// FoundIn is where the catalog says that a person finds the value.
	FoundIn string `json:"foundIn,omitempty"`
}

// checkConfig takes the cleanup back from a step whose handler would refuse its config.
func (s *Session) checkConfig(step *Step, c *remove.Case) {
	step.GivenConfig = s.rules.given(c)
	err := s.Handlers.Check(*c.Rule.Handler)
	if err == nil {
		return
	}
	step.Notes = nil
	step.deletesDependents = false
	missing, lacks := errors.AsType[capability.MissingConfigError](err)
	if !lacks {
		// A slip of the hand is no reason to strip.
		step.badConfig = fmt.Errorf("--handler-config does not suit handler %s: %w", step.Handler, err)
		step.set(Leave, step.badConfig.Error())
		return
	}

	var flags []string
	for _, key := range missing.Keys {
		step.MissingConfig = append(step.MissingConfig, MissingKey{key, c.Entry.ConfigFoundIn[key]})
		flags = append(flags, "--handler-config "+key+"=VALUE")
	}
	lack := fmt.Sprintf("handler %s lacks the config %s", step.Handler, strings.Join(missing.Keys, ", "))
	add := "add " + strings.Join(flags, " ")
	if policy.Strips(c.Rule, s.checks.Overrides.Strip, workers.Refused) {
		step.set(Strip, forecast.Stripping+", as "+lack)
		step.Notes = []string{costOfStripping(c.Entry, c.Stakes), "To clean up instead, " + add + "."}
		return
	}
	step.set(Leave, lack)
	step.WaysOut = s.waysOut(step.target, "To clean up, "+add+".", c.Stakes)
}

// checkSettings refuses a setting that would have no effect, or not the one that was meant.
func (s *Session) checkSettings() error {
	var steps []*Step
	for _, id := range slices.Sorted(maps.Keys(s.decided)) {
		step := s.decided[id]
		if step.badConfig != nil {
			return step.badConfig
		}
		steps = append(steps, step)
	}
	for _, key := range s.Settings.Keys {
		if !slices.ContainsFunc(steps, func(step *Step) bool { return slices.Contains(step.GivenConfig, key) }) {
			return fmt.Errorf("--handler-config %s: %s", key, s.whyUnused(key, steps))
		}
	}
	return nil
}

func (s *Session) whyUnused(key string, steps []*Step) string {
	handlers := map[string]bool{}
	for _, step := range steps {
		if s.Settings.Has(step.Handler, key) {
			return fmt.Sprintf("rule %s sets that key itself; leave it out, or give other rules with --policy FILE", step.Rule)
		}
		if step.Handler != "" {
			handlers[step.Handler] = true
		}
	}
	if len(handlers) == 0 {
		return "the plan uses no handler"
	}
	return "no handler in the plan has that key; it uses " + strings.Join(slices.Sorted(maps.Keys(handlers)), ", ")
}
