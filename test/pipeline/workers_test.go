package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/workers"
)

func TestReleaseAfterRetries(t *testing.T) {
	r := newRig(t)
	disk, server := workers.Resource{Type: "disk", ID: "d1"}, workers.Resource{Type: "server", ID: "s1"}
	r.clean = func(_ context.Context, request workers.Request) (workers.Result, error) {
		if request.Attempt < 3 {
			return workers.Result{Deleted: []workers.Resource{disk}, Remaining: []workers.Resource{server}}, errors.New("busy")
		}
		return workers.Result{Outcome: workers.Cleaned, Deleted: []workers.Resource{server}}, nil
	}
	r.serve(cleans + "}")
	r.AwaitGone(t, r.stuck("a"))

	acts := r.acts()
	require.Equal(t, []string{"Release a Done"}, summary(acts))
	assert.Equal(t, []string{"policy", "p/r", cleanup}, []string{acts[0].Actor, acts[0].Rule, acts[0].Finalizer})
	assert.Equal(t, []workers.Resource{disk, server}, acts[0].Deleted)
	assert.Empty(t, acts[0].Remaining)

	r.awaitEvent("deletion.completed")
	names, _ := r.published()
	// The watcher may see the object go before the worker has said why.
	assert.Equal(t, []string{
		"deletion.requested", "deletion.stuck", "cleanup.requested", "cleanup.failed", "cleanup.requested", "cleanup.failed",
		"cleanup.requested", "cleanup.succeeded", "finalizer.released",
	}, slices.DeleteFunc(names, func(name string) bool { return name == "deletion.completed" }))
}

func TestPendingCostsNoAttempt(t *testing.T) {
	r := newRig(t)
	r.clean = func(_ context.Context, request workers.Request) (workers.Result, error) {
		assert.Equal(t, 1, request.Attempt)
		if r.calls.Load() <= 5 {
			return workers.Result{Outcome: workers.Pending}, nil
		}
		return cleaned, nil
	}
	r.serve(cleans + "}")
	r.AwaitGone(t, r.stuck("a"))
	assert.EqualValues(t, 6, r.calls.Load())
}

func TestTheOwningControllerGoesFirst(t *testing.T) {
	r := newRig(t)
	r.serve(
		`{name: slow, match: {finalizers: [example.com/cleanup], objectSelector: {matchLabels: {speed: slow}}}, after: 1h,
		handler: {name: test}}`,
		`{name: soon, match: {finalizers: [example.com/cleanup]}, after: 2s, handler: {name: test}}`)
	slow, soon := r.stuck("slow", "labels: {speed: slow}"), r.stuck("soon")
	r.awaitWait(slow, task.HeadStart)
	r.AwaitGone(t, soon)

	r.Patch(t, slow, "{metadata: {finalizers: []}}")
	acts := r.acts()
	require.Equal(t, []string{"Release soon Done"}, summary(acts))
	assert.False(t, acts[0].Time.Before(soon.DeletionTimestamp.Add(2*time.Second)), "released during the head start")
	assert.EqualValues(t, 1, r.calls.Load())
}

func TestAShorterHeadStartAppliesToWaitingTasks(t *testing.T) {
	r := newRig(t)
	r.serve(strings.Replace(cleans, "after: 0s", "after: 1h", 1) + "}")
	a := r.stuck("a")
	r.await(a, cleanup, func(*task.Task) bool { return true })
	r.setRules(cleans + "}")
	r.AwaitGone(t, a)
}

func TestADeadBackendStarvesNoOther(t *testing.T) {
	r := newRig(t)
	r.clean = func(ctx context.Context, request workers.Request) (workers.Result, error) {
		if request.Finalizer == other {
			<-ctx.Done()
		}
		return cleaned, ctx.Err()
	}
	r.serve(cleans+"}", `{name: dead, match: {finalizers: [example.com/other]}, after: 0s, handler: {name: test, config: {backend: dead}}}`)
	for i := range 10 {
		r.stuck(fmt.Sprint("hung-", i), "finalizers: ["+other+"]")
	}
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.GreaterOrEqual(ct, r.calls.Load(), int32(4)) })

	r.AwaitGone(t, r.stuck("fresh"))
	assert.EqualValues(t, 5, r.calls.Load(), "four at once on the dead backend, and the fresh one")
}

func TestShutdownCostsNoAttempt(t *testing.T) {
	r := newRig(t)
	gate := r.gate()
	r.serve(cleans + "}")
	a := r.stuck("a")
	<-gate.entered
	r.stop()

	r.clean = func(_ context.Context, request workers.Request) (workers.Result, error) {
		assert.Equal(t, 1, request.Attempt)
		return cleaned, nil
	}
	r.serve(cleans + "}")
	r.AwaitGone(t, a)
}

func TestARejectedPatchIsDeadLettered(t *testing.T) {
	r := newRig(t)
	a := r.stuck("a")
	r.Create(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [example.com], apiVersions: [v1], resources: [widgets], operations: [UPDATE]}]
  validations: [{expression: "false", message: frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, r.namespace)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := kube.Do(t.Context(), a.Kind.Request(r.Client.REST.Patch(types.MergePatchType), a.Namespace).Name(a.Name).Body([]byte("{}")))
		assert.ErrorContains(ct, err, "frozen")
	})

	r.serve(cleans + "}")
	assert.Contains(t, r.awaitDead(a, deadletter.UpdateRejected).Dead.Message, "frozen")
	assert.Equal(t, []string{"Release a Failed", "Release a Failed", "Release a Failed"}, summary(r.actsNow()))
}

func TestANamespacesOwnFinalizerIsReleased(t *testing.T) {
	r := newRig(t)
	namespace := r.Create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s-x}, spec: {finalizers: [%s]}}", r.namespace, cleanup)
	r.scope.Namespaces, r.scope.Groups = []string{namespace.Name}, []string{"core"}
	r.serve(cleans + "}")
	r.Delete(t, namespace)
	r.AwaitGone(t, namespace)
	assert.Contains(t, summary(r.acts()), "Release "+namespace.Name+" Done")
}

func TestAHugeObjectFinishesLikeAnyOther(t *testing.T) {
	r := newRig(t)
	// As near to 1.5 MiB as etcd's default limit lets an object be updated.
	blob := strings.Repeat("x", 1536<<10-8<<10)
	huge := r.Create(t, `{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "huge", "namespace": %q,
		"finalizers": [%q]}, "spec": {"blob": %q}}`,
		r.namespace, cleanup, blob)
	r.serve(cleans + "}")
	r.Delete(t, huge)

	r.awaitEvent("finalizer.released")
	r.AwaitGone(t, huge)
	act, err := r.ledger.Get(t.Context(), r.acts()[0].ID)
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(act.Snapshot), blob), "the snapshot is not whole")
}
