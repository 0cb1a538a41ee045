package policy

import (
	"crypto/sha256"
	"fmt"

	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// Action is the first thing that is done about a finalizer, once its controller's head start is over.
type Action string

// The actions.
const (
	Clean    Action = "Clean"
	Strip    Action = "Strip"
	Escalate Action = "Escalate"
	Ignore   Action = "Ignore"
	// Observe is to note what the rule would do, and no more.
	Observe Action = "Observe"
)

// Decision is what a rule says to do.
type Decision struct {
	Action Action
	// Reason is the dead letter's, for a strip or an escalation.
	Reason  Reason
	Message string
}

// StripMode says which dead letters lose their finalizer.
type StripMode int

const (
	// StripByRule is the service's: those that their rule lists, after its delay.
	StripByRule StripMode = iota
	// StripUndelayed is resolve's. It leaves to the service what a rule delays.
	StripUndelayed
	// StripFailed is resolve --strip: also all that a strip can help.
	StripFailed
	// StripAll is for dead letters that a person has picked.
	StripAll
)

// Decide gives the decision of the rule that matched, which is nil if none did.
func Decide(rule *Rule, mode StripMode) Decision {
	switch {
	case rule == nil:
		return GiveUp(rule, mode, deadletter.NoHandler, "no rule matches this finalizer")
	case rule.Err != nil:
		return GiveUp(rule, mode, deadletter.PolicyError, rule.Err.Error())
	case rule.Ignore:
		return Decision{Action: Ignore, Message: "rule " + rule.ID() + " ignores it"}
	case rule.Observe:
		return observe(rule, mode)
	case rule.Handler == nil:
		return GiveUp(rule, mode, deadletter.NoHandler, "rule "+rule.ID()+" names no handler")
	}
	return Decision{Action: Clean, Message: "clean with " + rule.Handler.Name}
}

// observe has a command leave the finalizer. With --strip it would otherwise
// skip the very cleanup that the rule is trying out.
func observe(rule *Rule, mode StripMode) Decision {
	message := "rule " + rule.ID() + " only observes it"
	if mode == StripByRule {
		return Decision{Action: Observe, Message: message}
	}
	return Decision{Action: Ignore, Message: message + "; set its policy's mode to Enforce, or give other rules with --policy"}
}

// Refuse is the decision where it is known that the rule's handler would refuse.
func Refuse(rule *Rule, mode StripMode, message string) Decision {
	return GiveUp(rule, mode, workers.Refused, message)
}

// GiveUp is the decision on a dead letter.
func GiveUp(rule *Rule, mode StripMode, reason Reason, message string) Decision {
	if Strips(rule, mode, reason) {
		return Decision{Action: Strip, Reason: reason, Message: message}
	}
	return Decision{Action: Escalate, Reason: reason, Message: message}
}

// Strips reports whether a dead letter with this reason loses its finalizer. The rule may be nil.
func Strips(rule *Rule, mode StripMode, reason Reason) bool {
	switch {
	case mode == StripAll:
		return true
	case rule != nil && rule.Observe:
		return false
	case mode == StripFailed && reason != deadletter.PolicyError && reason != deadletter.UpdateRejected:
		return true
	case rule == nil || rule.Err != nil:
		return false
	case mode != StripByRule && rule.OnDeadLetter.After > 0:
		return false
	}
	return rule.OnDeadLetter.Strips(reason)
}

// HandlerName is empty if there is no rule, or it names no handler.
func (r *Rule) HandlerName() string {
	if r == nil || r.Handler == nil {
		return ""
	}
	return r.Handler.Name
}

// HandlerKey identifies the handler together with its config. It is empty where HandlerName is.
func (r *Rule) HandlerKey() string {
	if r.HandlerName() == "" {
		return ""
	}
	return fmt.Sprintf("%s/%.6x", r.Handler.Name, sha256.Sum256(r.Handler.Config))
}
