package pipeline_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
	"github.com/lastrites/lastrites/workers"
)

const (
	cleanup = "example.com/cleanup"
	other   = "example.com/other"
	held    = "{metadata: {annotations: {lastrites.dev/hold: x}}}"
	lifted  = "{metadata: {annotations: null}}"

	// The rules lack their closing brace.
	matches = `{name: r, match: {finalizers: [example.com/cleanup]}, after: 0s`
	cleans  = matches + `, handler: {name: test}, retry: {attempts: 3, initial: 10s, max: 1m, deadline: 1h}`
	strips  = matches + `, onDeadLetter: {action: Strip, reasons: [NoHandler]}`
)

var (
	widgets = kube.Kind{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}
	cleaned = workers.Result{Outcome: workers.Cleaned}
)

// rig is the pipeline on a cluster and a store in memory, where time passes at once.
type rig struct {
	*memcluster.Cluster
	t         *testing.T
	store     *memStore
	tasks     *task.Store
	ledger    *ledger.Ledger
	namespace *kube.Object

	// The test sets these before it serves.
	clean   workers.HandlerFunc
	budget  string
	observe bool
	holds   *pipeline.Holds
	known   *catalog.Catalog
	// working is how the finalizer's controller shows that it is at work.
	working atomic.Value

	rules    atomic.Pointer[policy.Set]
	calls    atomic.Int32
	pipeline *pipeline.Pipeline
	stop     func()
}

func run(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// The last shared read lingers for company.
		t.Cleanup(func() { time.Sleep(time.Second) })
		r := &rig{Cluster: memcluster.New(t, widgets), t: t, store: &memStore{}, known: catalog.Builtin()}
		r.working.Store("")
		r.tasks = task.NewStore(r.store, "c")
		r.ledger = ledger.New(r.store, "c")
		r.namespace = r.Add(kube.Namespaces, "{metadata: {name: team}}")
		r.answer(cleaned, nil)
		test(t, r)
	})
}

func (r *rig) answer(result workers.Result, err error) {
	r.clean = func(context.Context, workers.Request) (workers.Result, error) { return result, err }
}

// during has the first cleanup do something before it answers.
func (r *rig) during(do func()) {
	once := sync.OnceFunc(do)
	r.clean = func(context.Context, workers.Request) (workers.Result, error) {
		once()
		return cleaned, nil
	}
}

// beforePatches calls a function, which may refuse it, for each patch.
func (r *rig) beforePatches(see func() error) {
	r.Fail = func(request *http.Request) error {
		if request.Method != http.MethodPatch {
			return nil
		}
		return see()
	}
}

func (r *rig) setRules(rules ...string) {
	mode := ""
	if r.observe {
		mode = "mode: Observe, "
	}
	text := fmt.Sprintf("{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {%sbudget: {%s}, rules: [%s]}}",
		mode, r.budget, strings.Join(rules, ", "))
	policies, err := policy.Parse("test", []byte(text), policy.Options{Catalog: r.known})
	require.NoError(r.t, err)
	r.rules.Store(policy.NewSet(policies...))
}

func (r *rig) config(scope remove.Scope, overrides remove.Overrides) pipeline.Config {
	handler := workers.HandlerFunc(func(ctx context.Context, request workers.Request) (workers.Result, error) {
		r.calls.Add(1)
		return r.clean(ctx, request)
	})
	checker := remove.NewChecker(remove.Config{
		Client: r.Client, Catalog: r.known, Rules: func() remove.Rules { return r.rules.Load() }, Scope: scope, Overrides: overrides,
		Working: func(context.Context, *kube.Object, string) string { return r.working.Load().(string) },
	})
	return pipeline.Config{
		Records: r.store, Cluster: "c", Checker: checker, Actor: ledger.ByPolicy,
		Handler: func(string) workers.Handler { return handler }, Concurrency: 8, Holds: r.holds,
	}
}

