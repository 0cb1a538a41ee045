// Package policy reads FinalizerPolicies and says which rule governs a
// finalizer. It uses no network.
package policy

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// Reason says why a task was dead-lettered.
type Reason = workers.Reason

// DefaultAfter is the owning controller's head start, also where no rule matches.
const DefaultAfter = 10 * time.Minute

// What an omitted field of retry or budget stands for.
var (
	DefaultRetry  = Retry{Attempts: 8, Initial: 5 * time.Second, Max: 10 * time.Minute, Deadline: 6 * time.Hour}
	DefaultBudget = Budget{Strips: 20, Cleanups: 100, Per: time.Hour}
)

// Rule is one rule with its defaults filled in. Rules are shared: change none.
type Rule struct {
	Policy, Name string
	// Observe means that its policy is being tried out. The rule takes what it
	// matches from every later one, and nothing is done about it.
	Observe bool
	// NeedsApproval has each cleanup and each strip wait for a person.
	NeedsApproval bool
	// Ignore means that there is no task at all.
	Ignore         bool
	AllowProtected bool
	// CleanWhenCRDDeleted lets the handler run for an object that went with its CRD.
	CleanWhenCRDDeleted bool
	// After is the owning controller's head start, from deletionTimestamp.
	After time.Duration
	// Handler is nil if the rule names none.
	Handler      *Handler
	Retry        Retry
	OnDeadLetter OnDeadLetter
	// Guard is nil unless the rule asks for the credential guard, and does not only observe.
	Guard *Guard
	// Budget is the policy's, which all of its rules share.
	Budget Budget
	// Err says why the rule can only escalate. Such a rule ignores nothing,
	// has no handler and never strips.
	Err error

	match matcher
}

// Handler names the code that cleans up.
type Handler struct {
	// Name is a lower-case DNS label, and so one token of a NATS subject.
	Name string
	// Config is a JSON object, or nil.
	Config json.RawMessage
}

// Retry bounds the attempts at one task.
type Retry struct {
	Attempts               int
	Initial, Max, Deadline time.Duration
}

// OnDeadLetter says what follows the escalation of a dead letter.
type OnDeadLetter struct {
	Strip   bool
	Reasons []Reason
	// After counts from dead-lettering.
	After time.Duration
}

// Budget bounds what a policy does by itself in any period of Per. Zero allows none.
type Budget struct {
	Strips, Cleanups int
	Per              time.Duration
}

// ID is "policy/rule", or empty if there is no rule.
func (r *Rule) ID() string {
	if r == nil {
		return ""
	}
	return r.Policy + "/" + r.Name
}

// Strips reports whether a dead letter with this reason loses its finalizer.
func (o OnDeadLetter) Strips(reason Reason) bool {
	return o.Strip && reason != deadletter.PolicyError && slices.Contains(o.Reasons, reason)
}

// disarmed keeps the rule's scope, head start and guard, and nothing that acts.
func (r *Rule) disarmed(err error) *Rule {
	return &Rule{
		Policy: r.Policy, Name: r.Name, match: r.match, After: r.After, Guard: r.Guard,
		Retry: DefaultRetry, Budget: Budget{Per: DefaultBudget.Per}, Err: err,
	}
}

// catchAll stands in for rules whose scope cannot be told. It covers protected
// finalizers too, because a lost rule may have named one.
func catchAll(policy string, err error) *Rule {
	return (&Rule{Policy: policy, Name: "*", After: DefaultAfter}).disarmed(err)
}
