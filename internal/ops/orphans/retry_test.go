package orphans_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/workers"
)

const finalizer = "example.com/cleanup"

var (
	disk   = workers.Resource{Type: "disk", ID: "1"}
	server = workers.Resource{Type: "server", ID: "2"}
)

func TestMain(m *testing.M) { testenv.Main(m) }

type retrier struct {
	workers.Handler
	answer func(workers.Request, []workers.Resource) (workers.Result, error)
}

func (r *retrier) Retry(_ context.Context, req workers.Request, left []workers.Resource) (workers.Result, error) {
	return r.answer(req, left)
}

// rig is a terminating object whose strip is in the ledger and not yet made.
type rig struct {
	*testing.T
	kube    *testenv.Cluster
	ledger  *ledger.Ledger
	config  orphans.Config
	handler *retrier
	object  *kube.Object
	strip   *ledger.Act
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	records, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir(), Service: true})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	r := &rig{T: t, kube: testenv.SharedCluster(t), handler: &retrier{}}
	cluster, err := r.kube.Client.ClusterID(t.Context())
	require.NoError(t, err)
	r.ledger = ledger.New(records, cluster)
	r.config = orphans.Config{
		Editor: remove.Editor{Client: r.kube.Client, Catalog: catalog.Builtin(), Ledger: r.ledger, Actor: "operator"}, Cluster: cluster,
		Handlers: map[string]workers.Handler{"cloud": r.handler, "plain": workers.HandlerFunc(nil)},
	}
	r.handler.answer = func(workers.Request, []workers.Resource) (workers.Result, error) {
		t.Error("the handler was called")
		return workers.Result{}, nil
	}

	r.object = r.kube.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: a, finalizers: [%s]}, data: {zone: east}}",
		r.kube.Namespace(t), finalizer)
	r.kube.Delete(t, r.object)
	r.strip = r.record("cloud")
	return r
}

func (r *rig) record(handler string) *ledger.Act {
	strip, err := ledger.About(ledger.Strip, r.kube.Get(r, r.object))
	require.NoError(r, err)
	strip.Finalizer, strip.Handler, strip.Config, strip.Remaining = finalizer, handler, []byte(`{"url":"a"}`), []workers.Resource{server, disk}
	require.NoError(r, r.ledger.Begin(r.Context(), strip))
	return strip
}

func (r *rig) stripped() *rig {
	r.kube.Patch(r, r.object, "metadata: {finalizers: null}")
	return r
}

func (r *rig) prepare() *orphans.Retry {
	retry, err := orphans.Prepare(r.Context(), r.config, r.strip.ID)
	require.NoError(r, err)
	return retry
}

func (r *rig) refusal(id string) error {
	_, err := orphans.Prepare(r.Context(), r.config, id)
	return err
}

func (r *rig) reclaims() []*ledger.Act {
	acts, err := r.ledger.List(r.Context(), func(act *ledger.Act) bool { return act.Action == ledger.Reclaim })
	assert.NoError(r, err)
	return acts
}

func (r *rig) orphans() []*ledger.Act {
	left, err := r.ledger.Orphans(r.Context())
	require.NoError(r, err)
	return left
}

func pending(deleted ...workers.Resource) (workers.Result, error) {
	return workers.Result{Outcome: workers.Pending, RetryAfter: time.Millisecond, Message: "shutting down", Deleted: deleted}, nil
}

func unheard(string) {}

func TestARetryIsOnTheLedgerFirstAndClosesTheRecord(t *testing.T) {
	r, calls := newRig(t).stripped(), 0
	r.handler.answer = func(req workers.Request, left []workers.Resource) (workers.Result, error) {
		assert.Equal(t, ledger.Open, r.reclaims()[0].Outcome)
		assert.Equal(t, []workers.Resource{server, disk}, left)
		assert.Contains(t, string(req.Body), `"zone":"east"`)
		assert.JSONEq(t, `{"url":"a"}`, string(req.Config))
		calls++
		if calls < 3 {
			return pending(server)
		}
		return workers.Result{Outcome: workers.Cleaned, Message: "both are gone", Deleted: []workers.Resource{disk}}, nil
	}

	retry := r.prepare()
	require.Empty(t, r.reclaims())
	var heard []string
	result, err := retry.Run(t.Context(), func(message string) { heard = append(heard, message) })
	require.NoError(t, err)
	assert.Equal(t, []string{"shutting down"}, heard)
	assert.Equal(t, []workers.Resource{server, disk}, result.Deleted)

	act := r.reclaims()[0]
	assert.Equal(t, []string{"Done", "operator", "both are gone"}, []string{string(act.Outcome), act.Actor, act.Note})
	assert.Equal(t, result.Deleted, act.Deleted)
	assert.Empty(t, r.orphans())
	assert.ErrorContains(t, r.refusal(r.strip.ID), "no open orphan")
}

