package prevent_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

const finalized = "finalizers: [" + scenario.Finalizer + "]"

// operate finishes the deletion of a Widget, as long as the Account that it names exists.
func (s site) operate(widgets, accounts kube.Kind) {
	client, namespace := s.Kube.Client, s.Namespace.Name
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(s.t.Context(), func(ctx context.Context) {
			objects, _ := client.List(ctx, widgets, kube.Query{Namespace: namespace})
			for _, object := range objects {
				var widget struct {
					Spec struct {
						AccountRef struct {
							Name string `json:"name"`
						} `json:"accountRef"`
					} `json:"spec"`
				}
				if !object.Terminating() || object.Decode(&widget) != nil {
					continue
				}
				if _, err := client.Get(ctx, accounts, namespace, widget.Spec.AccountRef.Name); err == nil {
					_, _ = client.MergePatch(ctx, object, map[string]map[string][]string{"metadata": {"finalizers": nil}})
				}
			}
		}, 200*time.Millisecond)
	})
}

func TestAnOperatorIsUninstalledAndNothingSticks(t *testing.T) {
	s := newSite(t)
	accountCRD := s.Define(s.apiVersion, "Account", "accounts")
	account := s.Add(s.apiVersion, "Account", "main", "", "")
	parent := s.Add(s.apiVersion, "Widget", "parent", finalized, "spec: {accountRef: {name: main}}")
	s.Add(s.apiVersion, "Widget", "child", finalized+", "+scenario.OwnedBy(parent), "spec: {accountRef: {name: main}, widgetName: parent}")
	s.operate(parent.Kind, account.Kind)

	assert.Regexp(t, `(?s)wave 1:\s+Widget \S+/parent\s+Delete, wave 2:\s+Widget \S+/child\s+Delete, wave 3:\s+Account`,
		s.teardown("-A --crds --dry-run").Stdout)
	assert.Contains(t, s.teardown("-A --crds").Stderr, "pass --yes")
	assert.Contains(t, s.lastrites("teardown --yes --group "+s.group, "-l", "").Stderr, "--selector is empty")
	assert.Contains(t, s.lastrites("teardown --yes --group typo.example.com").Stderr, "no CRD has the API group")
	s.assertLive(parent, account)

	require.Zero(t, s.teardown("-A --crds --yes").ExitCode)
	for _, crd := range []*kube.Object{s.crd, accountCRD} {
		_, err := s.Kube.Client.Get(t.Context(), kube.CRDs, "", crd.Name)
		assert.ErrorIs(t, err, kube.ErrNotFound)
	}
	var acts []string
	for _, act := range testenv.Items[ledger.Act](t, s.must("ledger list -o json --data-dir", s.dir)) {
		acts = append(acts, fmt.Sprint(act.Action, " ", act.Object.Name, " ", act.Outcome, " ", act.Actor))
	}
	// The garbage collector may get to the child first.
	assert.Subset(t, acts, []string{"Delete parent Done admin", "Delete main Done admin", "Delete " + s.crd.Name + " Done admin"})
}

func TestTeardownKeepsToItsScopeAndHonoursHolds(t *testing.T) {
	s := newSite(t)
	elsewhere := scenario.NewStage(t, s.Kube).Add(s.apiVersion, "Widget", "elsewhere", "", "")
	free := s.Add(s.apiVersion, "Widget", "free", "", "")
	needed := s.Add(s.apiVersion, "Widget", "needed", "", "")
	owner := s.Add(s.apiVersion, "Widget", "owner", "", "")
	held := s.Add(s.apiVersion, "Widget", "held", "annotations: {lastrites.dev/hold: x}", "spec: {source: {kind: Widget, name: needed}}")
	data := s.Add("v1", "ConfigMap", "data", "annotations: {lastrites.dev/hold: x}, "+scenario.OwnedBy(owner), "")

	out := s.teardown("--crds --yes -n " + s.Namespace.Name)
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stdout, "other objects remain")
	s.Kube.AwaitGone(t, free)
	s.assertLive(elsewhere, needed, owner, held, data, s.crd)
}

func TestTeardownKeepsWhatAnotherJobStillNames(t *testing.T) {
	s := newSite(t)
	own := s.Add(s.apiVersion, "Widget", "own", "labels: {job: one}", "")
	shared := s.Add(s.apiVersion, "Widget", "shared", "labels: {job: one}", "")
	theirs := s.Add(s.apiVersion, "Widget", "theirs", "labels: {job: two}", "spec: {parentRef: {name: shared}}")
	assert.Zero(t, s.teardown("-A --yes -l job=one").ExitCode)
	s.Kube.AwaitGone(t, own)
	s.assertLive(shared, theirs)
}

func TestTeardownExplainsWhatSticksAndGoesNoFurther(t *testing.T) {
	s := newSite(t)
	needed := s.Add(s.apiVersion, "Widget", "needed", "", "")
	stuck := s.Add(s.apiVersion, "Widget", "stuck", "finalizers: ["+scenario.Abandoned+"]", "spec: {parentRef: {name: needed}}")
	out := s.teardown("-A --crds --yes --without-controller --timeout 10s")
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stdout, "ControllerMissing")
	assert.Equal(t, stuck.Finalizers, s.Kube.Get(t, stuck).Finalizers)
	s.assertLive(needed, s.crd)
}
