package pipeline_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/watcher"
	"github.com/lastrites/lastrites/workers"
)

// The tests here are numbered as the rules in docs/safety.md are, and
// hack/mutants takes each check out to show that its test then fails.

const stripsEverything = `{name: broad, match: {finalizers: ["*"]}, after: 0s, onDeadLetter: {action: Strip, reasons: [NoHandler]}}`

func TestRule1AFailedConditionNeverFallsThrough(t *testing.T) {
	r := newRig(t)
	r.serve(`{name: narrow, match: {finalizers: [example.com/cleanup], when: "object.spec.missing == 1"}, after: 0s,
		handler: {name: test}}`, stripsEverything)
	assert.Zero(t, r.awaitDead(r.stuck("a"), deadletter.PolicyError).NotBefore)
	assert.Zero(t, r.calls.Load())
}

func TestRule1AnInvalidPolicyStopsActing(t *testing.T) {
	r := newRig(t)
	r.serve(strips + "}")
	r.setRules(strips + ", tpyo: true}")
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Contains(ct, r.log.String(), "tpyo") })
	a := r.stuck("a")
	r.awaitDead(a, deadletter.PolicyError)

	r.setRules(cleans + "}")
	r.AwaitGone(t, a)
}

func TestRule1AFinalizerWithNoRuleIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.serve(cleans + "}")
	a := r.stuck("a", "finalizers: ["+other+"]")
	stored := r.await(a, other, func(*task.Task) bool { return true })
	// Not even a task that claims to be overdue hurries it.
	stored.DeletionTimestamp = time.Now().Add(-time.Hour)
	require.NoError(t, r.tasks.Put(t.Context(), stored))
	waiting := r.await(a, other, waitsFor(task.HeadStart))
	assert.WithinDuration(t, a.DeletionTimestamp.Add(10*time.Minute), waiting.NotBefore, 0)
	assert.Zero(t, r.calls.Load())
}

func TestRule2AForgedTaskTouchesNothing(t *testing.T) {
	r := newRig(t)
	live, terminating := r.widget("live"), r.stuck("terminating")
	r.roles.Watcher = false
	r.serve(cleans + "}")
	predecessor := task.On(terminating, cleanup)
	predecessor.UID = "an-earlier-object-of-that-name"
	for _, target := range []task.Target{task.On(live, cleanup), predecessor} {
		require.NoError(t, r.tasks.Put(t.Context(), task.New(target, time.Now().Add(-time.Hour))))
	}
	assert.Empty(t, r.acts())
	assert.Zero(t, r.calls.Load())
}

func TestRule2AForgedDeadLetterIsJudgedByTodaysPolicy(t *testing.T) {
	r := newRig(t)
	a := r.stuck("a")
	r.roles.Watcher = false
	r.serve(reports)
	forged := task.New(task.On(a, cleanup), time.Now().Add(-time.Hour))
	forged.GiveUp(deadletter.NoHandler, "", time.Now().Add(-time.Hour))
	forged.Dead.Escalated, forged.Dead.StripAt, forged.NotBefore = true, forged.Dead.Time, forged.Dead.Time
	require.NoError(t, r.tasks.Put(t.Context(), forged))
	r.await(a, cleanup, func(t *task.Task) bool { return t.Dead.StripAt.IsZero() })
}

func TestRule2ARuleWithdrawnDuringCleanupReleasesNothing(t *testing.T) {
	r := newRig(t)
	gate := r.gate()
	r.serve(cleans + "}")
	a := r.stuck("a")
	<-gate.entered
	r.setRules(`{name: r, match: {finalizers: ["*"]}, after: 0s}`)
	r.await(r.stuck("witness", "finalizers: ["+other+"]"), other, escalated)
	close(gate.open)
	r.awaitDead(a, deadletter.NoHandler)
}

