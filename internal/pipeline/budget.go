package pipeline

import (
	"context"
	"errors"

	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/task"
)

// charge pays for a cleanup or a strip, unless paid names the policy already. A
// task that has found the budget spent does not go on when the window moves.
func (s *step) charge(ctx context.Context, paid *string, limit budget.Limit) error {
	t := s.task
	if s.Checker.Overrides.Budgets || (*paid == limit.Policy && limit.Count > 0) {
		return nil
	}
	found := &task.SpentBudget{Policy: limit.Policy, Of: limit.Of, Count: limit.Count}
	if t.Spent == nil && t.Wait != nil && t.Wait.Reason == task.OverBudget {
		// The first release stored only the wait.
		t.Spent = found
	}
	if spent := t.Spent; spent != nil && spent.Policy == limit.Policy && spent.Of == limit.Of {
		// Lowering a budget takes an approval back.
		if spent.Approved && limit.Count >= spent.Count {
			*paid = limit.Policy
			return nil
		}
		if limit.Count <= spent.Count {
			t.Spent = found
			return limit.Spent()
		}
	}

	err := s.budgets.Charge(ctx, limit, t.ID())
	if _, refused := errors.AsType[*task.Wait](err); refused {
		t.Spent = found
	}
	if err != nil {
		return err
	}
	*paid = limit.Policy
	t.Spent = nil
	return nil
}
