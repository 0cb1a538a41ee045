package pipeline

import (
	"time"

	"github.com/lastrites/lastrites/internal/pipeline/forecast"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
)

// approved refuses as a check does, until a person has approved what the case's rule requires.
func (s *step) approved(c *remove.Case, deed task.Deed) error {
	t := s.task
	if !c.Rule.NeedsApproval || s.Checker.Overrides.Approval {
		return nil
	}
	refusal := t.AskApproval(deed, c.Rule.ID(), time.Now())
	if refusal == nil {
		return nil
	}
	t.Rule = c.Rule.ID()
	if deed == task.Cleanup {
		t.Foresee(forecast.Cleaning(c))
	} else {
		t.Foresee(forecast.Stripping + "; " + c.Entry.Cost(c.Stakes))
	}
	return refusal
}