func TestAnythingButCleanedLeavesTheRecordOpen(t *testing.T) {
	for failure, answer := range map[string]func(stop func()) (workers.Result, error){
		"quota": func(func()) (workers.Result, error) {
			return workers.Result{Outcome: workers.Cleaned}, errors.New("quota")
		},
		"no error":            func(func()) (workers.Result, error) { return workers.Result{}, nil },
		"panicked":            func(func()) (workers.Result, error) { panic("bug") },
		"last: shutting down": func(stop func()) (workers.Result, error) { stop(); return pending() },
	} {
		t.Run(failure, func(t *testing.T) {
			r, calls := newRig(t).stripped(), 0
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			r.handler.answer = func(workers.Request, []workers.Resource) (workers.Result, error) {
				calls++
				if calls == 1 {
					return pending(server)
				}
				return answer(stop)
			}

			_, err := r.prepare().Run(ctx, unheard)
			require.ErrorContains(t, err, failure)
			assert.Equal(t, ledger.Failed, r.reclaims()[0].Outcome)
			assert.Equal(t, []workers.Resource{disk}, r.orphans()[0].Remaining)
			assert.Equal(t, []workers.Resource{server, disk}, r.prepare().Strip.Remaining, "the server's deletion was never seen to end")
		})
	}
}

func TestOnlyAStripThatHappenedAndHasARetrierIsRetried(t *testing.T) {
	r := newRig(t)
	require.ErrorContains(t, r.refusal(r.strip.ID), "still has the finalizer")
	unhandled, plain, failed := r.record(""), r.record("plain"), r.record("cloud")
	require.NoError(t, r.ledger.Finish(t.Context(), failed.ID, ledger.Result{Outcome: ledger.Failed}))
	r.stripped()

	require.ErrorIs(t, r.refusal(unhandled.ID), orphans.ErrCannot)
	require.ErrorIs(t, r.refusal(plain.ID), orphans.ErrCannot)
	require.ErrorContains(t, r.refusal(failed.ID), "no open orphan")
	require.ErrorContains(t, r.refusal("*"), "no open orphan")
}

func TestADismissalWhileTheQuestionStandsWins(t *testing.T) {
	r := newRig(t).stripped()
	retry := r.prepare()
	require.NoError(t, r.ledger.Record(t.Context(), ledger.FollowUp(ledger.Dismiss, r.strip, "colleague")))
	_, err := retry.Run(t.Context(), unheard)
	require.ErrorContains(t, err, "no open orphan")
}

func TestAHoldOnWhatIsLeftOfTheObjectStopsIt(t *testing.T) {
	r := newRig(t)
	r.object = r.kube.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: b, finalizers: [%s, example.com/other]}}",
		r.object.Namespace, finalizer)
	r.kube.Delete(t, r.object)
	r.strip = r.record("cloud")
	r.kube.Patch(t, r.object, `metadata: {finalizers: [example.com/other], annotations: {lastrites.dev/hold: ""}}`)
	require.ErrorContains(t, r.refusal(r.strip.ID), "lastrites.dev/hold")
}

func TestAHoldOnTheNamespaceStopsItMidway(t *testing.T) {
	r := newRig(t).stripped()
	namespace, err := r.kube.Client.Get(t.Context(), kube.Namespaces, "", r.object.Namespace)
	require.NoError(t, err)
	r.handler.answer = func(workers.Request, []workers.Resource) (workers.Result, error) { return pending() }

	_, err = r.prepare().Run(t.Context(), func(string) { r.kube.Patch(t, namespace, `metadata: {annotations: {lastrites.dev/hold: ""}}`) })
	require.ErrorContains(t, err, "lastrites.dev/hold")
	require.ErrorContains(t, r.refusal(r.strip.ID), "lastrites.dev/hold")
}
