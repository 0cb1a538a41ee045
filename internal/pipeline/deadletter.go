package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// replayPause bounds the loop between replicas whose policies disagree.
const replayPause = 2 * time.Second

// deadLetter escalates a dead letter, and strips it when its time has come.
func (s *step) deadLetter(ctx context.Context) (time.Duration, error) {
	t := s.task
	t.Rest(t.NotBefore)
	c, err := s.Checker.Examine(ctx, t.Target)
	if err == nil {
		t.NoteHome(c.Home())
		s.observe(ctx, c)
	}
	switch {
	case errors.Is(err, remove.ErrDone):
		return s.waitOrClose(ctx, err)
	case err == nil && outdated(t, c):
		return s.replay(ctx)
	case !t.Dead.Escalated && !s.Attended:
		return s.escalate(ctx, c)
	case err != nil:
		return s.waitOrClose(ctx, err)
	case s.Attended:
		return s.stripAttended(ctx, c)
	case s.missedItsStrip(c):
		t.Reannounce(time.Now())
		return s.escalate(ctx, c)
	}

	s.scheduleStrip(c)
	switch {
	case !stripIsDue(t):
		t.Wait = nil
		return s.save(ctx)
	case c.Rule.HandlerKey() != t.HandlerKey:
		// The failure of one config says nothing about the one that replaced it.
		return s.replay(ctx)
	}
	return s.stripByPolicy(ctx, c)
}

// outdated reports whether today's rule would not have given the task up.
func outdated(t *task.Task, c *remove.Case) bool {
	switch {
	case c.Decision.Reason == deadletter.PolicyError:
		return false
	case t.Dead.Reason == deadletter.PolicyError, c.Decision.Action == policy.Ignore:
		return true
	case c.Decision.Action != policy.Clean:
		return false
	case t.Dead.Reason == workers.Refused && c.Inspects():
		return true
	case t.Dead.Reason == deadletter.CRDTerminating && c.Rule.CleanWhenCRDDeleted:
		return true
	}
	return c.Rule.HandlerName() != t.Handler
}

func (s *step) replay(ctx context.Context) (time.Duration, error) {
	s.task.ReplayAt(s.task.Dead.Time.Add(replayPause))
	s.Log.Info("replayed because its rule has changed", s.task.Attr())
	return s.save(ctx)
}

// missedItsStrip reports whether a delayed strip fell due while no service ran. The
// store may then be a backup from before somebody discarded the dead letter.
func (s *step) missedItsStrip(c *remove.Case) bool {
	due := s.task.Dead.StripAt
	return !due.IsZero() && s.missed(due) && s.Checker.Strips(c, s.task) && c.Rule.OnDeadLetter.After > 0
}

// scheduleStrip sets when to strip, if ever, counting from the dead letter's stored time.
func (s *step) scheduleStrip(c *remove.Case) {
	t := s.task
	t.Dead.StripAt = time.Time{}
	if s.Checker.Strips(c, t) && t.Dead.StripFailures < c.Rule.Retry.Attempts {
		t.Dead.StripAt = cmp.Or(t.Dead.Reannounced, t.Dead.Time).Add(c.Rule.OnDeadLetter.After)
	}
	t.NotBefore = t.Dead.StripAt
}

func stripIsDue(t *task.Task) bool { return !t.NotBefore.IsZero() && !time.Now().Before(t.NotBefore) }

// escalate tells a person. The case is nil if the object cannot be read.
func (s *step) escalate(ctx context.Context, c *remove.Case) (time.Duration, error) {
	t := s.task
	t.NotBefore = time.Now()
	if c != nil {
		s.scheduleStrip(c)
	}
	reason := string(t.Dead.Reason)
	message := deadletter.Meaning(t.Dead.Reason)
	deadLettered := event{Type: events.TaskDeadLettered, Attempt: t.Attempts, Reason: reason, Message: message}
	if c != nil && !t.Dead.StripAt.IsZero() {
		message += "; policy strips it at " + t.Dead.StripAt.Format(time.RFC3339)
	}
	if err := s.Announcer.escalate(ctx, t, reason, message, deadLettered); err != nil {
		return 0, err
	}
	t.Dead.Escalated = true
	if c != nil && !stripIsDue(t) && s.Diagnose != nil {
		t.Dead.Causes = s.Diagnose(ctx, c.Object)
	}
	return s.save(ctx)
}