func TestRule3OnlyTheNamedFinalizerGoes(t *testing.T) {
	r := newRig(t)
	gate := r.gate()
	r.serve(cleans + "}")
	a := r.stuck("a", "finalizers: [example.com/first, "+cleanup+", "+other+"]")
	<-gate.entered
	r.Patch(t, a, "{metadata: {finalizers: [%s, %s]}}", cleanup, other)
	close(gate.open)

	r.awaitEvent("finalizer.released")
	assert.Equal(t, []string{other}, r.Get(t, a).Finalizers)
	assert.Equal(t, []string{"Release a Done"}, summary(r.actsNow()))
}

func TestRule3ASuccessorOfTheSameNameIsUntouched(t *testing.T) {
	r := newRig(t)
	gate := r.gate()
	r.serve(cleans + "}")
	a := r.stuck("a")
	<-gate.entered
	r.Patch(t, a, "{metadata: {finalizers: []}}")
	successor := r.widget("a")
	close(gate.open)

	assert.Equal(t, []string{"Release a Failed"}, summary(r.acts()))
	assert.Equal(t, []string{cleanup}, r.Get(t, successor).Finalizers)
}

func TestRule3AConflictRepeatsTheChecks(t *testing.T) {
	r := newRig(t)
	gate := r.gate()
	r.serve(cleans + "}")
	a := r.stuck("a")
	<-gate.entered
	r.Patch(t, a, "{metadata: {annotations: {lastrites.dev/hold: wait}}}")
	close(gate.open)
	r.awaitWait(a, task.Held)
}

func TestRule3AChangedSpecIsCleanedAgain(t *testing.T) {
	r := newRig(t)
	gate := r.gate()
	r.serve(cleans + "}")
	a := r.stuck("a")
	<-gate.entered
	r.Patch(t, a, "{spec: {server: another}}")
	close(gate.open)
	r.AwaitGone(t, a)
	assert.EqualValues(t, 2, r.calls.Load())
}

func isRemoval(request *http.Request) bool {
	return request.Method == http.MethodPatch && !request.URL.Query().Has("dryRun")
}

func TestRule4TheIntentIsStoredBeforeThePatch(t *testing.T) {
	r := newRig(t)
	atPatch, resume := make(chan struct{}), make(chan struct{})
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isRemoval(request) {
			close(atPatch)
			<-resume
		}
		return next.RoundTrip(request)
	}
	r.serve(strips + "}")
	r.stuck("a", "labels: {proof: snapshot}")
	<-atPatch
	before := r.actsNow()
	close(resume)

	require.Equal(t, []string{"Strip a Open"}, summary(before))
	assert.Equal(t, []string{"Strip a Done"}, summary(r.acts()))
	act, err := r.ledger.Get(t.Context(), before[0].ID)
	require.NoError(t, err)
	assert.Contains(t, string(act.Snapshot), `"proof":"snapshot"`)
}

func TestRule4NoLedgerNoPatch(t *testing.T) {
	r := newRig(t)
	r.serve(cleans + "}")
	r.limitLedger(1)
	a := r.stuck("a")
	assert.Contains(t, r.awaitWait(a, task.Unreadable).Wait.Message, "write the ledger")
	r.limitLedger(-1)
	r.AwaitGone(t, a)
	assert.Equal(t, []string{"Release a Done"}, summary(r.acts()))
}

func TestRule4AnOpenIntentIsSettled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arrives bool
		want    []string
	}{
		"the patch was lost":  {false, []string{"Release a Failed", "Release a Done"}},
		"its answer was lost": {true, []string{"Release a Done"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var cut, mended atomic.Bool
			r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
				if isRemoval(request) && !cut.Swap(true) && c.arrives {
					if response, err := next.RoundTrip(request); err == nil {
						_ = response.Body.Close()
					}
				}
				if cut.Load() && !mended.Load() {
					return nil, errors.New("the network is down")
				}
				return next.RoundTrip(request)
			}
			r.serve(cleans + "}")
			a := r.stuck("a")
			testenv.Eventually(t, func(ct *assert.CollectT) { assert.True(ct, cut.Load()) })
			r.stop()

			mended.Store(true)
			r.serve(cleans + "}")
			r.AwaitGone(t, a)
			assert.Equal(t, c.want, summary(r.acts()))
		})
	}
}

