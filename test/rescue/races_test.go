package rescue_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/testenv"
)

// The writes of a rescue of an owner with one finalizer and one dependent.
const (
	held = iota + 1
	detached
	letGo
	created
)

func (r *rig) ownerAndDependent() (owner, dependent *kube.Object) {
	owner = r.ConfigMap("owner", finalizer)
	dependent = r.dependent("dependent", owner)
	return r.Delete(owner), dependent
}

func TestWhatChangesDuringARescueIsSavedBeforeTheObjectGoes(t *testing.T) {
	r := newRig(t)
	owner, dependent := r.ownerAndDependent()
	var late *kube.Object
	r.rescueWith(meddler{after: func(writes int) bool {
		if writes == detached {
			late = r.dependent("late", owner)
			r.Kube.Patch(t, owner, "{data: {edited: late}}")
		}
		// The late one is detached too.
		return writes == letGo+1
	}}, owner, "--yes")
	r.Kube.AwaitGone(t, owner)
	r.AwaitCollector()

	back := r.mustRescue(owner)
	assert.Equal(t, "late", field(back, "data.edited"))
	r.assertOwns(back, dependent, late)
	assert.Equal(t, []string{"Rescue Failed", "Rescue Done"}, r.outcomes())
}

func TestACtrlCDoesNotLeaveTheObjectGone(t *testing.T) {
	r := newRig(t)
	owner, dependent := r.ownerAndDependent()
	r.rescueWith(meddler{interruptAfter: letGo}, owner, "--yes")
	assert.NotEqual(t, owner.UID, r.Kube.Get(t, owner).UID)
	r.assertOwns(r.mustRescue(owner), dependent)
}

func TestALostAnswerDoesNotLeaveTheObjectGone(t *testing.T) {
	r := newRig(t)
	owner, dependent := r.ownerAndDependent()
	out, _ := r.rescueWith(meddler{unanswered: []int{letGo, created}}, owner, "--yes")
	assert.Zero(t, out.ExitCode)
	assert.NotContains(t, out.Stderr, "somebody else")
	r.assertOwns(r.assertBack(owner), dependent)
}

func TestAControllerThatLetsGoFirstIsReported(t *testing.T) {
	r := newRig(t)
	owner, dependent := r.ownerAndDependent()
	out, _ := r.rescueWith(onWrite(detached, func() { r.Kube.Patch(t, owner, "{metadata: {finalizers: null}}") }), owner, "--yes")
	assert.Zero(t, out.ExitCode)
	assert.Contains(t, out.Stderr, "somebody else let it go first")
	r.assertOwns(r.assertBack(owner), dependent)
}

func TestADependentThatIsLostFailsTheCommand(t *testing.T) {
	r := newRig(t)
	owner, dependent := r.ownerAndDependent()
	out, _ := r.rescueWith(onWrite(created, func() { r.Kube.Delete(t, dependent) }), owner, "--yes")
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stdout, dependent.String()+" has been deleted meanwhile")
	r.assertBack(owner)
}

func TestADependentOutlivesItsOtherOwnerMeanwhile(t *testing.T) {
	r := newRig(t)
	owner, dependent := r.ownerAndDependent()
	other := r.Stuck("other", finalizer)
	r.Kube.Patch(t, dependent, `{metadata: {ownerReferences: [
		{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s, blockOwnerDeletion: true},
		{apiVersion: v1, kind: ConfigMap, name: other, uid: %s}]}}`, owner.UID, other.UID)
	r.killAfter(letGo, owner)
	r.Kube.Patch(t, other, "{metadata: {finalizers: null}}")
	r.AwaitCollector()

	back := r.mustRescue(owner)
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Len(ct, r.Kube.Get(t, dependent).OwnerReferences, 1) })
	r.assertOwns(back, dependent)
}

func TestAnObjectThatGitOpsPutsBackGetsTheDependents(t *testing.T) {
	r := newRig(t)
	owner, dependent := r.ownerAndDependent()
	var theirs *kube.Object
	out, _ := r.rescueWith(onWrite(letGo, func() { theirs = r.ConfigMap(owner.Name) }), owner, "--yes")
	assert.Zero(t, out.ExitCode)
	assert.Contains(t, out.Stderr, "somebody else created it first")
	r.assertOwns(theirs, dependent)
}

