package deadletter

import (
	"cmp"

	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

var reasons = map[workers.Reason]struct{ meaning, advice string }{
	policy.NoHandler: {
		"no rule gives it a handler",
		"Bring its controller back, or add a rule with a handler; the task then resumes by itself.",
	},
	workers.HandlerUnavailable: {
		"nobody serves its handler",
		"Start the handler, or correct its name in the rule, and replay.",
	},
	workers.Unreachable: {
		"the backend did not answer",
		"Replay when the backend is back.",
	},
	workers.CleanupFailed: {
		"every attempt ended in an error",
		"Mend what the last error names, and replay.",
	},
	workers.Refused: {
		"the cleanup was refused",
		"Trying again as things are will not help. Mend what the error names, and replay.",
	},
	workers.CredentialsMissing: {
		"there are no credentials for the backend, so nothing could be verified",
		"Restore the credentials, or give the rule others, and replay.",
	},
	workers.CredentialsRejected: {
		"the backend rejected the credentials, so nothing could be verified",
		"Correct the credentials, and replay.",
	},
	policy.DeadlineExceeded: {
		"the cleanup did not finish within retry.deadline",
		"See why the backend is slow, or raise retry.deadline, and replay.",
	},
	policy.HandlerCrashed: {
		"the handler panicked or its process died",
		"Look at the handler's logs and memory limit, and replay.",
	},
	policy.UpdateRejected: {
		"the API server rejects the update that removes it",
		"Grant the right to patch the object (rbac.release in the Helm chart), or mend the webhook or admission policy that the error names, and replay.",
	},
	policy.CRDTerminating: {
		"it was deleted only because a CRD was, which is how an operator is uninstalled",
		"To keep what it stands for, strip it. To destroy that, run `lastrites resolve` on it, or give the rule whenCRDDeleted: Clean.",
	},
	policy.PolicyError: {
		"its policy is invalid, or the rule's condition cannot be evaluated",
		"Correct the policy; the task then resumes by itself.",
	},
}

// Meaning completes "the task was given up because …".
func Meaning(reason workers.Reason) string { return cmp.Or(reasons[reason].meaning, "it was given up") }

// Advice says what a person can do about a dead letter.
func Advice(reason workers.Reason) string { return reasons[reason].advice }

var waitMeanings = map[task.WaitReason]string{
	task.Protected:        "it is protected",
	task.OverBudget:       "its policy has spent its budget",
	task.DependentsRemain: "a dependent has to go first, and does not",
	task.InUse:            "a live object still uses it",
	task.Unreadable:       "a safety check cannot be made",
}

// WaitMeaning completes "the task waits because …", for a wait that is escalated.
func WaitMeaning(reason task.WaitReason) string { return waitMeanings[reason] }

var waits = map[task.WaitReason]string{
	task.Held:             "Remove the hold when it may go on; the task then resumes by itself.",
	task.Protected:        "Finish what the finalizer protects; `lastrites explain` shows what that is.",
	task.OverBudget:       "Make sure that these deletions were meant. Then let them through with `lastrites tasks approve`, or raise the policy's budget.",
	task.DependentsRemain: "Finish the dependent first; `lastrites explain` shows why it stays.",
	task.InUse:            "Move or delete what uses it; `lastrites explain` names that. The task then resumes by itself.",
	task.Unreadable:       "Grant the right, or mend the API, that the message names; the task then resumes by itself.",
}

// WaitAdvice says what a person can do about a wait, if anything is needed.
func WaitAdvice(reason task.WaitReason) string { return waits[reason] }
