package dlq

import (
	"context"
	"fmt"

	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Decision is one of a person's answers to tasks.
type Decision struct {
	About               Selection
	Verb, Done, Purpose string
	// Final means that it cannot be undone, and so always asks.
	Final bool
	// Tally, if set, says what is decided for one task. The answers are counted before the question.
	Tally func(*task.Task) string

	question string
	// record is nil for a strip, which changes more than the store.
	record func(Actions, context.Context, *task.Task) error
}

// The decisions.
var (
	ToReplay = Decision{
		About: DeadLetters, Verb: "replay", Done: "replayed", Purpose: "Give dead letters back to the workers, with fresh attempts",
		question: "Run the cleanup of %s again?", record: Actions.Replay,
	}
	ToDiscard = Decision{
		About: DeadLetters, Verb: "discard", Done: "discarded", Purpose: "Close dead letters and leave their finalizers in place",
		question: "Stop reporting %s, and leave the objects stuck?", record: Actions.Discard,
	}
	ToStrip = Decision{
		About: DeadLetters, Verb: "strip", Done: "stripped", Purpose: "Remove dead letters' finalizers with no cleanup, and record the orphans",
		question: "Strip %s? What the finalizers guard will not be cleaned up.", Final: true,
	}
	ToApprove = Decision{
		About: Unapproved, Verb: "approve", Done: "approved", Purpose: "Let tasks go on that await approval, or have found their budget spent",
		question: "Let policy clean up or strip for %s?", Final: true, Tally: (*task.Task).Awaited, record: Actions.Approve,
	}
)

// Strips reports whether the decision changes the cluster.
func (d Decision) Strips() bool { return d.record == nil }

// LeadsToStrip reports whether the decision strips a task's finalizer, or is all that a strip of it waits for.
func (d Decision) LeadsToStrip(t *task.Task) bool {
	switch {
	case d.Verb != ToApprove.Verb || !t.AwaitsApproval():
		return d.Strips()
	case t.Wait.Reason == task.AwaitingApproval:
		return t.Approval.Of == task.Strip
	}
	// What waits for a budget and has been given up can only be stripped.
	return t.State.Dead()
}

// Question is what a person is asked about so many tasks.
func (d Decision) Question(count int) string {
	return fmt.Sprintf(d.question, safetext.Count(count, d.About.Noun))
}

// Apply decides on the confirmed tasks as [Each] does, and words how each ended. It fails if any is not known to be done.
func (d Decision) Apply(ctx context.Context, config StripConfig, confirmed []*task.Task, report func(*task.Task, Outcome, string)) error {
	tasks := task.NewStore(config.Store, config.Cluster)
	decide := func(ctx context.Context, t *task.Task) error {
		return d.record(Actions{Tasks: tasks, Ledger: config.Ledger, User: config.Actor}, ctx, t)
	}
	if d.Strips() {
		decide = Strip(ctx, config, confirmed)
	}
	left := Each(ctx, tasks, confirmed, decide, func(t *task.Task, outcome Outcome, err error) { report(t, outcome, d.word(outcome, err)) })
	if left > 0 {
		return fmt.Errorf("%d of %s not %s", left, safetext.Count(len(confirmed), d.About.Noun), d.Done)
	}
	return nil
}

// word completes a sentence about one task.
func (d Decision) word(outcome Outcome, err error) string {
	switch outcome {
	case Done:
		return d.Done
	case DoneAlready:
		return "is done already"
	case Unclear:
		return fmt.Sprintf("may or may not be %s, and its ledger entry stays open: %s", d.Done, err)
	}
	return fmt.Sprintf("was not %s: %s", d.Done, err)
}
