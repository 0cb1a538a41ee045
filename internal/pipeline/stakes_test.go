package pipeline_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

const (
	inspects = matches + `, handler: {name: inspect}`
	kept     = "{metadata: {labels: {keep: x}}}"
)

var disk = []workers.Resource{{Type: "disk", ID: "a-disk"}}

// catalogue teaches the rig's catalog the finalizer, and has the real inspect answer.
func (r *rig) catalogue(more string) {
	path := filepath.Join(r.t.TempDir(), "catalog.yaml")
	require.NoError(r.t, os.WriteFile(path, []byte(`entries: [{finalizers: [example.com/cleanup],
		leftBehind: "[{'type': 'disk', 'id': object.metadata.name + '-disk'}]",
		nothingToClean: [{when: "'keep' in object.metadata.labels", reason: it is kept},
			{when: "'keep' in namespaceObject.metadata.labels", reason: all here is kept}],
		pausedWhen: [{when: "object.metadata.?annotations.?paused.hasValue()", reason: is paused}], `+more+`}]`), 0o600))
	var err error
	r.known, err = catalog.Load(path)
	require.NoError(r.t, err)
	r.clean = builtin.New(builtin.Options{Catalog: r.known})[catalog.Inspect].Clean
}

func TestInspectReleasesOnlyWhatHasNothingToClean(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.catalogue("")
		r.serve(inspects + "}")
		harmless := r.queue(r.Delete(r.Patch(r.live("harmless"), kept)))
		leaking := r.stuck("a")
		r.pass(time.Minute)
		r.requireRemoved(harmless)
		r.requireDead(leaking, workers.Refused)
		assert.Equal(t, disk, r.taskOf(leaking).Left())
		assert.Equal(t, "its controller would remove disk a-disk", r.taskOf(leaking).Dead.Message)

		r.Patch(r.namespace, kept)
		require.NoError(t, r.tasks.Wake(t.Context(), r.taskOf(leaking)))
		r.pass(time.Minute)
		assert.Equal(t, []string{"Release harmless Done", "Release a Done"}, r.acts())
	})
}

func TestNothingToCleanMustHoldForTheVersionThatIsPatched(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.catalogue("")
		object := r.Delete(r.Patch(r.live("a"), kept))
		change := sync.OnceFunc(func() { r.Patch(object, "{metadata: {labels: null}}") })
		r.beforePatches(func() error {
			change()
			return nil
		})
		r.serve(inspects + "}")
		r.queue(object)
		r.pass(time.Minute)
		r.requireDead(object, workers.Refused)
	})
}

func TestNothingToCleanLiftsNoProtection(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.catalogue("protected: true")
		r.serve(inspects + "}")
		object := r.queue(r.Delete(r.Patch(r.live("a"), kept)))
		r.pass(time.Hour)
		r.requireKept(object)
	})
}

func TestAControllersOwnPauseHolds(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.catalogue("")
		r.serve(strips + "}")
		object := r.queue(r.Delete(r.Patch(r.live("a"), "{metadata: {annotations: {paused: x}}}")))
		r.pass(time.Hour)
		r.requireWaits(object, task.Held)
		r.Patch(object, lifted)
		r.pass(2 * time.Minute)
		r.requireRemoved(object)
	})
}

func TestAStripWaitsForAControllerThatIsWorkingAndThenNamesItsLeak(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.catalogue("")
		r.working.Store("it says so")
		r.serve(strips + "}")
		object := r.stuck("a")
		r.pass(time.Hour)
		r.requireWaits(object, task.ControllerWorking)
		r.working.Store("")
		r.pass(2 * time.Minute)
		orphans, err := r.ledger.Orphans(t.Context())
		require.NoError(t, err)
		require.Len(t, orphans, 1)
		assert.Equal(t, disk, orphans[0].Left())
		assert.Empty(t, orphans[0].Remaining, "a retry deletes only what a handler recorded")
	})
}

func TestAnUninstallStopsInspectOnlyWhereTheReleaseSetsSomethingOff(t *testing.T) {
	for more, released := range map[string]bool{"": true, "setsOff: the deletion of its parts": false} {
		run(t, func(_ *testing.T, r *rig) {
			r.catalogue(more)
			r.Delete(r.Add(kube.CRDs, "{metadata: {name: widgets.example.com, finalizers: [a]}}"))
			r.serve(inspects + "}")
			object := r.queue(r.Delete(r.Patch(r.live("a"), kept)))
			r.pass(time.Minute)
			if released {
				r.requireRemoved(object)
			} else {
				r.requireDead(object, deadletter.CRDTerminating)
			}
		})
	}
}
