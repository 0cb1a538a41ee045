package dlq

import (
	"context"
	"fmt"

	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Selection is the tasks that a decision can be about.
type Selection struct {
	// Noun is what one of them is called.
	Noun      string
	described string
	// open ones are covered by "all"; eligible ones can be named.
	open, eligible func(*task.Task) bool
}

var (
	// DeadLetters can be replayed, discarded or stripped. A discarded one must be named.
	DeadLetters = Selection{
		Noun: "dead letter", described: "a dead letter",
		open:     func(t *task.Task) bool { return t.State.Dead() && t.State != task.Discarded },
		eligible: func(t *task.Task) bool { return t.State.Dead() },
	}
	// Unapproved tasks can be approved.
	Unapproved = Selection{
		Noun: "unapproved task", described: "waiting for approval",
		open: (*task.Task).AwaitsApproval, eligible: (*task.Task).AwaitsApproval,
	}
)

// Open reports whether "all" covers a task.
func (s Selection) Open(t *task.Task) bool { return s.open(t) }

// Eligible reports whether a task can be named.
func (s Selection) Eligible(t *task.Task) bool { return s.eligible(t) }

// Choose returns the named tasks or, with no IDs, every open one that the filter keeps. It fails if any ID is wrong.
func (s Selection) Choose(
	ctx context.Context, tasks *task.Store, ids []string, only *query.Sieve, warn func(error),
) ([]*task.Task, error) {
	if len(ids) == 0 {
		return query.Tasks(ctx, tasks, func(t *task.Task) bool { return s.open(t) && only.KeepsTask(t) }, warn)
	}
	var chosen []*task.Task
	seen := map[string]bool{}
	for _, id := range ids {
		t, err := query.Task(ctx, tasks, id)
		if err == nil {
			err = query.CheckPrefix(id)
		}
		switch {
		case err != nil:
			return nil, err
		case !s.eligible(t):
			return nil, fmt.Errorf("task %s is %s, not %s", id, t.State, s.described)
		case !only.KeepsTask(t):
			return nil, fmt.Errorf("%s %s (%s) does not match the filters", s.Noun, id, t.Object())
		case !seen[t.ID()]:
			seen[t.ID()] = true
			chosen = append(chosen, t)
		}
	}
	return chosen, nil
}
