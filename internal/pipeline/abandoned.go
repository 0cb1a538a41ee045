package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// abandonedAfter outlasts any request that an open act could be waiting on,
// in our client and then in the API server.
const abandonedAfter = 2 * time.Minute

// SettleAbandoned settles those of the open acts that nobody is working on,
// repairs apart. One whose object cannot be read stays open for the next call.
func (p *Pipeline) SettleAbandoned(ctx context.Context, open []*ledger.Act) {
	for _, act := range open {
		if err := p.settleAbandoned(ctx, act); err != nil {
			p.Log.Debug("cannot settle an act", "ledger", act.ID, "error", err)
		}
	}
}

func (p *Pipeline) settleAbandoned(ctx context.Context, act *ledger.Act) error {
	t, err := p.Tasks.Get(ctx, act.Task)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	switch {
	case t != nil && t.State != task.Discarded && t.Answers(act.ID):
		// A service leaves it to its consumers, which also publish the events.
		if !p.Attended || t.Claimed(time.Now()) {
			return nil
		}
		_, err := p.remover.SettleTask(ctx, t)
		return err
	case time.Since(act.Time) < abandonedAfter:
		return nil
	case act.Action == ledger.Replay || act.Action == ledger.Discard || act.Action == ledger.Approve:
		return p.Ledger.Finish(ctx, act.ID, decisionShown(act, t))
	}
	return p.remover.Settle(ctx, act.ID)
}

func decisionShown(act *ledger.Act, t *task.Task) ledger.Result {
	switch {
	case t == nil:
		return ledger.Result{Outcome: ledger.Done, Note: "interrupted; the task has ended since, with or without it"}
	case t.Decision == act.ID:
		return ledger.Result{Outcome: ledger.Done, Note: "interrupted; the task shows it"}
	}
	return ledger.Result{Outcome: ledger.Failed, Note: "interrupted, and the task does not show it"}
}

// CloseIfDone ends a task whose finalizer went without any step seeing it go.
func (p *Pipeline) CloseIfDone(ctx context.Context, id string) error {
	t, err := p.Tasks.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil || t.Claimed(time.Now()) {
		return err
	}
	if _, err := remove.Blocked(ctx, p.Checker.Client, t.Target); !errors.Is(err, remove.ErrDone) {
		return nil
	}
	if removed, err := p.stepOn(t).settle(ctx); removed || err != nil {
		return err
	}
	return p.Tasks.Close(ctx, t)
}