func TestRule4ASecretsDataIsStoredNowhere(t *testing.T) {
	r := newRig(t)
	const password = "correct-horse-battery"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	r.clean = func(_ context.Context, request workers.Request) (workers.Result, error) {
		return workers.Result{Outcome: workers.Cleaned, Message: string(request.Body)}, nil
	}
	r.scope.Groups = []string{"core"}
	r.serve(cleans + "}")
	secret := r.Create(t, `{apiVersion: v1, kind: Secret, data: {password: %s}, metadata: {name: s, namespace: %s, finalizers: [%s],
		annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"%s"}}'}}}`, encoded, r.namespace,
		cleanup, password)
	r.Delete(t, secret)
	r.AwaitGone(t, secret)
	require.Equal(t, []string{"Release s Done"}, summary(r.acts()))
	r.stop()

	everything := r.log.String()
	require.NoError(t, filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			everything += string(content)
		}
		return err
	}))
	require.True(t, strings.Contains(everything, `"snapshot":{"kind":"Secret"`), "the search must be able to see the ledger")
	assert.False(t, strings.Contains(everything, password) || strings.Contains(everything, encoded), "the password is on disk")
}

func TestRule4NoEventOrLogQuotesASpecOrAHandler(t *testing.T) {
	r := newRig(t)
	r.clean = func(_ context.Context, request workers.Request) (workers.Result, error) {
		return workers.Result{}, fmt.Errorf("cannot clean %s with %s", request.Body, request.Config)
	}
	r.serve(strings.Replace(cleans, "{name: test}", "{name: test, config: {key: private-config}}", 1) + "}")
	a := r.Patch(t, r.widget("a"), "{spec: {token: private-spec}}")
	r.Delete(t, a)
	require.Contains(t, r.awaitDead(a, workers.CleanupFailed).Dead.Message, "private-spec")

	_, published := r.published()
	recorded, err := r.Client.List(t.Context(), kube.Events, kube.Query{Namespace: r.namespace})
	require.NoError(t, err)
	require.Len(t, recorded, 1)
	assert.NotContains(t, published+r.log.String()+string(recorded[0].Body), "private-")
}

func TestRule5AHeldObjectWaitsUntilTheHoldIsLifted(t *testing.T) {
	r := newRig(t)
	r.CRD(t, "cluster.x-k8s.io", "v1beta2", "Cluster", "clusters")
	cluster := r.Create(t, "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: c, namespace: %s}, "+
		"spec: {paused: true}}", r.namespace)
	member := r.stuck("member", "labels: {cluster.x-k8s.io/cluster-name: c}")
	held := map[string]*kube.Object{}
	for i, annotation := range []string{"lastrites.dev/hold", "cluster.x-k8s.io/paused", "clusterctl.cluster.x-k8s.io/delete-for-move"} {
		// The annotation comes after the deletion.
		held[annotation] = r.Patch(t, r.stuck(fmt.Sprint("w", i)), `{metadata: {annotations: {%s: ""}}}`, annotation)
	}
	r.serve(cleans + "}")
	r.awaitWait(member, task.Held)
	for _, object := range held {
		r.awaitWait(object, task.Held)
	}
	require.Zero(t, r.calls.Load())

	r.Patch(t, cluster, "{spec: {paused: false}}")
	for annotation, object := range held {
		r.AwaitGone(t, r.Patch(t, object, "{metadata: {annotations: {%s: null}}}", annotation))
	}
	r.AwaitGone(t, member)
}

func TestRule5AHoldOnTheNamespaceWorksDuringCleanup(t *testing.T) {
	r := newRig(t)
	gate := r.gate()
	r.serve(cleans + "}")
	a := r.stuck("a")
	<-gate.entered
	r.Patch(t, r.ownNamespace(), "{metadata: {annotations: {lastrites.dev/hold: audit}}}")
	close(gate.open)
	r.awaitWait(a, task.Held)
}

