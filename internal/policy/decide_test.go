package policy_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

func strippingFor(reason policy.Reason, after time.Duration) *policy.Rule {
	return &policy.Rule{OnDeadLetter: policy.OnDeadLetter{Strip: true, Reasons: []policy.Reason{reason}, After: after}}
}

func TestDecide(t *testing.T) {
	handled := &policy.Rule{Handler: &policy.Handler{Name: "kong"}}
	prompt, delayed := strippingFor(deadletter.NoHandler, 0), strippingFor(deadletter.NoHandler, time.Hour)
	invalid := strippingFor(deadletter.PolicyError, 0)
	invalid.Err = errors.New("a typo")
	for name, c := range map[string]struct {
		rule   *policy.Rule
		mode   policy.StripMode
		action policy.Action
		reason policy.Reason
	}{
		"no rule escalates":                     {nil, policy.StripByRule, policy.Escalate, deadletter.NoHandler},
		"a rule with no handler escalates":      {&policy.Rule{}, policy.StripByRule, policy.Escalate, deadletter.NoHandler},
		"a handler cleans":                      {handled, policy.StripByRule, policy.Clean, ""},
		"--strip tries the handler first":       {handled, policy.StripFailed, policy.Clean, ""},
		"--strip takes what has no rule":        {nil, policy.StripFailed, policy.Strip, deadletter.NoHandler},
		"--strip does not override an ignore":   {&policy.Rule{Ignore: true}, policy.StripFailed, policy.Ignore, ""},
		"an invalid policy only escalates":      {invalid, policy.StripByRule, policy.Escalate, deadletter.PolicyError},
		"--strip does not cover it":             {invalid, policy.StripFailed, policy.Escalate, deadletter.PolicyError},
		"a rule strips for a reason it lists":   {delayed, policy.StripByRule, policy.Strip, deadletter.NoHandler},
		"and not for another":                   {strippingFor(workers.Refused, 0), policy.StripByRule, policy.Escalate, deadletter.NoHandler},
		"resolve strips as a rule would now":    {prompt, policy.StripUndelayed, policy.Strip, deadletter.NoHandler},
		"resolve does not cut a rule's delay":   {delayed, policy.StripUndelayed, policy.Escalate, deadletter.NoHandler},
		"a person may strip any picked by hand": {invalid, policy.StripAll, policy.Strip, deadletter.PolicyError},
	} {
		decision := policy.Decide(c.rule, c.mode)
		assert.Equal(t, c.action, decision.Action, name)
		assert.Equal(t, c.reason, decision.Reason, name)
	}
}

func TestStripDoesNotRepeatAPatchThatWasRejected(t *testing.T) {
	assert.False(t, policy.Strips(nil, policy.StripFailed, deadletter.UpdateRejected))
	assert.True(t, policy.Strips(nil, policy.StripFailed, workers.Unreachable))
}

func TestAHandlersKeyChangesWithItsConfig(t *testing.T) {
	key := func(config string) string {
		return (&policy.Rule{Handler: &policy.Handler{Name: "http", Config: []byte(config)}}).HandlerKey()
	}
	assert.NotEqual(t, key(`{"url":"a"}`), key(`{"url":"b"}`))
	assert.Equal(t, "http/44136fa355b3", key(`{}`), "stored tasks have it")
}
