package clusterapi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/workers"
)

func TestWhatTheControllerWouldAdoptKeepsItsSelector(t *testing.T) {
	t.Parallel()
	for kind, add := range map[string]func(fleet, string, *kube.Object) *kube.Object{
		"MachineSet": func(f fleet, name string, owner *kube.Object) *kube.Object { return f.Machine(name, owner) },
		"MachineDeployment": func(f fleet, name string, owner *kube.Object) *kube.Object {
			return f.Add("MachineSet", name, owner, "clusterName: prod")
		},
	} {
		t.Run(kind, func(t *testing.T) {
			f := newFleet(t)
			const selecting, labelled = "clusterName: prod, selector: {matchLabels: {pool: web}}", "metadata: {labels: {pool: web}}"
			ownerless := f.Kube.Patch(t, add(f, "ownerless", nil), labelled)
			anothers := f.Kube.Patch(t, add(f, "anothers", f.Add(kind, "other", nil, selecting)), labelled)
			unselected := add(f, "unselected", nil)

			task := f.delete(f.Add(kind, "web", nil, selecting))
			assert.Equal(t, resources(ownerless), task.ExpectFailure(workers.Refused, "ownerless has no owner reference").Remaining)
			f.requireUntouched(ownerless)

			f.Kube.Delete(t, ownerless)
			task.Expect(workers.Pending)
			f.Force(ownerless)
			task.Expect(workers.Cleaned)
			f.requireUntouched(anothers, unselected)
		})
	}
}