func TestRule5AHoldStopsAScheduledStrip(t *testing.T) {
	r := newRig(t)
	r.serve(reports)
	a := r.stuck("a")
	r.awaitDead(a, deadletter.NoHandler)
	r.Patch(t, a, "{metadata: {annotations: {lastrites.dev/hold: audit}}}")
	r.setRules(strips + "}")
	r.awaitWait(a, task.Held)
}

func TestRule6AProtectedFinalizerTakesItsNameAndPermission(t *testing.T) {
	r := newRig(t)
	const protected = "snapshot.storage.kubernetes.io/volumesnapshot-bound-protection"
	named := `{name: named, match: {finalizers: [` + protected + `]}, allowProtected: true, after: 0s`
	r.serve(stripsEverything, named+"}")
	a := r.stuck("a", "finalizers: ["+protected+"]")
	assert.Equal(t, "p/named", r.await(a, protected, escalated).Rule, "the pattern must not match it")

	r.setRules(named + ", onDeadLetter: {action: Strip, reasons: [NoHandler]}}")
	r.AwaitGone(t, a)
}

func TestRule6AContainerKeepsItsFinalizerWhileAnythingIsInside(t *testing.T) {
	t.Parallel()
	stripping := func(finalizer string) string {
		return `{name: r, match: {finalizers: [` + finalizer +
			`]}, allowProtected: true, after: 0s, onDeadLetter: {action: Strip, reasons: [NoHandler]}}`
	}
	t.Run("namespace", func(t *testing.T) {
		r := newRig(t)
		r.widget("inside")
		r.scope.Groups = []string{"core"}
		r.serve(stripping("kubernetes"))
		namespace := r.ownNamespace()
		r.Delete(t, namespace)
		r.await(namespace, "kubernetes", waitsFor(task.DependentsRemain))
	})
	t.Run("CRD", func(t *testing.T) {
		const finalizer = "customresourcecleanup.apiextensions.k8s.io"
		r := newRig(t)
		group := r.namespace + ".example.com"
		r.CRD(t, group, "v1", "Gadget", "gadgets")
		r.Create(t, "{apiVersion: %s/v1, kind: Gadget, metadata: {name: g, namespace: %s, finalizers: [%s]}}", group, r.namespace, other)
		crd, err := r.Client.Get(t.Context(), kube.CRDs, "", "gadgets."+group)
		require.NoError(t, err)
		r.scope = watcher.Config{Groups: []string{kube.CRDs.Group}}
		r.serve(stripping(finalizer))
		r.Delete(t, crd)
		r.await(crd, finalizer, waitsFor(task.DependentsRemain))
	})
}

func ownedBy(owner *kube.Object) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: %s, uid: %s, blockOwnerDeletion: true}]",
		owner.Name, owner.UID)
}

func TestRule7AnOwnerWaitsForItsTerminatingDependent(t *testing.T) {
	r := newRig(t)
	owner := r.widget("owner")
	leaf := r.stuck("leaf", ownedBy(owner), "finalizers: ["+other+"]")
	r.Delete(t, owner)
	r.serve(cleans + "}")
	assert.Contains(t, r.awaitWait(owner, task.DependentsRemain).Wait.Message, "leaf")
	assert.Zero(t, r.calls.Load())

	r.Patch(t, leaf, "{metadata: {finalizers: []}}")
	r.AwaitGone(t, owner)
}

func TestRule7AForegroundDeletionWaitsForDependentsThatAreNotWatched(t *testing.T) {
	r := newRig(t)
	owner := r.widget("owner")
	r.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: leaf, namespace: %s, finalizers: [%s], %s}}", r.namespace, other,
		ownedBy(owner))
	r.serve(cleans + "}")
	r.DeleteWith(t, owner, metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationForeground)})
	waiting := r.awaitWait(owner, task.DependentsRemain)
	assert.Contains(t, waiting.Wait.Message, "ConfigMap")
}