// serve starts the service's two consumers, on the same store if they have run before.
func (r *rig) serve(rules ...string) {
	r.setRules(rules...)
	p := pipeline.New(r.config(remove.NewListing(r.Client), remove.Overrides{}))
	ctx, cancel := context.WithCancel(context.Background())
	var roles sync.WaitGroup
	for _, role := range []pipeline.Role{pipeline.Workers, pipeline.DeadLetters} {
		roles.Go(func() { p.Serve(ctx, role, pipeline.Serving{Grace: time.Second}) })
	}
	r.pipeline = p
	r.stop = func() {
		cancel()
		roles.Wait()
	}
	r.t.Cleanup(r.stop)
}

// change puts other rules in force, as the service does when its policy changes.
func (r *rig) change(rules ...string) {
	r.setRules(rules...)
	_, err := r.pipeline.Reconsider(r.t.Context(), nil)
	require.NoError(r.t, err)
}

// command is a driver for what a person has confirmed.
func (r *rig) command(mode policy.StripMode, confirmed ...*kube.Object) *pipeline.Driver {
	scope := &remove.Selection{Listing: remove.NewListing(r.Client)}
	for _, object := range confirmed {
		scope.Confirm(task.On(object, cleanup).ID())
	}
	config := r.config(scope, remove.ByPerson(mode, nil))
	config.Actor = "operator"
	config.Attended = true
	driver := pipeline.New(config).NewDriver()
	r.t.Cleanup(func() { driver.Stop(0) })
	return driver
}

func (r *rig) finish(driver *pipeline.Driver, object *kube.Object) error {
	return driver.Finish(r.t.Context(), task.New(task.On(object, cleanup), time.Now()), func(*task.Task) {})
}

func (r *rig) live(name string) *kube.Object {
	return r.Add(widgets, "{metadata: {name: %s, namespace: team, finalizers: [%s, %s]}}", name, cleanup, other)
}

func (r *rig) queue(object *kube.Object) *kube.Object {
	require.NoError(r.t, r.tasks.Put(r.t.Context(), task.New(task.On(object, cleanup), time.Now().Truncate(time.Second))))
	return object
}

// stuck is a Widget that is being deleted, with its task.
func (r *rig) stuck(name string) *kube.Object { return r.queue(r.Delete(r.live(name))) }

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) taskOf(object *kube.Object) *task.Task {
	r.t.Helper()
	stored, err := r.tasks.Get(r.t.Context(), task.On(object, cleanup).ID())
	require.NoError(r.t, err)
	return stored
}

func (r *rig) requireKept(object *kube.Object) {
	r.t.Helper()
	require.Contains(r.t, r.Finalizers(object), cleanup)
}

// requireRemoved also proves that the other finalizer was kept.
func (r *rig) requireRemoved(object *kube.Object) {
	r.t.Helper()
	require.Equal(r.t, []string{other}, r.Finalizers(object))
}

func (r *rig) requireWaits(object *kube.Object, reason task.WaitReason) {
	r.t.Helper()
	r.requireKept(object)
	require.NotNil(r.t, r.taskOf(object).Wait)
	require.Equal(r.t, reason, r.taskOf(object).Wait.Reason)
}

func (r *rig) requireDead(object *kube.Object, reason workers.Reason) {
	r.t.Helper()
	r.requireKept(object)
	require.NotNil(r.t, r.taskOf(object).Dead)
	require.Equal(r.t, reason, r.taskOf(object).Dead.Reason)
}

func (r *rig) acts() (lines []string) {
	acts, err := r.ledger.List(r.t.Context(), func(*ledger.Act) bool { return true })
	require.NoError(r.t, err)
	for _, act := range acts {
		lines = append(lines, fmt.Sprintf("%s %s %s", act.Action, act.Object.Name, act.Outcome))
	}
	return lines
}

func (r *rig) person() dlq.Actions {
	return dlq.Actions{Tasks: r.tasks, Ledger: r.ledger, User: "operator"}
}
