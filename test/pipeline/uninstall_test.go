package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/testenv"
)

// operator defines a kind in a group of the rig's own, which is then watched.
func (r *rig) operator(kind, plural string) (crd *kube.Object, create func(name, metadata string) *kube.Object) {
	group := r.namespace + ".example.com"
	r.CRD(r.t, group, "v1", kind, plural)
	r.scope.Groups = []string{"example.com", group}
	crd, err := r.Client.Get(r.t.Context(), kube.CRDs, "", plural+"."+group)
	require.NoError(r.t, err)
	return crd, func(name, metadata string) *kube.Object {
		return r.Create(r.t, "{apiVersion: %s/v1, kind: %s, metadata: {name: %s, namespace: %s, %s}}", group, kind, name, r.namespace, metadata)
	}
}

func TestRule12DeletingACRDCleansOnlyWhatWasDeletedBefore(t *testing.T) {
	r := newRig(t)
	crd, create := r.operator("Server", "servers")
	live, unwanted := create("live", "finalizers: ["+cleanup+"]"), create("unwanted", "finalizers: ["+cleanup+"]")
	r.Delete(t, unwanted)
	deleted := r.Get(t, unwanted).DeletionTimestamp
	// Timestamps are whole seconds.
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Greater(ct, time.Since(deleted.Time), time.Second) })
	r.Delete(t, crd)

	r.serve(cleans + "}")
	assert.Contains(t, r.awaitDead(live, deadletter.CRDTerminating).Dead.Message, crd.Name)
	r.AwaitGone(t, unwanted)
	require.EqualValues(t, 1, r.calls.Load())

	r.setRules(cleans + ", whenCRDDeleted: Clean}")
	r.AwaitGone(t, live, crd)
}

func TestRule12ALookAtTheCRDForOneDeletionDoesNotCoverTheNext(t *testing.T) {
	r := newRig(t)
	crd, create := r.operator("Disk", "disks")
	live, unwanted := create("live", "finalizers: ["+cleanup+"]"), create("unwanted", "finalizers: ["+cleanup+"]")
	r.serve(cleans + "}")
	r.Delete(t, unwanted)
	r.AwaitGone(t, unwanted)

	r.Delete(t, crd)
	r.awaitDead(live, deadletter.CRDTerminating)
	assert.EqualValues(t, 1, r.calls.Load())
}

func TestRule12DeletingAnOwnersCRDCleansNoDependent(t *testing.T) {
	r := newRig(t)
	crd, create := r.operator("Fleet", "fleets")
	owner := create("owner", "labels: {}")
	dependent := r.widget("dependent", fmt.Sprintf(
		"ownerReferences: [{apiVersion: %s, kind: Fleet, name: owner, uid: %s}]", owner.Kind.APIVersion(), owner.UID))
	r.Delete(t, crd)
	r.AwaitGone(t, crd)
	// As the garbage collector does, once it has heard of the kind.
	r.Delete(t, dependent)

	r.serve(cleans + "}")
	r.awaitDead(dependent, deadletter.CRDTerminating)
	assert.Zero(t, r.calls.Load())
}

func TestRule12AnOwnersKindThatIsOnlyRememberedCleansNoDependent(t *testing.T) {
	r := newRig(t)
	crd, create := r.operator("Pool", "pools")
	owner := create("owner", "labels: {}")
	owned := fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: Pool, name: owner, uid: %s}]", owner.Kind.APIVersion(), owner.UID)
	unwanted := r.widget("unwanted", owned)
	r.serve(cleans + "}")
	r.Delete(t, unwanted)
	r.AwaitGone(t, unwanted)

	r.Delete(t, crd)
	r.AwaitGone(t, crd)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		served, err := r.Client.Discover(t.Context())
		require.NoError(ct, err)
		_, found := served.Find(owner.Kind.GroupKind())
		assert.False(ct, found)
	})
	dependent := r.widget("dependent", owned)
	r.Delete(t, dependent)
	r.awaitDead(dependent, deadletter.CRDTerminating)
	assert.EqualValues(t, 1, r.calls.Load())
}
