package remove_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
)

var (
	podMetrics = kube.Kind{Group: "metrics.k8s.io", Version: "v1", Kind: "PodMetrics", Resource: "podmetrics", Namespaced: true}
	hardware   = kube.Kind{Group: "tinkerbell.org", Version: "v1", Kind: "Hardware", Resource: "hardware", Namespaced: true}
)

// rescueStage has an act that is written once the case is set.
type rescueStage struct {
	stage
	editor remove.Editor
	saved  ledger.Saved
}

func newRescueStage(t *testing.T, records *store.Store) *rescueStage {
	s := &rescueStage{stage: stage{Cluster: memcluster.New(t, widgets, gadgets, pods, podMetrics, hardware, kube.Claims, kube.Volumes)}}
	s.editor = remove.Editor{Client: s.Client, Catalog: known, Ledger: ledger.New(records, "cluster")}
	s.Add(kube.Namespaces, "{metadata: {name: team}}")
	return s
}

func openStore(t *testing.T) *store.Store {
	records, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	return records
}

func (s *rescueStage) begin(t *testing.T, object *kube.Object) string {
	act, err := ledger.About(ledger.Rescue, object)
	require.NoError(t, err)
	act.Saved = &s.saved
	require.NoError(t, s.editor.Ledger.Begin(t.Context(), act))
	return act.ID
}

func (s *rescueStage) claim(policy string) (claim, volume *kube.Object) {
	s.saved.Volume = &ledger.Volume{Name: "disk", ReclaimPolicy: "Delete"}
	volume = s.Add(kube.Volumes, "{metadata: {name: disk, finalizers: [a/b]}, spec: {persistentVolumeReclaimPolicy: %s}}", policy)
	claim = s.stuck(kube.Claims, "name: a, finalizers: [kubernetes.io/pvc-protection]")
	return s.Patch(claim, "{spec: {volumeName: disk}}"), volume
}

// Each case returns the object as its snapshot has it. With no refusal, it is let go.
var rescues = []struct {
	name, refusal string
	set           func(*rescueStage) *kube.Object
}{
	{"it has the rescue's own hold, and a new status", "", func(s *rescueStage) *kube.Object {
		object := s.stuck(widgets, "name: a, finalizers: [a/b, c/d]")
		s.Patch(object, "{metadata: {annotations: {lastrites.dev/hold: "+remove.RescueHold+"}}, status: {phase: Deleting}}")
		return object
	}},
	{"its volume is retained", "", func(s *rescueStage) *kube.Object {
		claim, _ := s.claim("Retain")
		return claim
	}},
	{"a metrics API is down", "", func(s *rescueStage) *kube.Object {
		s.failLists(podMetrics, apierrors.NewServiceUnavailable("down"))
		return s.stuck(widgets, "name: a")
	}},
	{"it is live", "no finalizer is holding", func(s *rescueStage) *kube.Object {
		return s.Add(widgets, "{metadata: {name: a, namespace: team, finalizers: [a/b]}}")
	}},
	{"another has its name", remove.ErrDone.Error(), func(s *rescueStage) *kube.Object {
		first := s.stuck(widgets, "name: a")
		s.stuck(widgets, "name: a")
		return first
	}},
	{"it is a Secret", "no Secret's data", func(s *rescueStage) *kube.Object { return s.stuck(kube.Secrets, "name: a") }},
	{"it is a Pod", "another Pod", func(s *rescueStage) *kube.Object { return s.stuck(pods, "name: a") }},
	{"it has a secret field", "can be secret", func(s *rescueStage) *kube.Object {
		return s.Patch(s.stuck(hardware, "name: a"), "{spec: {userData: password}}")
	}},
	{"a person holds it", "is held", func(s *rescueStage) *kube.Object {
		return s.stuck(widgets, "name: a, annotations: {lastrites.dev/hold: audit}")
	}},
	{"its namespace is held, in a rescue's words", "is held", func(s *rescueStage) *kube.Object {
		s.Add(kube.Namespaces, "{metadata: {name: team, annotations: {lastrites.dev/hold: %s}}}", remove.RescueHold)
		return s.stuck(widgets, "name: a")
	}},
	{"its namespace is being deleted", "its namespace", func(s *rescueStage) *kube.Object {
		s.stuck(kube.Namespaces, "name: team")
		return s.stuck(widgets, "name: a")
	}},
	{"its CRD is being deleted", "its CRD", func(s *rescueStage) *kube.Object {
		s.stuck(kube.CRDs, "name: widgets.example.com")
		return s.stuck(widgets, "name: a")
	}},
	{"its owner's owner is being deleted", "rescue that first", func(s *rescueStage) *kube.Object {
		owner := s.Add(gadgets, "{metadata: {name: b, namespace: team, %s}}", ownerReference(s.stuck(gadgets, "name: c"), ""))
		return s.stuck(widgets, "name: a, "+ownerReference(owner, ""))
	}},
	{"it has a dependent", "would be collected", func(s *rescueStage) *kube.Object {
		owner := s.stuck(widgets, "name: a")
		s.Add(gadgets, "{metadata: {name: b, namespace: team, %s}}", ownerReference(owner, ""))
		return owner
	}},
	{"a kind may not be listed", "cannot be listed", func(s *rescueStage) *kube.Object {
		s.failLists(gadgets, apierrors.NewForbidden(gadgets.GVR().GroupResource(), "", errors.New("no")))
		return s.stuck(widgets, "name: a")
	}},
	{"it has changed", "since its snapshot", func(s *rescueStage) *kube.Object {
		object := s.stuck(widgets, "name: a")
		s.Patch(object, "{spec: {size: 2}}")
		return object
	}},
	{"its volume would be deleted", "is not Retain", func(s *rescueStage) *kube.Object {
		claim, _ := s.claim("Delete")
		return claim
	}},
	{"its volume's policy is not saved", "the ledger lacks", func(s *rescueStage) *kube.Object {
		claim, _ := s.claim("Retain")
		s.saved.Volume.Name = "another"
		return claim
	}},
	{"its volume is being deleted", "rescue pv/disk first", func(s *rescueStage) *kube.Object {
		claim, volume := s.claim("Retain")
		s.Delete(volume)
		return claim
	}},
}

