// Package pipeline_test runs the whole pipeline against a real control plane
// and a real JetStream: in this process where a test must step in between two
// moves, and as the binary where it is about what a person sees.
package pipeline_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/service"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/watcher"
	"github.com/lastrites/lastrites/workers"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	cleanup = "example.com/cleanup"
	other   = "example.com/other"

	ownNamespace = "kube-public"

	// cleans is a rule for the cleanup finalizer, less its closing brace.
	cleans = `{name: r, match: {finalizers: [example.com/cleanup]}, after: 0s, handler: {name: test}, retry: {attempts: 3,
		initial: 10ms, max: 20ms}`
	// strips is a rule that strips it at once, less its closing brace.
	strips = `{name: r, match: {finalizers: [example.com/cleanup]}, after: 0s, onDeadLetter: {action: Strip, reasons: [NoHandler]}`
)

var (
	cleaned       = workers.Result{Outcome: workers.Cleaned}
	defineWidgets sync.Once
)

// bench is a namespace of a test's own, and Widgets to put in it.
type bench struct {
	*testenv.Cluster
	t         *testing.T
	namespace string
}

func newBench(t *testing.T) bench {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	defineWidgets.Do(func() { cluster.CRD(t, "example.com", "v1", "Widget", "widgets") })
	return bench{Cluster: cluster, t: t, namespace: cluster.Namespace(t)}
}

// widget has the cleanup finalizer unless metadata gives others.
func (b bench) widget(name string, metadata ...string) *kube.Object {
	if !strings.Contains(strings.Join(metadata, ""), "finalizers:") {
		metadata = append(metadata, "finalizers: ["+cleanup+"]")
	}
	return b.Create(b.t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: %s, namespace: %s, %s}}", name, b.namespace,
		strings.Join(metadata, ", "))
}

func (b bench) stuck(name string, metadata ...string) *kube.Object {
	object := b.widget(name, metadata...)
	b.Delete(b.t, object)
	return b.Get(b.t, object)
}

func (b bench) ownNamespace() *kube.Object {
	namespace, err := b.Client.Get(b.t.Context(), kube.Namespaces, "", b.namespace)
	require.NoError(b.t, err)
	return namespace
}

func policyOf(budget string, rules ...string) string {
	return fmt.Sprintf("{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {budget: {%s}, "+
		"rules: [%s]}}\n", budget, strings.Join(rules, ", "))
}

// rig is the service inside the test, with a handler named "test".
type rig struct {
	bench
	// The test sets these before serve.
	clean     workers.HandlerFunc
	intercept func(*http.Request, http.RoundTripper) (*http.Response, error)
	budget    string
	scope     watcher.Config
	roles     service.Roles

	calls atomic.Int32
	dir   string
	log   lockedBuffer
	stop  func()

	cluster string
	store   *store.Store
	tasks   *task.Store
	ledger  *ledger.Ledger
}

func newRig(t *testing.T) *rig {
	r := &rig{bench: newBench(t), dir: t.TempDir(), roles: service.Roles{Watcher: true, Workers: true, DeadLetter: true}}
	r.scope = watcher.Config{Namespaces: []string{r.namespace}, Groups: []string{"example.com"}}
	r.clean = func(context.Context, workers.Request) (workers.Result, error) { return cleaned, nil }
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		return next.RoundTrip(request)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the service's log:\n%s", r.log.String())
		}
	})
	return r
}

func (r *rig) failWith(err error) {
	r.clean = func(context.Context, workers.Request) (workers.Result, error) { return workers.Result{}, err }
}

func (r *rig) policyFile() string { return filepath.Join(r.dir, "policy.yaml") }

func (r *rig) setRules(rules ...string) {
	require.NoError(r.t, os.WriteFile(r.policyFile()+".new", []byte(policyOf(r.budget, rules...)), 0o600))
	require.NoError(r.t, os.Rename(r.policyFile()+".new", r.policyFile()))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// serve starts the service, on the same store if it has run before.
func (r *rig) serve(rules ...string) {
	t := r.t
	r.setRules(rules...)
	config := rest.CopyConfig(r.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) { return r.intercept(request, next) })
	})
	client, err := kube.New(config)
	require.NoError(t, err)
	r.cluster, err = r.Client.ClusterID(t.Context())
	require.NoError(t, err)

	registry := builtin.New(builtin.Options{})
	registry["test"] = workers.HandlerFunc(func(ctx context.Context, request workers.Request) (workers.Result, error) {
		r.calls.Add(1)
		return r.clean(ctx, request)
	})
	ctx, cancel := context.WithCancel(context.Background())
	options, ended := store.Options{DataDir: filepath.Join(r.dir, "data")}, make(chan error, 1)
	starts := strings.Count(r.log.String(), "msg=watching")
	go func() {
		ended <- service.Run(ctx, service.Config{
			Client: client, Store: options, Scope: r.scope, Catalog: catalog.Builtin(), PolicyFile: r.policyFile(), Handlers: registry,
			Namespace: ownNamespace, Roles: r.roles, Concurrency: 4, Grace: 100 * time.Millisecond, Log: slog.New(slog.NewTextHandler(&r.log, nil)),
		})
	}()
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.True(ct, len(ended) > 0 || strings.Count(r.log.String(), "msg=watching") > starts)
	})
	if len(ended) > 0 {
		require.NoError(t, <-ended)
	}

	records, err := store.Open(ctx, options)
	r.stop = sync.OnceFunc(func() {
		records.Close()
		cancel()
		assert.NoError(t, <-ended)
	})
	require.NoError(t, err)
	t.Cleanup(r.stop)
	r.store, r.tasks, r.ledger = records, task.NewStore(records, r.cluster), ledger.New(records, r.cluster)
}

