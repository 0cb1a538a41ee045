package backendtest

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/handlertest"
	"github.com/lastrites/lastrites/workers"
)

const pollInterval = 100 * time.Millisecond

// Delete deletes an object, and returns the request for its first finalizer.
func Delete(t testing.TB, cluster *testenv.Cluster, object *kube.Object, configYAML string) workers.Request {
	t.Helper()
	cluster.Delete(t, object)
	return handlertest.Request(t, cluster, cluster.Get(t, object), object.Finalizers[0], configYAML)
}

// Strip removes every finalizer of a deleted object, and waits until it is gone.
func Strip(t testing.TB, cluster *testenv.Cluster, object *kube.Object) {
	t.Helper()
	cluster.Patch(t, object, "metadata: {finalizers: null}")
	cluster.AwaitGone(t, object)
}

// Settle repeats an attempt for as long as it answers pending.
func Settle(t testing.TB, attempt func() (workers.Result, error)) (workers.Result, error) {
	t.Helper()
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(pollInterval) {
		result, err := attempt()
		if err != nil || result.Outcome != workers.Pending {
			return result, err
		}
		require.True(t, time.Now().Before(deadline), "still pending: %s", result.Message)
	}
}

// Finish is [Settle] for Clean.
func Finish(t testing.TB, handler workers.Handler, request workers.Request) (workers.Result, error) {
	t.Helper()
	return Settle(t, func() (workers.Result, error) { return handler.Clean(t.Context(), request) })
}

// RequireCleaned finishes a cleanup, which must succeed with some text in its message.
func RequireCleaned(t testing.TB, handler workers.Handler, request workers.Request, text string) workers.Result {
	t.Helper()
	result, err := Finish(t, handler, request)
	require.NoError(t, err)
	require.Equal(t, workers.Cleaned, result.Outcome)
	require.Contains(t, result.Message, text)
	return result
}

// CleanWithCrashes finishes a cleanup whose every attempt dies as soon as it
// has made one change in Kubernetes. It returns how many died.
func CleanWithCrashes(t testing.TB, handler workers.Handler, request workers.Request) (crashes int) {
	t.Helper()
	cluster := request.Kubernetes
	result, err := Settle(t, func() (workers.Result, error) {
		ctx, crash := context.WithCancel(t.Context())
		defer crash()
		request.Kubernetes = crashing{cluster, crash}
		result, err := handler.Clean(ctx, request)
		if ctx.Err() != nil {
			crashes++
			return workers.Result{Outcome: workers.Pending, Message: "crashing"}, nil
		}
		return result, err
	})
	require.NoError(t, err)
	require.Equal(t, workers.Cleaned, result.Outcome)
	return crashes
}

var errCrashed = errors.New("crashed")

type crashing struct {
	related.Kubernetes
	crash func()
}

func (c crashing) after(_ json.RawMessage, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	c.crash()
	return nil, errCrashed
}

func (c crashing) Create(ctx context.Context, object json.RawMessage) (json.RawMessage, error) {
	return c.after(c.Kubernetes.Create(ctx, object))
}

func (c crashing) Patch(ctx context.Context, object, patch json.RawMessage) (json.RawMessage, error) {
	return c.after(c.Kubernetes.Patch(ctx, object, patch))
}

func (c crashing) RemoveFinalizer(ctx context.Context, object json.RawMessage, finalizer string) (json.RawMessage, error) {
	return c.after(c.Kubernetes.RemoveFinalizer(ctx, object, finalizer))
}

func (c crashing) Delete(ctx context.Context, object json.RawMessage) error {
	_, err := c.after(nil, c.Kubernetes.Delete(ctx, object))
	return err
}
