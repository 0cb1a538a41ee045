// Package deadletter is why a task can be given up, and what a person can do about it.
package deadletter

import (
	"slices"

	"github.com/lastrites/lastrites/workers"
)

// The reasons that lastrites gives. Those that a handler can give are in [workers].
const (
	// NoHandler means that no rule matches, or that the rule names no handler.
	NoHandler workers.Reason = "NoHandler"
	// DeadlineExceeded means that the cleanup outlasted retry.deadline.
	DeadlineExceeded workers.Reason = "DeadlineExceeded"
	// HandlerCrashed means that the handler panicked or took its process down.
	HandlerCrashed workers.Reason = "HandlerCrashed"
	// UpdateRejected means that the API server refused the patch itself.
	UpdateRejected workers.Reason = "UpdateRejected"
	// CRDTerminating means that the object was deleted only because a CRD was.
	CRDTerminating workers.Reason = "CRDTerminating"
	// PolicyError means that the policy is invalid or its condition failed.
	PolicyError workers.Reason = "PolicyError"
)

type description struct {
	reason          workers.Reason
	handlerMayGive  bool
	meaning, advice string
}

var descriptions = []description{
	{
		reason:  NoHandler,
		meaning: "no rule gives it a handler",
		advice:  "Bring its controller back, or add a rule with a handler; the task then resumes by itself.",
	},
	{
		reason: workers.HandlerUnavailable, handlerMayGive: true,
		meaning: "nobody serves its handler",
		advice:  "Start the handler, or correct its name in the rule, and replay.",
	},
	{
		reason: workers.Unreachable, handlerMayGive: true,
		meaning: "the backend did not answer",
		advice:  "Replay when the backend is back.",
	},
	{
		reason: workers.CleanupFailed, handlerMayGive: true,
		meaning: "every attempt ended in an error",
		advice:  "Fix what the last error names, and replay.",
	},
	{
		reason: workers.Refused, handlerMayGive: true,
		meaning: "the cleanup was refused",
		advice:  "Trying again as things are will not help. Fix what the error names, and replay.",
	},
	{
		reason: workers.CredentialsMissing, handlerMayGive: true,
		meaning: "there are no credentials for the backend, so nothing could be verified",
		advice:  "Restore the credentials, or give the rule others, and replay.",
	},
	{
		reason: workers.CredentialsRejected, handlerMayGive: true,
		meaning: "the backend rejected the credentials, so nothing could be verified",
		advice:  "Correct the credentials, and replay.",
	},
	{
		reason:  DeadlineExceeded,
		meaning: "the cleanup did not finish within retry.deadline",
		advice:  "See why the backend is slow, or raise retry.deadline, and replay.",
	},
	{
		reason: HandlerCrashed, handlerMayGive: true,
		meaning: "the handler panicked or its process died",
		advice:  "Look at the handler's logs and memory limit, and replay.",
	},
	{
		reason:  UpdateRejected,
		meaning: "the API server rejects the update that removes it",
		advice: "Grant the right to patch the object (rbac.release in the Helm chart), " +
			"or fix the webhook or admission policy that the error names, and replay.",
	},
	{
		reason:  CRDTerminating,
		meaning: "it was deleted only because a CRD was, which is how an operator is uninstalled",
		advice: "To keep what it stands for, strip it. " +
			"To destroy that, run `lastrites resolve` on it, or give the rule whenCRDDeleted: Clean.",
	},
	{
		reason:  PolicyError,
		meaning: "its policy is invalid, or the rule's condition cannot be evaluated",
		advice:  "Correct the policy; the task then resumes by itself.",
	},
}

func describe(reason workers.Reason) description {
	i := slices.IndexFunc(descriptions, func(d description) bool { return d.reason == reason })
	if i < 0 {
		return description{meaning: "it was given up"}
	}
	return descriptions[i]
}

// Reasons is every reason that a dead letter can have.
func Reasons() (reasons []workers.Reason) {
	for _, d := range descriptions {
		reasons = append(reasons, d.reason)
	}
	return reasons
}

// HandlerMayGive is false for a reason that only lastrites can establish, so
// that a handler cannot pass its error off as one that policy treats differently.
func HandlerMayGive(reason workers.Reason) bool { return describe(reason).handlerMayGive }

// Meaning completes "the task was given up because …".
func Meaning(reason workers.Reason) string { return describe(reason).meaning }

// Advice says what a person can do about a dead letter.
func Advice(reason workers.Reason) string { return describe(reason).advice }
