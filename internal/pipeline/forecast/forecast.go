// Package forecast says what a rule would do to one finalizer. It asks the checks
// that the workers ask, and changes nothing.
package forecast

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// Wait is the action where a safety check refuses for now.
const Wait policy.Action = "Wait"

// Stripping is how a forecast words a strip.
const Stripping = "strip with no cleanup"

// Forecast is the next thing that would be done.
type Forecast struct {
	Action policy.Action `json:"action"`
	// Message completes "it would …".
	Message string `json:"message"`
}

// Of takes the rule as enforced, its head start as over, and its budget as unspent.
func Of(ctx context.Context, checker *remove.Checker, c *remove.Case) Forecast {
	later := *checker
	later.Overrides.HeadStart = true
	c = later.IfEnforced(c)
	err := later.MayProceed(ctx, c)

	_, givenUp := errors.AsType[*workers.Error](err)
	switch {
	case givenUp:
		return Forecast{policy.Escalate, "escalate: " + err.Error()}
	case err != nil && task.AsWait(err).Reason == task.Ignored:
		return Forecast{policy.Ignore, "ignore"}
	case err != nil:
		return Waiting(err)
	case c.Decision.Action == policy.Clean:
		return Forecast{policy.Clean, onceApproved(c.Rule) + Cleaning(c) + ifThatFails(c)}
	case c.Decision.Action == policy.Strip:
		return Forecast{policy.Strip, onceApproved(c.Rule) + Stripping + delay(c.Rule.OnDeadLetter)}
	case c.Rule == nil && checker.Forbidden(c):
		return Forecast{policy.Escalate, "escalate: it is protected"}
	}
	return Forecast{policy.Escalate, "escalate: " + c.Decision.Message}
}

// Waiting is the forecast where something stands in the way.
func Waiting(err error) Forecast { return Forecast{Wait, "wait: " + err.Error()} }

// Cleaning words the decision to clean.
func Cleaning(c *remove.Case) string {
	if c.Inspects() {
		return "release, as there is nothing to clean: " + c.Stakes.NothingToClean
	}
	return c.Decision.Message
}

func onceApproved(rule *policy.Rule) string {
	if !rule.NeedsApproval {
		return ""
	}
	return "once approved, "
}

func ifThatFails(c *remove.Case) string {
	then := c.Rule.OnDeadLetter
	switch {
	case c.Inspects():
		return ""
	case !then.Strip:
		return ", else escalate"
	}
	reasons := make([]string, len(then.Reasons))
	for i, reason := range then.Reasons {
		reasons[i] = string(reason)
	}
	return "; if " + strings.Join(reasons, " or ") + ", strip" + delay(then)
}

func delay(then policy.OnDeadLetter) string {
	if then.After == 0 {
		return ""
	}
	return " after " + duration.HumanDuration(then.After)
}