func TestRule7PolicyNeverBreaksACycle(t *testing.T) {
	r := newRig(t)
	a := r.widget("a")
	b := r.widget("b", ownedBy(a))
	r.Patch(t, a, "{metadata: {%s}}", ownedBy(b))
	r.Delete(t, a, b)
	r.serve(strips + "}")
	r.awaitWait(a, task.DependentsRemain)
	r.awaitWait(b, task.DependentsRemain)
}

func TestRule8ABudgetHoldsAcrossRestartsAndTellsAPerson(t *testing.T) {
	t.Parallel()
	for budget, rule := range map[string]string{"cleanups: 2": cleans + "}", "strips: 2": strips + "}"} {
		t.Run(budget, func(t *testing.T) {
			r := newRig(t)
			r.budget = budget
			// Retries cost the budget nothing.
			r.clean = func(_ context.Context, request workers.Request) (workers.Result, error) {
				if request.Attempt == 1 {
					return workers.Result{}, errors.New("busy")
				}
				return cleaned, nil
			}
			r.serve(rule)
			r.AwaitGone(t, r.stuck("a"), r.stuck("b"))
			r.awaitNoTasks()
			r.stop()

			r.serve(rule)
			third := r.stuck("c")
			assert.True(t, r.awaitWait(third, task.OverBudget).Wait.Escalated)
			_, published := r.published()
			assert.Contains(t, published, `"reason":"OverBudget"`)

			r.budget = strings.Replace(budget, "2", "3", 1)
			r.setRules(rule)
			r.AwaitGone(t, third)
		})
	}
}

func TestRule9OnlyAClearYesReleases(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]workers.HandlerFunc{
		"no outcome":            func(context.Context, workers.Request) (workers.Result, error) { return workers.Result{}, nil },
		"cleaned with an error": func(context.Context, workers.Request) (workers.Result, error) { return cleaned, errors.New("403") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.clean = answer
			r.serve(cleans + "}")
			r.awaitDead(r.stuck("a"), workers.CleanupFailed)
		})
	}
}

func TestRule9AnUnreadableObjectIsNotTakenForGone(t *testing.T) {
	r := newRig(t)
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/widgets/a") {
			// The API server's 404 for a version that it does not serve.
			request = request.Clone(request.Context())
			request.URL.Path = strings.Replace(request.URL.Path, "/v1/", "/v0/", 1)
		}
		return next.RoundTrip(request)
	}
	r.serve(cleans + "}")
	r.awaitWait(r.stuck("a"), task.Unreadable)
}

func TestRule10AHandlersReachIsLimitedAndRecorded(t *testing.T) {
	r := newRig(t)
	neighbour := r.widget("related", "finalizers: ["+other+"]")
	held := r.widget("held", "annotations: {lastrites.dev/hold: keep}")
	r.clean = func(ctx context.Context, request workers.Request) (workers.Result, error) {
		cluster := request.Kubernetes
		_, err := cluster.RemoveFinalizer(ctx, neighbour.Body, other)
		assert.ErrorContains(t, err, "may not remove", "another controller's finalizer")
		_, err = cluster.Patch(ctx, neighbour.Body, []byte(`{"metadata":{"finalizers":[]}}`))
		assert.ErrorContains(t, err, "may not set finalizers")
		_, err = cluster.Get(ctx, related.Key{Kind: "Secret", Namespace: r.namespace, Name: "../../kube-system/secrets/token"})
		assert.ErrorContains(t, err, "invalid resource name")
		assert.ErrorIs(t, cluster.Delete(ctx, held.Body), related.ErrHeld)
		return cleaned, cluster.Delete(ctx, neighbour.Body)
	}
	r.serve(cleans + "}")
	r.stuck("a")
	r.awaitEvent("finalizer.released")

	assert.Equal(t, []string{other}, r.Get(t, neighbour).Finalizers)
	assert.False(t, r.Get(t, held).Terminating())
	acts := r.actsNow()
	assert.Equal(t, []string{"Delete related Done", "Release a Done"}, summary(acts))
}
