package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/announce"
	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/monitor/metrics"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/rbachint"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

const (
	maxCrashes = 3
	// An attempt has the time that is left to retry.deadline, within these bounds.
	minAttempt = 5 * time.Second
	maxAttempt = 5 * time.Minute
	minPending = 100 * time.Millisecond
)

// attempt calls the handler once and acts on its answer. The claim is stored
// first, so that a crash is counted.
func (w *Workers) attempt(ctx context.Context, turn *engine.Turn, c *remove.Case) (time.Duration, error) {
	t, now := turn.Task, time.Now().UTC()
	t.EndWait(now)
	if t.Started.IsZero() {
		t.Started = now
	}
	t.Actor = turn.Remover.Actor()
	polling := t.State == task.Pending
	claimed, claim, err := turn.Claim(ctx, task.Running)
	if err != nil {
		return 0, err
	}
	act := t.Act

	var result workers.Result
	var cleanupErr, releaseErr error
	if !polling {
		releaseErr = turn.Announcer.Task(claimed, t, announce.News{Type: events.CleanupRequested, Attempt: t.Attempts + 1})
	}
	if releaseErr == nil {
		result, cleanupErr = w.clean(claimed, turn, c)
	}
	cleaned := cleanupErr == nil && result.Outcome == workers.Cleaned
	if t.Note(result, cleaned); cleaned {
		if releaseErr = claim.Confirm(); releaseErr == nil {
			releaseErr = turn.Remover.Release(claimed, claim, c)
		}
	} else {
		t.Act = ""
	}
	interrupted := claimed.Err()
	claim.End()

	switch {
	case cleaned && releaseErr == nil:
		return turn.Finish(ctx, ledger.Release, act)
	case interrupted != nil:
		// Shutdown or a lost claim, which is nobody's failure.
		t.State = task.Waiting
		return turn.Save(ctx)
	case errors.Is(releaseErr, remove.ErrRejected), errors.Is(releaseErr, remove.ErrUnclear):
		// A right does not come by waiting, and each attempt would repeat the cleanup.
		terminal := rbachint.MissingIn(releaseErr) != nil
		return fail(ctx, turn, c, &workers.Error{Reason: policy.UpdateRejected, Terminal: terminal, Err: releaseErr})
	case errors.Is(releaseErr, remove.ErrChanged), apierrors.IsTooManyRequests(releaseErr):
		// It costs no attempt, but each time repeats the cleanup, so the deadline ends it.
		t.Message = releaseErr.Error()
		return retry(ctx, turn, c, task.BackingOff, max(min(time.Since(t.Started)/4, c.Rule.Retry.Max), minPending))
	case releaseErr != nil:
		return turn.Halt(ctx, releaseErr)
	case errors.Is(cleanupErr, related.ErrHeld):
		return turn.Halt(ctx, &task.Wait{Reason: task.Held, Message: cleanupErr.Error()})
	case cleanupErr != nil:
		return fail(ctx, turn, c, classify(rbachint.Explain(cleanupErr, t.Kind, t.Handler)))
	}
	t.Crashes = 0
	return retry(ctx, turn, c, task.Pending, max(cmp.Or(result.RetryAfter, c.Rule.Retry.Initial), minPending))
}

func (w *Workers) clean(ctx context.Context, turn *engine.Turn, c *remove.Case) (workers.Result, error) {
	t := turn.Task
	body, err := c.Object.Redacted()
	if err != nil {
		return workers.Result{}, err
	}
	request := workers.Request{
		Task: t.ID(), Cluster: turn.Cluster, Object: c.Object.Reference(), Finalizer: t.Finalizer, Attempt: t.Attempts + 1,
		Body: body, Config: c.Rule.Handler.Config, Kubernetes: turn.Remover.Related(t),
	}
	ctx, cancel := context.WithTimeout(ctx, min(max(time.Until(deadline(t, c)), minAttempt), maxAttempt))
	defer cancel()

	handler, began := w.Handler(t.Handler), time.Now()
	result, err := Contain(ctx, func() (workers.Result, error) { return handler.Clean(ctx, request) })
	outcome := string(result.Outcome)
	if err != nil {
		outcome = "failed"
	}
	metrics.AttemptSeconds.WithLabelValues(t.Handler).Observe(time.Since(began).Seconds())
	metrics.Attempts.WithLabelValues(t.Handler, outcome).Inc()
	return result, err
}

func deadline(t *task.Task, c *remove.Case) time.Time { return t.Started.Add(c.Rule.Retry.Deadline) }

// fail spends an attempt.
func fail(ctx context.Context, turn *engine.Turn, c *remove.Case, failure *workers.Error) (time.Duration, error) {
	t := turn.Task
	t.Attempts++
	if t.Crashes++; failure.Reason != policy.HandlerCrashed {
		t.Crashes = 0
	}
	t.Fail(failure.Reason, failure, time.Now())
	turn.Log.Info("attempt failed", t.Attr(), "attempt", t.Attempts, "reason", failure.Reason)
	// The attempt is counted even if it cannot be announced.
	_ = turn.Announcer.Task(ctx, t, announce.News{Type: events.CleanupFailed, Attempt: t.Attempts, Reason: string(failure.Reason)})

	if reason, _ := hopeless(t, c); reason != "" || failure.Terminal {
		return giveUp(ctx, turn, c, failure.Reason, failure.Error())
	}
	t.Message = t.Failures[len(t.Failures)-1].Message
	return retry(ctx, turn, c, task.BackingOff, engine.Backoff(c.Rule.Retry, t.Attempts))
}

// retry schedules the next call, the last one being at the deadline.
func retry(ctx context.Context, turn *engine.Turn, c *remove.Case, state task.State, after time.Duration) (time.Duration, error) {
	t := turn.Task
	left := time.Until(deadline(t, c))
	if left <= 0 {
		message := fmt.Sprintf("not cleaned within %s", c.Rule.Retry.Deadline)
		if t.Message != "" {
			message += "; last: " + t.Message
		}
		return giveUp(ctx, turn, c, policy.DeadlineExceeded, message)
	}
	t.State, t.NotBefore = state, time.Now().Add(min(after, left))
	return turn.Save(ctx)
}
