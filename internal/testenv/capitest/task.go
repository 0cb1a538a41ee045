package capitest

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/handlertest"
	"github.com/lastrites/lastrites/workers"
)

// Task calls a handler for an object's first finalizer.
type Task struct {
	handler workers.Handler
	fleet   *Fleet
	object  *kube.Object
	request workers.Request
}

// Delete deletes an object, and returns the task that its finalizer becomes.
func (f *Fleet) Delete(object *kube.Object, handler workers.Handler, configYAML string) *Task {
	f.t.Helper()
	f.Kube.Delete(f.t, object)
	object = f.Kube.Get(f.t, object)
	return &Task{handler: handler, fleet: f, object: object,
		request: handlertest.Request(f.t, f.Kube, object, object.Finalizers[0], configYAML)}
}

// Request carries the object as it is now.
func (task *Task) Request() workers.Request {
	t := task.fleet.t
	t.Helper()
	body, err := task.fleet.Kube.Get(t, task.object).Redacted()
	require.NoError(t, err)
	request := task.request
	request.Body = body
	return request
}

// Attempt calls the handler once.
func (task *Task) Attempt() (workers.Result, error) {
	task.fleet.t.Helper()
	return task.handler.Clean(task.fleet.t.Context(), task.Request())
}

// Expect calls the handler once, and requires an outcome.
func (task *Task) Expect(outcome workers.Outcome) workers.Result {
	t := task.fleet.t
	t.Helper()
	result, err := task.Attempt()
	require.NoError(t, err)
	require.Equal(t, outcome, result.Outcome, result.Message)
	return result
}

// ExpectFailure calls the handler once, and requires an error with a reason and some text.
func (task *Task) ExpectFailure(reason workers.Reason, text string) workers.Result {
	t := task.fleet.t
	t.Helper()
	result, err := task.Attempt()
	RequireFailure(t, err, reason, text)
	return result
}

// Plan asks the handler what it would delete.
func (task *Task) Plan() []workers.Resource {
	t := task.fleet.t
	t.Helper()
	plan, err := task.handler.(capability.Planner).Plan(t.Context(), task.Request())
	require.NoError(t, err)
	return plan
}

// RequireFailure requires an error with a reason and some text.
func RequireFailure(t testing.TB, err error, reason workers.Reason, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	failure := &workers.Error{Reason: workers.CleanupFailed}
	errors.As(err, &failure)
	require.Equal(t, reason, failure.Reason, err.Error())
}

// IDs lists the IDs of resources, in order.
func IDs(resources []workers.Resource) []string {
	var ids []string
	for _, resource := range resources {
		ids = append(ids, resource.ID)
	}
	return ids
}
