package dispatch

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/workers"
)

// returnPatience is how long a handler may take to notice that its time is up.
const returnPatience = 3 * time.Second

// Contain makes a call to a handler safe: a panic, a missing outcome and a
// handler that ignores its context all become errors.
func Contain(ctx context.Context, call func() (workers.Result, error)) (workers.Result, error) {
	type answer struct {
		result workers.Result
		err    error
	}
	answered := make(chan answer, 1)
	go func() {
		a, returned := answer{}, false
		defer func() {
			if cause := recover(); !returned {
				a.err = workers.Retryable(policy.HandlerCrashed, fmt.Errorf("the handler panicked: %v\n%s", cause, debug.Stack()))
			}
			answered <- a
		}()
		a.result, a.err = call()
		returned = true
	}()

	var a answer
	select {
	case a = <-answered:
	case <-ctx.Done():
		select {
		case a = <-answered:
		case <-time.After(returnPatience):
			a.err = fmt.Errorf("the handler did not return: %w", ctx.Err())
		}
	}
	if a.err == nil && a.result.Outcome != workers.Cleaned && a.result.Outcome != workers.Pending {
		a.err = fmt.Errorf("the handler gave no error and the outcome %q", a.result.Outcome)
	}
	return a.result, a.err
}

// handlerReasons leaves out those that only lastrites can establish, so that a
// handler cannot pass its error off as one that policy treats differently.
var handlerReasons = []workers.Reason{
	workers.CleanupFailed, workers.Unreachable, workers.Refused, workers.CredentialsMissing,
	workers.CredentialsRejected, workers.HandlerUnavailable, policy.HandlerCrashed,
}

func classify(err error) *workers.Error {
	failure := &workers.Error{Reason: workers.CleanupFailed, Err: err}
	if marked, ok := errors.AsType[*workers.Error](err); ok {
		failure.Terminal = marked.Terminal
		if slices.Contains(handlerReasons, marked.Reason) {
			failure.Reason = marked.Reason
		}
	}
	return failure
}
