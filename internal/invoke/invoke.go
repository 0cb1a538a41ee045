// Package invoke is one call of a handler: its request, and an answer that can be relied on.
package invoke

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// returnPatience is how long a handler may take to notice that its time is up.
const returnPatience = 3 * time.Second

// Call is what a handler is asked about.
type Call struct {
	Cluster string
	Task    *task.Task
	// Object needs its body.
	Object     *kube.Object
	Config     []byte
	Kubernetes related.Kubernetes
}

// Request is the call as a handler sees it.
func (c Call) Request() (workers.Request, error) {
	body, err := c.Object.Redacted()
	return workers.Request{
		Task: c.Task.ID(), Cluster: c.Cluster, Object: c.Object.Reference(), Finalizer: c.Task.Finalizer,
		Attempt: c.Task.Attempts + 1, Body: body, Config: c.Config, Kubernetes: c.Kubernetes,
	}, err
}

type answer struct {
	result workers.Result
	err    error
}

// To makes the call. A panic, a missing outcome and a handler that ignores its context all become errors.
func (c Call) To(ctx context.Context, handler workers.HandlerFunc) (workers.Result, error) {
	request, err := c.Request()
	if err != nil {
		return workers.Result{}, err
	}
	answered := make(chan answer, 1)
	go ask(ctx, handler, request, answered)

	a := await(ctx, answered)
	if a.err == nil && a.result.Outcome != workers.Cleaned && a.result.Outcome != workers.Pending {
		a.err = fmt.Errorf("the handler gave no error and the outcome %q", a.result.Outcome)
	}
	return a.result, a.err
}

func ask(ctx context.Context, handler workers.Handler, request workers.Request, answered chan<- answer) {
	var a answer
	returned := false
	defer func() {
		cause := recover()
		if !returned {
			a.err = workers.Retryable(deadletter.HandlerCrashed, fmt.Errorf("the handler panicked: %v\n%s", cause, debug.Stack()))
		}
		answered <- a
	}()
	a.result, a.err = handler.Clean(ctx, request)
	returned = true
}

func await(ctx context.Context, answered <-chan answer) answer {
	select {
	case a := <-answered:
		return a
	case <-ctx.Done():
	}
	select {
	case a := <-answered:
		return a
	case <-time.After(returnPatience):
		return answer{err: fmt.Errorf("the handler did not return: %w", ctx.Err())}
	}
}

// Classify gives a handler's error its reason.
func Classify(err error) *workers.Error {
	failure := &workers.Error{Reason: workers.CleanupFailed, Err: err}
	if marked, ok := errors.AsType[*workers.Error](err); ok {
		failure.Terminal = marked.Terminal
		if deadletter.HandlerMayGive(marked.Reason) {
			failure.Reason = marked.Reason
		}
	}
	return failure
}
