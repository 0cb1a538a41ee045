package pipeline

import (
	"context"

	"github.com/lastrites/lastrites/internal/pipeline/forecast"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
)

// observe notes what the case's rule would do, if that only observes.
func (s *step) observe(ctx context.Context, c *remove.Case) {
	t := s.task
	if c.Decision.Action != policy.Observe {
		t.Foresee("")
		return
	}
	enforced := s.Checker.IfEnforced(c)
	if t.Dead != nil && !s.wouldReplay(enforced) {
		enforced.Decision = policy.GiveUp(enforced.Rule, policy.StripByRule, t.Dead.Reason, deadletter.Meaning(t.Dead.Reason))
	}
	t.Rule = c.Rule.ID()
	t.Foresee(forecast.Of(ctx, s.Checker, enforced).Message)
}

// wouldReplay reports whether [step.deadLetter] would give the task back to the workers.
func (s *step) wouldReplay(c *remove.Case) bool {
	t := s.task
	return outdated(t, c) || (s.Checker.Strips(c, t) && c.Rule.HandlerKey() != t.HandlerKey)
}