// await returns the task once check passes. It fails at once if the finalizer
// goes instead, which is what a missing safety check looks like.
func (r *rig) await(object *kube.Object, finalizer string, check func(*task.Task) bool) (found *task.Task) {
	r.t.Helper()
	removed := false
	testenv.Eventually(r.t, func(ct *assert.CollectT) {
		current, err := r.Client.Get(r.t.Context(), object.Kind, object.Namespace, object.Name)
		removed = kube.Absent(err) || (err == nil && !slices.Contains(current.AllFinalizers(), finalizer))
		if removed {
			return
		}
		found, err = r.tasks.Get(r.t.Context(), task.On(object, finalizer).ID())
		if assert.NoError(ct, err) {
			assert.True(ct, check(found), "the task is %s, waiting for %+v, dead of %+v", found.State, found.Wait, found.Dead)
		}
	})
	require.False(r.t, removed, "%s lost %s", object, finalizer)
	return found
}

func (r *rig) awaitWait(object *kube.Object, reason task.WaitReason) *task.Task {
	r.t.Helper()
	return r.await(object, cleanup, waitsFor(reason))
}

func waitsFor(reason task.WaitReason) func(*task.Task) bool {
	return func(t *task.Task) bool { return t.Wait != nil && t.Wait.Reason == reason }
}

func escalated(t *task.Task) bool { return t.State == task.DeadLettered && t.Dead.Escalated }

// awaitDead waits until the dead-letter consumer has had its say.
func (r *rig) awaitDead(object *kube.Object, reason workers.Reason) *task.Task {
	r.t.Helper()
	dead := r.await(object, cleanup, escalated)
	require.Equal(r.t, reason, dead.Dead.Reason, dead.Dead.Message)
	return dead
}

func (r *rig) awaitNoTasks() {
	r.t.Helper()
	testenv.Eventually(r.t, func(ct *assert.CollectT) {
		ids, err := r.tasks.IDs(r.t.Context())
		assert.NoError(ct, err)
		assert.Empty(ct, ids)
	})
}

// acts is the ledger once every task has ended.
func (r *rig) acts() []*ledger.Act {
	r.t.Helper()
	r.awaitNoTasks()
	return r.actsNow()
}

func (r *rig) actsNow() []*ledger.Act {
	acts, err := r.ledger.List(r.t.Context(), func(*ledger.Act) bool { return true })
	require.NoError(r.t, err)
	return acts
}

func summary(acts []*ledger.Act) []string {
	lines := []string{}
	for _, act := range acts {
		lines = append(lines, fmt.Sprintf("%s %s %s", act.Action, act.Object.Name, act.Outcome))
	}
	return lines
}

func (r *rig) desk() dlq.Actions {
	return dlq.Actions{Tasks: r.tasks, Ledger: r.ledger, User: "tester"}
}

func (r *rig) stream(name string) jetstream.Stream {
	stream, err := r.jetStream().Stream(r.t.Context(), name)
	require.NoError(r.t, err)
	return stream
}

func (r *rig) jetStream() jetstream.JetStream {
	js, err := jetstream.New(r.store.Conn())
	require.NoError(r.t, err)
	return js
}

// published is the events so far, in order.
func (r *rig) published() (names []string, raw string) {
	stream := r.stream("LASTRITES_EVENTS")
	for sequence := range stream.CachedInfo().State.LastSeq {
		message, err := stream.GetMsg(r.t.Context(), sequence+1)
		require.NoError(r.t, err)
		var e event.Event
		require.NoError(r.t, json.Unmarshal(message.Data, &e))
		require.NoError(r.t, e.Validate())
		names, raw = append(names, events.Type(e.Type()).Name()), raw+string(message.Data)
	}
	return names, raw
}

func (r *rig) awaitEvent(name string) {
	r.t.Helper()
	testenv.Eventually(r.t, func(ct *assert.CollectT) {
		names, _ := r.published()
		assert.Contains(ct, names, name)
	})
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// gate lets a test act while a handler is in the middle of an attempt.
type gate struct{ entered, open chan struct{} }

func (r *rig) gate() gate {
	g := gate{entered: make(chan struct{}, 100), open: make(chan struct{})}
	r.clean = func(ctx context.Context, _ workers.Request) (workers.Result, error) {
		g.entered <- struct{}{}
		select {
		case <-g.open:
			return cleaned, nil
		case <-ctx.Done():
			return workers.Result{}, ctx.Err()
		}
	}
	return g
}
