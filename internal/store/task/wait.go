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
	// Observed means that the rule's policy is in Observe mode.
	Observed WaitReason = "Observed"
	// AwaitingApproval means that the rule requires a person's word.
	AwaitingApproval WaitReason = "AwaitingApproval"
	// InUse means that a live object still uses what the finalizer keeps.
	InUse WaitReason = "InUse"
	// ControllerWorking means that the finalizer's own controller is cleaning up.
	ControllerWorking WaitReason = "ControllerWorking"
	// Unreadable means that a safety check could not be made.
	Unreadable WaitReason = "Unreadable"
)

type waitTraits struct {
	// passes is set if the wait can end without anybody's doing.
	passes          bool
	meaning, advice string
}

var waits = map[WaitReason]waitTraits{
	Held:              {advice: "Remove the hold when it may go on; the task then resumes by itself."},
	ControllerWorking: {advice: "Let the controller finish. To overrule it, name the object to `lastrites resolve --strip`."},
	Protected: {
		meaning: "it is protected",
		advice:  "Finish what the finalizer protects; `lastrites explain` shows what that is.",
	},
	OverBudget: {
		meaning: "its policy has spent its budget",
		advice: "Make sure that these deletions were meant. " +
			"Then let them through with `lastrites tasks approve`, or raise the policy's budget.",
	},
	Observed: {
		meaning: "its policy only observes",
		advice:  "If what the rule would do is right, set its policy's mode to Enforce.",
	},
	AwaitingApproval: {
		meaning: "its rule requires a person's approval",
		advice:  "If what the rule would do is right, let it with `lastrites tasks approve`.",
	},
	DependentsRemain: {
		passes:  true,
		meaning: "a dependent has to go first, and does not",
		advice:  "Finish the dependent first; `lastrites explain` shows why it stays.",
	},
	InUse: {
		meaning: "a live object still uses it",
		advice:  "Move or delete what uses it; `lastrites explain` names that. The task then resumes by itself.",
	},
	Unreadable: {
		passes:  true,
		meaning: "a safety check cannot be made",
		advice:  "Grant the right, or fix the API, that the message names; the task then resumes by itself.",
	},
}

// Meaning completes "the task waits because …", for a wait that is escalated.
func (r WaitReason) Meaning() string { return waits[r].meaning }

// Advice says what a person can do about the wait, if anything is needed.
func (r WaitReason) Advice() string { return waits[r].advice }

const (
	minRecheck = time.Second
	maxRecheck = time.Minute
	// observedRecheck is long because a policy may observe thousands of objects for weeks.
	observedRecheck = 10 * time.Minute
	// waitPatience is how long a wait that may end by itself goes unreported.
	waitPatience = 10 * time.Minute
)

// Wait is a safety check's refusal to go on for now. It is an error, so that
// ignoring it takes effort.
type Wait struct {
	Reason  WaitReason `json:"reason"`
	Message string     `json:"message"`
	// HeldBy carries the hold, where that is the reason.
	HeldBy Target `json:"heldBy,omitzero"`
	// Until is when the wait is expected to end, if that is known.
	Until time.Time `json:"until,omitzero"`
	Since time.Time `json:"since,omitzero"`
	// Urgent means that only a person can end the wait.
	Urgent    bool `json:"urgent,omitempty"`
	Escalated bool `json:"escalated,omitempty"`
}

func (w *Wait) Error() string { return w.Message }

// AsWait is the wait that a check's error stands for.
func AsWait(err error) Wait {
	if refusal, ok := errors.AsType[*Wait](err); ok {
		return *refusal
	}
	return Wait{Reason: Unreadable, Message: err.Error(), Urgent: apierrors.IsForbidden(err)}
}

// MayEndByItself reports whether it is worth a command's while to wait.
func (w *Wait) MayEndByItself() bool { return waits[w.Reason].passes && !w.Urgent }

// NeedsPerson reports whether the wait should be escalated now.
func (w *Wait) NeedsPerson(now time.Time) bool {
	overdue := w.Reason.Meaning() != "" && now.Sub(w.Since) >= waitPatience
	return !w.Escalated && (w.Urgent || overdue)
}

// PublicMessage leaves out an API server's error, which can quote a spec.
func (w *Wait) PublicMessage() string {
	if w.Reason == Unreadable {
		return "a safety check cannot be made, because something cannot be read"
	}
	return w.Message
}

// Same reports whether storing one in place of the other would tell nothing new. Either may be nil.
func (w *Wait) Same(other *Wait) bool {
	if w == nil || other == nil {
		return w == other
	}
	// A transport error's text differs every time.
	sameText := w.Message == other.Message || w.Reason == Unreadable
	return w.Reason == other.Reason && w.HeldBy == other.HeldBy && w.Escalated == other.Escalated && sameText
}

// Recheck is when to look again at what the task waits for.
func (w *Wait) Recheck(now time.Time) time.Time {
	switch {
	case w.Reason == OverBudget, w.Reason == AwaitingApproval:
		// An approval or a new policy wakes it.
		return now.Add(time.Hour)
	case w.Reason == Observed:
		return now.Add(min(max(now.Sub(w.Since)/4, minRecheck), observedRecheck))
	case !w.Until.IsZero():
		return w.Until
	}
	// What it waits for is not always watched. It looks less often the longer it has waited.
	return now.Add(min(max(now.Sub(w.Since)/4, minRecheck), maxRecheck))
}

// WaitFor makes a task wait on a check's error.
func (t *Task) WaitFor(err error, now time.Time) {
	wait := AsWait(err)
	wait.Message = safetext.Clip(wait.Message, maxMessage)
	wait.Since = now
	if old := t.Wait; old != nil {
		wait.Since = old.Since
		wait.Escalated = old.Escalated && old.Reason == wait.Reason
	}
	t.Wait = &wait
	t.Rest(wait.Recheck(now))
}

// endWait keeps the time spent waiting from counting against retry.deadline.
func (t *Task) endWait(now time.Time) {
	if t.Wait != nil && !t.Started.IsZero() {
		t.Started = t.Started.Add(now.Sub(t.Wait.Since))
	}
	t.Wait = nil
	t.NotBefore = time.Time{}
}