func TestARescueLetsGoOnlyOfWhatIsSafe(t *testing.T) {
	records := openStore(t)
	for _, c := range rescues {
		t.Run(c.name, func(t *testing.T) {
			s := newRescueStage(t, records)
			object := c.set(s)
			err := s.editor.LetGo(t.Context(), s.begin(t, object))
			if c.refusal == "" {
				assert.NoError(t, err)
				assert.Nil(t, s.Finalizers(object))
				return
			}
			assert.ErrorContains(t, err, c.refusal)
			assert.Equal(t, object.Finalizers, s.Finalizers(object))
		})
	}

	t.Run("its rescue has ended", func(t *testing.T) {
		s := newRescueStage(t, records)
		id := s.begin(t, s.stuck(widgets, "name: a"))
		require.NoError(t, s.editor.Ledger.Finish(t.Context(), id, ledger.Result{Outcome: ledger.Failed}))
		assert.ErrorContains(t, s.editor.LetGo(t.Context(), id), "not an open rescue")
	})

	t.Run("a hold comes between the checks and the patch", func(t *testing.T) {
		s := newRescueStage(t, records)
		object := s.stuck(widgets, "name: a")
		s.Fail = func(request *http.Request) error {
			if request.Method == http.MethodPatch {
				s.Patch(object, "{metadata: {annotations: {lastrites.dev/hold: audit}}}")
			}
			return nil
		}
		assert.ErrorContains(t, s.editor.LetGo(t.Context(), s.begin(t, object)), "is held")
		assert.Equal(t, object.Finalizers, s.Finalizers(object))
	})

	t.Run("no removal gives a waiting controller its turn", func(t *testing.T) {
		const waits, defends = "cnrm.cloud.google.com/finalizer", "cnrm.cloud.google.com/deletion-defender"
		s := newRescueStage(t, records)
		object := s.stuck(widgets, "name: a, finalizers: ["+defends+", "+waits+"]")
		s.Fail = func(*http.Request) error {
			assert.NotEqual(t, []string{waits}, s.Finalizers(object))
			return nil
		}
		assert.NoError(t, s.editor.LetGo(t.Context(), s.begin(t, object)))
	})

	t.Run("only a command settles a rescue", func(t *testing.T) {
		s := newRescueStage(t, records)
		id := s.begin(t, s.stuck(widgets, "name: a"))
		require.NoError(t, s.editor.LetGo(t.Context(), id))
		service := remove.NewRemover(remove.NewChecker(remove.Config{Client: s.Client}), s.editor.Ledger, ledger.ByPolicy)
		require.NoError(t, service.Settle(t.Context(), id))
		act, err := s.editor.Ledger.Get(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, ledger.Open, act.Outcome)
	})
}
