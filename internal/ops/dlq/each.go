package dlq

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

const decisionsAtOnce = 16

// Decide carries out one decision on one task.
type Decide func(context.Context, *task.Task) error

// Outcome is how a decision ended.
type Outcome int

// The outcomes. After Unclear the ledger's entry stays open.
const (
	Failed Outcome = iota
	Unclear
	Done
	DoneAlready
)

// Succeeded reports whether what was asked for is known to be so.
func (o Outcome) Succeeded() bool { return o == Done || o == DoneAlready }

// Each decides on every task that is still as the person saw it, and returns how many are not known
// to be done. It calls report for one task at a time, and empties the slice as it goes, to spare memory.
func Each(ctx context.Context, tasks *task.Store, seen []*task.Task, decide Decide, report func(*task.Task, Outcome, error)) int {
	var running errgroup.Group
	running.SetLimit(decisionsAtOnce)
	var mu sync.Mutex
	left := len(seen)
	for i, t := range seen {
		if ctx.Err() != nil {
			break
		}
		seen[i] = nil
		running.Go(func() error {
			err := decideAsSeen(ctx, tasks, t, decide)
			outcome := outcomeOf(err)
			mu.Lock()
			defer mu.Unlock()
			if outcome.Succeeded() {
				left--
			}
			report(t, outcome, err)
			return nil
		})
	}
	_ = running.Wait()
	return left
}

func decideAsSeen(ctx context.Context, tasks *task.Store, seen *task.Task, decide Decide) error {
	current, err := tasks.Get(ctx, seen.ID())
	if err != nil {
		return err
	}
	if !asSeen(current, seen) {
		return errChanged
	}
	return decide(ctx, current)
}

var errChanged = errors.New("it has been replayed in the meantime, given another handler or config, or waits for another approval")

// asSeen reports whether a task still stands for the same try at the same cleanup, and asks nothing else.
func asSeen(current, seen *task.Task) bool {
	asksMore := seen.AwaitsApproval() && current.AwaitsApproval() && current.Awaited() != seen.Awaited()
	return current.Round == seen.Round && current.HandlerKey == seen.HandlerKey && !asksMore
}

func outcomeOf(err error) Outcome {
	switch {
	case err == nil:
		return Done
	case errors.Is(err, remove.ErrUnclear):
		return Unclear
	case errors.Is(err, remove.ErrDone), errors.Is(err, store.ErrNotFound):
		return DoneAlready
	}
	return Failed
}
