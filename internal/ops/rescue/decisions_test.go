package rescue

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

func boundPair() (*corev1.PersistentVolume, *corev1.PersistentVolumeClaim) {
	volume, claim := &corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}
	volume.Name, claim.Spec.VolumeName = "disk", "disk"
	claim.UID = "copy"
	volume.Spec.ClaimRef = &corev1.ObjectReference{Name: "data", UID: claim.UID}
	volume.Status.Phase, claim.Status.Phase = corev1.VolumeBound, corev1.ClaimBound
	return volume, claim
}

func TestAReclaimPolicyReturnsOnlyToAVolumeThatIsSafe(t *testing.T) {
	type (
		volume = corev1.PersistentVolume
		claim  = corev1.PersistentVolumeClaim
	)
	for name, c := range map[string]struct {
		change func(*volume, *claim)
		unsafe string
	}{
		"the volume is still Released": {change: func(v *volume, _ *claim) { v.Status.Phase = corev1.VolumeReleased }},
		"the claim is still Pending":   {change: func(_ *volume, c *claim) { c.Status.Phase = corev1.ClaimPending }},
		"it is only reserved":          {change: func(v *volume, _ *claim) { v.Spec.ClaimRef.UID = "" }},
		"it names the original":        {func(v *volume, _ *claim) { v.Spec.ClaimRef.UID = "original" }, "another claim"},
		"the claim is being deleted":   {func(_ *volume, c *claim) { c.DeletionTimestamp = new(metav1.Now()) }, "rescue that next"},
		"the volume is being deleted":  {func(v *volume, _ *claim) { v.DeletionTimestamp = new(metav1.Now()) }, "being deleted"},
		"the claim has another volume": {func(_ *volume, c *claim) { c.Spec.VolumeName = "empty" }, "instead"},
	} {
		volume, claim := boundPair()
		require.True(t, bindingOf(volume, claim).safe)
		c.change(volume, claim)
		state := bindingOf(volume, claim)
		assert.False(t, state.safe, name)
		assert.Contains(t, state.unsafe, c.unsafe, name)
		assert.Equal(t, c.unsafe == "", state.unsafe == "", name)
	}
	released, _ := boundPair()
	assert.Equal(t, binding{unsafe: "its claim has gone"}, bindingOf(released, nil))
}

func TestOnlyTheOriginalsBindingIsCleared(t *testing.T) {
	plan := &Plan{Object: &kube.Object{ObjectMeta: metav1.ObjectMeta{UID: "original"}}, Saved: ledger.Saved{Volume: &ledger.Volume{}}}
	volume, _ := boundPair()
	spec, err := reservation(volume, plan)
	require.NoError(t, err)
	assert.Nil(t, spec)

	volume.Spec.ClaimRef.UID = "original"
	spec, err = reservation(volume, plan)
	require.NoError(t, err)
	sent, err := json.Marshal(spec)
	require.NoError(t, err)
	assert.JSONEq(t, `{"persistentVolumeReclaimPolicy": "Retain", "claimRef": {"uid": null, "resourceVersion": null}}`, string(sent))
}

func TestADependentThatAnotherControllerHasAdoptedStaysWithIt(t *testing.T) {
	controlledBy := func(uid types.UID) metav1.OwnerReference {
		return metav1.OwnerReference{UID: uid, Controller: new(true)}
	}
	dependent := ledger.Dependent{Owner: controlledBy("original")}
	for _, owner := range []types.UID{"original", "copy"} {
		refs, err := attached([]metav1.OwnerReference{controlledBy(owner)}, dependent, "original", "copy")
		require.NoError(t, err)
		assert.Equal(t, []metav1.OwnerReference{controlledBy("copy")}, refs)
	}
	_, err := attached([]metav1.OwnerReference{controlledBy("another")}, dependent, "original", "copy")
	assert.ErrorIs(t, err, errAdopted)
}

func snapshot(t *testing.T, kind kube.Kind, fields string) *ledger.Act {
	body, err := yaml.YAMLToJSON([]byte("{apiVersion: v1, kind: " + kind.Kind + ", " + fields + "}"))
	require.NoError(t, err)
	return &ledger.Act{Kind: kind, Snapshot: body}
}

func TestNoVolumeIsCreatedReadyToBeReclaimed(t *testing.T) {
	act := snapshot(t, kube.Volumes, `metadata: {name: disk, uid: u, resourceVersion: "1", finalizers: [a/b]}, status: {phase: Bound},
  spec: {persistentVolumeReclaimPolicy: Delete, claimRef: {name: data, uid: gone, resourceVersion: "2"}}`)

	manifest, _, err := Manifest(t.Context(), nil, catalog.Builtin(), act)
	require.NoError(t, err)
	printed, err := manifest.MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, `{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"},
		"spec": {"persistentVolumeReclaimPolicy": "Delete", "claimRef": {"name": "data"}}}`, string(printed))

	created, err := copyOf(act.Kind, act.Snapshot, &ledger.Saved{})
	require.NoError(t, err)
	assert.Subset(t, created.Object["spec"], map[string]any{"persistentVolumeReclaimPolicy": "Retain"})
}

func TestThereIsNoManifestOfWhatTheLedgerDoesNotHold(t *testing.T) {
	_, _, err := Manifest(t.Context(), nil, catalog.Builtin(), snapshot(t, kube.Secrets, "metadata: {name: login}"))
	assert.ErrorContains(t, err, "no Secret's data")
	_, _, err = Manifest(t.Context(), nil, catalog.Builtin(), &ledger.Act{Action: ledger.Prune})
	assert.ErrorContains(t, err, "has no snapshot")
}
