package task

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/safetext"
)

// WaitReason is why a task is waiting. Waiting costs no attempt.
type WaitReason string

// The reasons to wait.
const (
	HeadStart        WaitReason = "HeadStart"
	Ignored          WaitReason = "Ignored"
	Held             WaitReason = "Held"
	Protected        WaitReason = "Protected"
	OverBudget       WaitReason = "OverBudget"
	DependentsRemain WaitReason = "DependentsRemain"
	// InUse means that a live object still uses what the finalizer keeps.
	InUse WaitReason = "InUse"
	// Unreadable means that a safety check could not be made.
	Unreadable WaitReason = "Unreadable"
)

const (
	minRecheck = time.Second
	maxRecheck = time.Minute
	// waitPatience is how long a wait that may end by itself goes unreported.
	waitPatience = 10 * time.Minute
)

// Wait is a safety check's refusal to go on for now. It is an error, so that
// ignoring it takes effort.
type Wait struct {
	Reason  WaitReason `json:"reason"`
	Message string     `json:"message"`
	// Until is when the wait is expected to end, if that is known.
	Until time.Time `json:"until,omitzero"`
	Since time.Time `json:"since,omitzero"`
	// Urgent means that only a person can end the wait.
	Urgent    bool `json:"urgent,omitempty"`
	Escalated bool `json:"escalated,omitempty"`
}

func (w *Wait) Error() string { return w.Message }

// WaitFor makes a task wait on a check's error, and reports whether the record
// differs enough from before to be worth a write.
func (t *Task) WaitFor(err error, now time.Time) (changed bool) {
	wait := Wait{Reason: Unreadable, Message: err.Error(), Urgent: apierrors.IsForbidden(err)}
	if refusal, ok := errors.AsType[*Wait](err); ok {
		wait = *refusal
	}
	wait.Message, wait.Since = safetext.Clip(wait.Message, maxMessage), now
	if old := t.Wait; old != nil {
		wait.Since, wait.Escalated = old.Since, old.Escalated && old.Reason == wait.Reason
	}
	// A transport error's text differs every time.
	changed = t.Wait == nil || t.Wait.Reason != wait.Reason || t.Wait.Message != wait.Message && wait.Reason != Unreadable

	t.Wait, t.NotBefore = &wait, wait.Until
	if wait.Reason == OverBudget {
		// An approval or a new policy wakes it.
		t.NotBefore = now.Add(time.Hour)
	} else if wait.Until.IsZero() {
		// What a task waits for is not always watched, so it looks again, less
		// often the longer it has waited.
		t.NotBefore = now.Add(min(max(now.Sub(wait.Since)/4, minRecheck), maxRecheck))
	}
	return changed
}

// NeedsPerson reports whether the wait should be escalated now.
func (w *Wait) NeedsPerson(now time.Time) bool {
	overdue := (w.Reason == DependentsRemain || w.Reason == InUse || w.Reason == Unreadable) && now.Sub(w.Since) >= waitPatience
	return !w.Escalated && (w.Urgent || overdue)
}

// EndWait clears any wait. Its time does not count against retry.deadline.
func (t *Task) EndWait(now time.Time) {
	if t.Wait != nil && !t.Started.IsZero() {
		t.Started = t.Started.Add(now.Sub(t.Wait.Since))
	}
	t.Wait, t.NotBefore = nil, time.Time{}
}