func TestACopyThatIsDeletedTooGetsNoDependentsUntilItIsRescued(t *testing.T) {
	r := newRig(t)
	owner, dependent := r.ownerAndDependent()
	r.killAfter(created, owner)
	second := r.Delete(r.Kube.Get(t, owner))
	r.assertOwns(r.mustRescue(second), dependent)
}

func TestANamespaceThatIsDeletedMeanwhileStopsTheRescue(t *testing.T) {
	r := newRig(t)
	object := r.Stuck("a", finalizer)
	out, _ := r.rescueWith(onWrite(held, func() { r.Kube.Delete(t, r.Namespace) }), object, "--yes")
	assert.Contains(t, out.Stderr, "nothing can be created in it")
	assert.Equal(t, object.Finalizers, r.Kube.Get(t, object).Finalizers)
	assert.Equal(t, []string{"Rescue Open"}, r.outcomes())

	assert.Zero(t, r.rescue(object, "--abandon", "--yes").ExitCode)
	assert.NotContains(t, r.Kube.Get(t, object).Annotations, marks.HoldAnnotation)
	assert.Equal(t, []string{"Rescue Failed"}, r.outcomes())
}

func TestAClaimWhoseLastPodEndsAfterACrashKeepsItsVolume(t *testing.T) {
	r := newRig(t)
	claim, volume, pod := r.claimInUse()
	r.hurryBinder(claim)
	r.killAfter(1, r.Delete(claim))
	r.Kube.DeleteWith(t, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	r.Await(volume, `"phase":"Released"`)
	r.assertBound(r.mustRescue(claim), volume, "Delete")
}

func TestAClaimThatTakesAnotherVolumeLeavesOursRetained(t *testing.T) {
	r := newRig(t)
	claim, volume, _ := r.claimInUse()
	r.killAfter(3, r.Delete(claim))
	r.Claim(claim.Name)
	out := r.rescue(claim, "--yes")
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stdout, "stays at Retain")
	assert.Equal(t, "Retain", field(r.Kube.Get(t, volume), reclaimPolicy))
}

// serve runs a service, on the rig's store, whose handler is given the finalizer at once.
func (r *rig) serve(handler http.HandlerFunc) *testenv.Service {
	backend := httptest.NewServer(handler)
	r.t.Cleanup(backend.Close)
	service := r.Kube.Serve(r.t, fmt.Sprintf(`{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {rules: [
  {name: r, match: {finalizers: [%s]}, after: 0s, handler: {name: http, config: {url: %q}}}]}}`, finalizer, backend.URL),
		"-n", r.Namespace.Name)
	r.dir = service.DataDir
	return service
}

func TestTheServiceLeavesAnInterruptedRescueAlone(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	service := r.serve(func(http.ResponseWriter, *http.Request) { calls.Add(1) })
	service.Stop(t)
	owner, dependent := r.ownerAndDependent()
	r.killAfter(detached, owner)

	service.Start(t)
	service.AwaitTask(t, owner, "Waiting", "Held")
	service.Must(t, "ledger", "prune", "--older-than", "1ms", "--yes")
	assert.Equal(t, []string{"Rescue Open"}, r.outcomes())
	r.assertOwns(r.mustRescue(owner), dependent)
	assert.Zero(t, calls.Load())
}

func TestARescueWaitsForTheServicesHandlerAndSaysWhatItDeleted(t *testing.T) {
	r := newRig(t)
	entered, finish := make(chan struct{}, 1), make(chan struct{})
	r.serve(func(w http.ResponseWriter, _ *http.Request) {
		entered <- struct{}{}
		<-finish
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"outcome": "cleaned", "deleted": [{"type": "bucket", "id": "photos"}]}`)
	})
	object := r.Stuck("a", finalizer)
	<-entered

	out, _ := r.rescueWith(onWrite(held, func() { close(finish) }), object, "--yes")
	assert.Contains(t, out.Stdout, "The cleanup has begun")
	require.Equal(t, 1, out.ExitCode)
	assert.Regexp(t, "a cleanup has gone on since the plan was made.*photos", out.Stderr)
	assert.Equal(t, object.UID, r.Kube.Get(t, object).UID)

	assert.Contains(t, r.rescue(object, "--yes").Stdout, "photos")
	r.assertBack(object)
}
