package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/workers"
)

// refusal is the API server's answer to a request that failed.
func refusal(code int, reason, message string) *http.Response {
	body := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":%q}`, code, reason, message)
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body)),
	}
}

// detached is a copy of a request that can be sent later.
func detached(t *testing.T, request *http.Request, next http.RoundTripper) (send func()) {
	body, err := io.ReadAll(request.Body)
	assert.NoError(t, err)
	late := request.Clone(context.Background())
	late.Body = io.NopCloser(strings.NewReader(string(body)))
	return func() {
		response, err := next.RoundTrip(late)
		if assert.NoError(t, err) {
			assert.NoError(t, response.Body.Close())
		}
	}
}

func (r *rig) orphans() []*ledger.Act {
	orphans, err := r.ledger.Orphans(r.t.Context())
	require.NoError(r.t, err)
	return orphans
}

func TestRule4APatchThatLandsAfterAnUnclearAnswerIsRecorded(t *testing.T) {
	t.Parallel()
	for reason, code := range map[string]int{"InternalError": http.StatusInternalServerError, "Timeout": http.StatusGatewayTimeout} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			delayed := make(chan func(), 1)
			r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
				if !isRemoval(request) {
					return next.RoundTrip(request)
				}
				delayed <- detached(t, request, next)
				return refusal(code, reason, "etcdserver: request timed out"), nil
			}
			r.serve(strips + ", retry: {attempts: 1}}")
			a := r.stuck("a")
			r.await(a, cleanup, func(t *task.Task) bool { return escalated(t) && t.Dead.Reason == deadletter.UpdateRejected })
			require.Equal(t, []string{"Strip a Open"}, summary(r.actsNow()))

			(<-delayed)()
			assert.Equal(t, []string{"Strip a Done"}, summary(r.acts()))
			assert.Len(t, r.orphans(), 1)
			r.awaitEvent("finalizer.stripped")
		})
	}
}

func TestRule4APatchThatCanNoLongerLandHasFailed(t *testing.T) {
	r := newRig(t)
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isRemoval(request) {
			return refusal(http.StatusGatewayTimeout, "Timeout", "no answer"), nil
		}
		return next.RoundTrip(request)
	}
	r.serve(cleans + "}")
	a := r.stuck("a")
	r.await(a, cleanup, func(t *task.Task) bool { return escalated(t) && t.Unsettled != nil })
	require.Equal(t, []string{"Release a Failed", "Release a Failed", "Release a Open"}, summary(r.actsNow()))

	r.Patch(t, a, "{metadata: {labels: {changed: since}}}")
	r.await(a, cleanup, func(t *task.Task) bool { return t.Unsettled == nil })
	assert.Equal(t, []string{"Release a Failed", "Release a Failed", "Release a Failed"}, summary(r.actsNow()))
}

func TestRule4APatchThatLandedIsNotSentAgain(t *testing.T) {
	r := newRig(t)
	var patches atomic.Int32
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !isRemoval(request) || patches.Add(1) > 1 {
			return next.RoundTrip(request)
		}
		detached(t, request, next)()
		response := refusal(http.StatusInternalServerError, "ServerTimeout", "try again")
		response.Header.Set("Retry-After", "1")
		return response, nil
	}
	r.serve(strips + "}")
	r.AwaitGone(t, r.stuck("a"))
	assert.Equal(t, []string{"Strip a Done"}, summary(r.acts()))
	assert.EqualValues(t, 1, patches.Load())
}

func TestRule4APausedWorkersPatchIsCreditedToItsAct(t *testing.T) {
	r := newRig(t)
	atPatch, resume := make(chan struct{}), make(chan struct{})
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isRemoval(request) {
			close(atPatch)
			<-resume
		}
		return next.RoundTrip(request)
	}
	r.serve(cleans + "}")
	a := r.stuck("a")
	<-atPatch
	// Its lease runs out, and the successor finds a hold, so it sends no patch of its own.
	r.Patch(t, r.ownNamespace(), "{metadata: {annotations: {lastrites.dev/hold: audit}}}")
	r.rewrite(a, func(t *task.Task) { t.Lease = task.Lease{} })
	r.awaitWait(a, task.Held)

	close(resume)
	r.AwaitGone(t, a)
	assert.Equal(t, []string{"Release a Done"}, summary(r.acts()))
}

