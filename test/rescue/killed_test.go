package rescue_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// A story deletes something, and returns it with the check that it is whole again.
type story func(*rig) (deleted *kube.Object, check func())

// killAtEachWrite also runs the story through, which shows that it has no other writes.
func killAtEachWrite(t *testing.T, writes int, tell story) {
	t.Parallel()
	t.Run("never", func(t *testing.T) {
		r := newRig(t)
		deleted, check := tell(r)
		out, made := r.rescueWith(meddler{}, deleted, "--yes")
		require.Zero(t, out.ExitCode)
		assert.Equal(t, writes, made)
		check()
		assert.Equal(t, []string{"Rescue Done"}, r.outcomes())
	})
	for count := range writes + 1 {
		t.Run(fmt.Sprint("after ", count), func(t *testing.T) {
			r := newRig(t)
			deleted, check := tell(r)
			r.killAfter(count, deleted)
			// Whatever the crash has left exposed is collected now.
			r.AwaitCollector()
			r.mustRescue(deleted)
			check()
			assert.Equal(t, []string{"Rescue Done"}, r.outcomes())
		})
	}
}

const databases = "rescue.example.com/v1"

var defineDatabases sync.Once

// database is a custom resource with a status subresource, of a kind whose dependents the garbage collector takes.
func (r *rig) database(metadata string) *kube.Object {
	defineDatabases.Do(func() {
		r.Kube.Create(r.t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.rescue.example.com},
			spec: {group: rescue.example.com, scope: Namespaced, names: {kind: Database, plural: databases}, versions: [{name: v1, served: true,
			storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
		canary := r.Add(databases, "Database", "canary", "", "")
		taken := r.dependent("canary", canary)
		r.Kube.Delete(r.t, canary)
		r.Kube.AwaitGone(r.t, taken)
	})
	created := r.Add(databases, "Database", "orders", metadata, "spec: {rows: 9007199254740993}")
	return r.Kube.PatchStatus(r.t, created, "{status: {id: db-42, observedGeneration: 1}}")
}

func TestAnOwnerComesBackWhereverTheRescueIsKilled(t *testing.T) {
	// The hold, two dependents, two finalizers, the copy, its status, two dependents, the hold.
	killAtEachWrite(t, 10, func(r *rig) (*kube.Object, func()) {
		owner := r.database("labels: {team: shop}, finalizers: [example.com/backup, " + finalizer + "]")
		config := r.dependent("config", owner)
		login := r.Add("v1", "Secret", "login", scenario.OwnedBy(owner), "stringData: {password: hunter2}")
		return r.Delete(owner), func() {
			back := r.assertBack(owner)
			assert.Equal(r.t, owner.Finalizers, back.Finalizers)
			assert.Equal(r.t, owner.Labels, back.Labels)
			assert.Equal(r.t, field(owner, "spec"), field(back, "spec"))
			assert.JSONEq(r.t, `{"id": "db-42", "observedGeneration": 0}`, field(back, "status"))
			r.assertOwns(back, config, login)
		}
	})
}

func TestAClaimComesBackWhereverTheRescueIsKilled(t *testing.T) {
	// Retain, the hold, the finalizer, the reservation, the copy, Delete, the hold.
	killAtEachWrite(t, 7, func(r *rig) (*kube.Object, func()) {
		claim, volume, pod := r.claimInUse()
		r.hurryBinder(claim)
		return r.Delete(claim), func() {
			r.assertBound(r.assertBack(claim), volume, "Delete")
			assert.Equal(r.t, volume.UID, r.Kube.Get(r.t, volume).UID)
			assert.False(r.t, r.Kube.Get(r.t, pod).Terminating())
		}
	})
}

func TestAVolumeComesBackWhereverTheRescueIsKilled(t *testing.T) {
	// Retain, the hold, the finalizer, the copy, Delete, the hold.
	killAtEachWrite(t, 6, func(r *rig) (*kube.Object, func()) {
		claim, volume, _ := r.claimInUse()
		r.hurryBinder(claim)
		return r.Delete(volume), func() {
			r.assertBound(claim, r.assertBack(volume), "Delete")
			assert.Equal(r.t, claim.UID, r.Kube.Get(r.t, claim).UID)
		}
	})
}
