package task

import (
	"fmt"
	"time"
)

// Deed is what a rule can require approval of.
type Deed string

// The deeds.
const (
	Cleanup Deed = "cleanup"
	Strip   Deed = "strip"
)

// Approval is a person's word for one deed by one rule. It is part of a task, and
// so holds for one finalizer under one UID.
type Approval struct {
	Of      Deed      `json:"of"`
	Rule    string    `json:"rule"`
	Asked   time.Time `json:"asked"`
	Granted bool      `json:"granted,omitempty"`
}

// AskApproval passes if a person has approved this very deed, and else fails with the [Wait] for that.
func (t *Task) AskApproval(deed Deed, rule string, now time.Time) error {
	if t.Approval.Of != deed || t.Approval.Rule != rule {
		t.Approval = Approval{Of: deed, Rule: rule, Asked: now.UTC()}
		// A new question is announced, whatever was asked before.
		t.endWait(now)
		t.Round++
	}
	if t.Approval.Granted {
		return nil
	}
	return &Wait{Reason: AwaitingApproval, Urgent: true, Message: fmt.Sprintf("rule %s requires a person to approve the %s", rule, deed)}
}

// Awaited names what [Task.Approve] would allow. It is empty unless only a person's word is missing.
func (t *Task) Awaited() string {
	switch {
	case t.Wait == nil:
	case t.Wait.Reason == AwaitingApproval && !t.Approval.Granted:
		return fmt.Sprintf("the %s by rule %s", t.Approval.Of, t.Approval.Rule)
	case t.Wait.Reason == OverBudget && t.Spent != nil && !t.Spent.Approved:
		return fmt.Sprintf("going past the budget of %s of policy %s", t.Spent.Of, t.Spent.Policy)
	}
	return ""
}

// AwaitsApproval reports whether only a person's word is missing.
func (t *Task) AwaitsApproval() bool { return t.Awaited() != "" }

// Approve gives a task that [Task.AwaitsApproval] what it waits for, and nothing else.
func (t *Task) Approve() {
	if t.Wait.Reason == AwaitingApproval {
		t.Approval.Granted = true
	} else {
		t.approveSpending(true)
	}
	t.Policy = ""
}

// lapseApprovals ends those that were for another handler or config.
func (t *Task) lapseApprovals() {
	t.Approval = Approval{}
	if t.Spent != nil && t.Spent.Approved {
		t.approveSpending(false)
		t.CleanupCharged = ""
	}
}

func (t *Task) approveSpending(approved bool) {
	spent := *t.Spent
	spent.Approved = approved
	t.Spent = &spent
}