// rewrite changes an object's stored task.
func (r *rig) rewrite(object *kube.Object, change func(*task.Task)) {
	testenv.Eventually(r.t, func(ct *assert.CollectT) {
		stored, err := r.tasks.Get(r.t.Context(), task.On(object, cleanup).ID())
		require.NoError(ct, err)
		change(stored)
		assert.NoError(ct, r.tasks.Put(r.t.Context(), stored))
	})
}

func TestRule4WhatAHandlerDeletedIsRecordedWhoeverRemovesTheFinalizer(t *testing.T) {
	t.Parallel()
	server := []workers.Resource{{Type: "server", ID: "s1"}}
	for state, failure := range map[task.State]error{
		task.Pending: nil, task.DeadLettered: workers.Terminal(workers.Refused, errors.New("the disk stays")),
	} {
		t.Run(string(state), func(t *testing.T) {
			r := newRig(t)
			r.clean = func(context.Context, workers.Request) (workers.Result, error) {
				return workers.Result{Outcome: workers.Pending, RetryAfter: testenv.Patience, Deleted: server}, failure
			}
			r.serve(cleans + "}")
			a := r.stuck("a")
			r.await(a, cleanup, func(t *task.Task) bool { return t.State == state })
			r.Patch(t, a, "{metadata: {finalizers: []}}")

			acts := r.acts()
			require.Equal(t, []string{"Cleanup a Done"}, summary(acts))
			assert.Equal(t, server, acts[0].Deleted)
		})
	}
}

func (r *rig) limitLedger(maxBytes int64) {
	config := r.stream("LASTRITES_LEDGER").CachedInfo().Config
	config.MaxBytes = maxBytes
	_, err := r.jetStream().UpdateStream(r.t.Context(), config)
	require.NoError(r.t, err)
}

func TestRule4NoLedgerNoDecision(t *testing.T) {
	r := newRig(t)
	r.serve(reports)
	a := r.stuck("a")
	dead := r.awaitDead(a, deadletter.NoHandler)
	r.limitLedger(1)
	require.ErrorContains(t, r.desk().Replay(t.Context(), dead), "write the ledger")
	require.ErrorContains(t, r.desk().Discard(t.Context(), dead), "write the ledger")

	stored := r.awaitDead(a, deadletter.NoHandler)
	assert.Zero(t, stored.Round)
}

func TestRule4TheCatalogsSecretPathsAreStoredNowhere(t *testing.T) {
	r := newRig(t)
	r.CRD(t, "tinkerbell.org", "v1alpha1", "Hardware", "hardware")
	hardware := r.Create(t, `{apiVersion: tinkerbell.org/v1alpha1, kind: Hardware, spec: {userData: private-join-token, disks: [sda]},
		metadata: {name: h, namespace: %s, finalizers: [%s], annotations: {copy: private-join-token}}}`, r.namespace, cleanup)
	r.clean = func(ctx context.Context, request workers.Request) (workers.Result, error) {
		_, err := request.Kubernetes.Patch(ctx, request.Body, []byte(`{"spec":{"userData":"private-other","vendorData":null}}`))
		return cleaned, err
	}
	r.scope.Groups = []string{"tinkerbell.org"}
	r.serve(cleans + "}")
	r.Delete(t, hardware)
	r.AwaitGone(t, hardware)

	for _, listed := range r.acts() {
		act, err := r.ledger.Get(t.Context(), listed.ID)
		require.NoError(t, err)
		assert.Contains(t, string(act.Snapshot), "sda")
		assert.NotContains(t, string(act.Snapshot)+string(act.Change), "private-")
	}
}

func TestARejectedStripKeepsTheHandlersConfig(t *testing.T) {
	r := newRig(t)
	r.failWith(workers.Terminal(workers.Refused, errors.New("no")))
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isRemoval(request) {
			return refusal(http.StatusForbidden, "Forbidden", "frozen"), nil
		}
		return next.RoundTrip(request)
	}
	r.serve(strings.Replace(cleans, "{name: test}", "{name: test, config: {url: kept}}", 1) +
		", onDeadLetter: {action: Strip, reasons: [Refused]}}")
	dead := r.await(r.stuck("a"), cleanup, func(t *task.Task) bool { return t.Dead != nil && t.Dead.Reason == deadletter.UpdateRejected })
	assert.JSONEq(t, `{"url": "kept"}`, string(dead.Dead.Config))
}
