package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/invoke"
	"github.com/lastrites/lastrites/internal/monitor/metrics"
	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/rbachint"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// An attempt has the time that is left to retry.deadline, within these bounds.
const (
	minAttempt = 5 * time.Second
	maxAttempt = 5 * time.Minute
)

// attempted is how an attempt went.
type attempted struct {
	result     workers.Result
	handlerErr error
	// ourErr is the failure of anything but the handler, such as the release.
	ourErr   error
	released bool
}

// attempt calls the handler once and acts on its answer. The claim is stored
// first, so that a crash is counted.
func (s *step) attempt(ctx context.Context, place lanes.Place, c *remove.Case) (time.Duration, error) {
	t := s.task
	t.BeginAttempt(s.Actor, time.Now())
	claimed, claim, err := s.Tasks.Claim(ctx, t, s.holder)
	if err != nil {
		return 0, err
	}
	act := t.Act
	if s.stored.State != task.Pending {
		// The handler need not wait for the events: they follow from the claim, so a crash loses none.
		begun := t.Clone()
		s.announcing.Go(func() error { return s.Announcer.attempt(ctx, begun) })
	}
	a := s.cleanAndRelease(claimed, claim, place, c)
	interrupted := claimed.Err() != nil
	claim.End()
	if a.released {
		return 0, s.finish(ctx, ledger.Release, act)
	}
	if s.announcing.Wait() == nil {
		t.Stuck = true
	}

	switch {
	case interrupted:
		// Shutdown or a lost claim, which is nobody's failure.
		t.Rest(time.Time{})
		return s.save(ctx)
	case a.ourErr != nil:
		return s.afterFailedRelease(ctx, c, a.ourErr)
	case errors.Is(a.handlerErr, related.ErrHeld):
		return s.waitOrClose(ctx, &task.Wait{Reason: task.Held, Message: a.handlerErr.Error()})
	case a.handlerErr != nil:
		return s.fail(ctx, c, invoke.Classify(rbachint.Explain(a.handlerErr, t.Kind, t.Handler)))
	}
	return s.retry(ctx, c, t.Poll, max(cmp.Or(a.result.RetryAfter, c.Rule.Retry.Initial), minDelay))
}

func (s *step) cleanAndRelease(ctx context.Context, claim *task.Claim, place lanes.Place, c *remove.Case) (a attempted) {
	t := s.task
	a.result, a.handlerErr = s.callHandler(ctx, c)
	place.Leave()

	cleaned := a.handlerErr == nil && a.result.Outcome == workers.Cleaned
	t.Note(a.result, cleaned)
	if !cleaned {
		t.Act = ""
		return a
	}
	place.Meet(lanes.Cleaned)
	a.ourErr = claim.Confirm()
	if a.ourErr == nil {
		a.ourErr = s.remover.Release(ctx, claim, c, func() { place.Meet(lanes.Patched) })
	}
	a.released = a.ourErr == nil
	return a
}

func (s *step) callHandler(ctx context.Context, c *remove.Case) (workers.Result, error) {
	t := s.task
	ctx, cancel := context.WithTimeout(ctx, min(max(s.timeLeft(c), minAttempt), maxAttempt))
	defer cancel()
	call := invoke.Call{Cluster: s.Cluster, Task: t, Object: c.Object, Config: c.Rule.Handler.Config, Kubernetes: s.remover.Editor.Related(t)}

	began := time.Now()
	result, err := call.To(ctx, s.Handler(t.Handler).Clean)
	outcome := string(result.Outcome)
	if err != nil {
		outcome = "failed"
	}
	metrics.AttemptSeconds.WithLabelValues(t.Handler).Observe(time.Since(began).Seconds())
	metrics.Attempts.WithLabelValues(t.Handler, outcome).Inc()
	return result, err
}

func (s *step) timeLeft(c *remove.Case) time.Duration {
	return time.Until(s.task.Started.Add(c.Rule.Retry.Deadline))
}

func (s *step) afterFailedRelease(ctx context.Context, c *remove.Case, err error) (time.Duration, error) {
	t := s.task
	switch {
	case errors.Is(err, remove.ErrRejected), errors.Is(err, remove.ErrUnclear):
		// A right does not come by waiting, and each attempt would repeat the cleanup.
		terminal := rbachint.MissingIn(err) != nil
		return s.fail(ctx, c, &workers.Error{Reason: deadletter.UpdateRejected, Terminal: terminal, Err: err})
	case errors.Is(err, remove.ErrChanged), apierrors.IsTooManyRequests(err):
		// It costs no attempt, but each time repeats the cleanup, so the deadline ends it.
		t.Message = err.Error()
		return s.retry(ctx, c, t.BackOff, max(min(time.Since(t.Started)/4, c.Rule.Retry.Max), minDelay))
	}
	return s.waitOrClose(ctx, err)
}

// fail spends an attempt.
func (s *step) fail(ctx context.Context, c *remove.Case, failure *workers.Error) (time.Duration, error) {
	t := s.task
	t.FailAttempt(failure.Reason, failure, time.Now())
	s.Log.Info("attempt failed", t.Attr(), "attempt", t.Attempts, "reason", failure.Reason)
	// The attempt is counted even if it cannot be announced.
	_ = s.Announcer.publish(ctx, t, event{Type: events.CleanupFailed, Attempt: t.Attempts, Reason: string(failure.Reason)})

	if failure.Terminal || attemptsSpent(t, c.Rule) {
		return s.giveUp(ctx, c, failure.Reason, failure.Error())
	}
	t.Message = t.LastFailure().Message
	return s.retry(ctx, c, t.BackOff, pauseAfter(t.Attempts, c.Rule.Retry))
}

// retry schedules the next call, the last one being at the deadline.
func (s *step) retry(ctx context.Context, c *remove.Case, schedule func(time.Time), after time.Duration) (time.Duration, error) {
	if left := s.timeLeft(c); left > 0 {
		schedule(time.Now().Add(min(after, left)))
		return s.save(ctx)
	}
	message := fmt.Sprintf("not cleaned within %s", c.Rule.Retry.Deadline)
	if s.task.Message != "" {
		message += "; last: " + s.task.Message
	}
	return s.giveUp(ctx, c, deadletter.DeadlineExceeded, message)
}

// pauseAfter doubles with each failure, with jitter.
func pauseAfter(failures int, retry policy.Retry) time.Duration {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(retry.Initial), backoff.WithMaxInterval(retry.Max),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0),
	)
	var pause time.Duration
	// Sixty-four doublings reach any maximum.
	for range min(failures, 64) {
		pause = pauses.NextBackOff()
	}
	return min(pause, retry.Max)
}
