//go:build e2e && linux

// Package faults breaks real processes under load, and then checks from the API
// server, the handler's own log and the ledger that nothing went wrong.
package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

var seed = flag.Uint64("seed", 1, "chooses the moments of the faults")

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	cleanup = "example.com/cleanup"
	foreign = "example.com/foreign"
	// stripBudget is less than a load's number of lost objects.
	stripBudget = 3
)

// The name of a Widget says how its cleanup goes.
const (
	easy   = "easy"   // at once
	shared = "shared" // at once, and it has a foreign finalizer too
	flaky  = "flaky"  // at the second call
	broken = "broken" // never; it must stay
	lost   = "lost"   // refused; policy strips it, within the budget
)

// world is one fault's namespace, kind, handler and policy.
type world struct {
	*testenv.Cluster
	t         *testing.T
	random    *rand.Rand
	namespace string
	widgets   kube.Kind
	policy    string
	// proxied is the cluster as lastrites reaches it.
	proxied *testenv.Cluster
	// onPatch, if set, sees each of lastrites' patches, and may pass it on.
	onPatch atomic.Pointer[func(forward func())]

	mu      sync.Mutex
	objects []*kube.Object
	calls   map[types.UID]int
	// cleaned is the handler's log.
	cleaned map[types.UID]bool
	// removedByOthers lost the finalizer to the test and not to lastrites.
	removedByOthers map[types.UID]bool
	// unconfirmed were patched before the handler had cleaned them.
	unconfirmed []string
}

func newWorld(t *testing.T, cluster *testenv.Cluster) *world {
	name := fnv.New64()
	name.Write([]byte(t.Name()))
	w := &world{
		Cluster: cluster, t: t, random: rand.New(rand.NewPCG(*seed, name.Sum64())), namespace: cluster.Namespace(t),
		calls: map[types.UID]int{}, cleaned: map[types.UID]bool{}, removedByOthers: map[types.UID]bool{},
	}
	w.widgets = cluster.CRD(t, w.namespace+".example.com", "v1", "Widget", "widgets")
	handler := httptest.NewServer(http.HandlerFunc(w.clean))
	t.Cleanup(handler.Close)
	w.policy = fmt.Sprintf(`{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {budget: {strips: %d,
		cleanups: 1000}, rules: [
		{name: r, match: {finalizers: [%s]}, after: 0s, handler: {name: http, config: {url: %q}},
		 retry: {attempts: 8, initial: 20ms, max: 100ms}, onDeadLetter: {action: Strip, reasons: [Refused]}}]}}`, stripBudget, cleanup,
		handler.URL)
	w.startProxy()
	return w
}

func (w *world) clean(response http.ResponseWriter, request *http.Request) {
	var e struct{ Data events.Data }
	if json.NewDecoder(request.Body).Decode(&e) != nil {
		return
	}
	// A cleanup takes a while, so that faults land inside attempts.
	time.Sleep(30 * time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	uid := types.UID(e.Data.Object.UID)
	w.calls[uid]++
	switch fate := fateOf(e.Data.Object.Name); {
	case fate == lost:
		response.WriteHeader(http.StatusConflict)
	case fate == broken, fate == flaky && w.calls[uid] == 1:
		response.WriteHeader(http.StatusInternalServerError)
	default:
		w.cleaned[uid] = true
	}
}

func fateOf(name string) string {
	fate, _, _ := strings.Cut(name, "-")
	return fate
}

func (w *world) startProxy() {
	upstream, err := url.Parse(w.Config.Host)
	require.NoError(w.t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport, err = rest.TransportFor(w.Config)
	require.NoError(w.t, err)
	proxy.FlushInterval = -1
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }

	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		forward := func() { proxy.ServeHTTP(response, request) }
		if request.Method == http.MethodPatch && !request.URL.Query().Has("dryRun") {
			w.witness(filepath.Base(request.URL.Path))
			if intercept := w.onPatch.Swap(nil); intercept != nil {
				(*intercept)(forward)
				return
			}
		}
		forward()
	}))
	w.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	w.proxied = &testenv.Cluster{Kubeconfig: filepath.Join(w.t.TempDir(), "kubeconfig")}
	require.NoError(w.t, controlplane.WriteKubeconfig(&rest.Config{Host: server.URL}, w.proxied.Kubeconfig))
}

// witness notes a patch that comes before any cleanup of that name.
func (w *world) witness(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if fateOf(name) != lost && !slices.ContainsFunc(w.objects, func(object *kube.Object) bool {
		return object.Name == name &&
			w.cleaned[object.UID]
	}) {
		w.unconfirmed = append(w.unconfirmed, name)
	}
}

func (w *world) serve(args ...string) *testenv.Service {
	return w.proxied.Serve(w.t, w.policy, append(args, "-n", w.namespace, "--include-groups", w.widgets.Group, "--concurrency", "4")...)
}

func (w *world) create(name string) *kube.Object {
	finalizers := cleanup
	if fateOf(name) == shared {
		finalizers = foreign + ", " + cleanup
	}
	object := w.Create(w.t, "{apiVersion: %s, kind: Widget, metadata: {name: %s, namespace: %s, finalizers: [%s]}}",
		w.widgets.APIVersion(), name, w.namespace, finalizers)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.objects = append(w.objects, object)
	return object
}

// load deletes 50 Widgets of every fate, in a seeded order.
func (w *world) load() []*kube.Object {
	var objects []*kube.Object
	for i := range 50 {
		fate := []string{easy, easy, easy, easy, shared, shared, flaky, flaky, broken, lost}[i%10]
		objects = append(objects, w.create(fmt.Sprint(fate, "-", len(w.objects))))
	}
	w.random.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
	w.Delete(w.t, objects...)
	return objects
}

func (w *world) callCount() (total int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, calls := range w.calls {
		total += calls
	}
	return total
}

// underLoad starts a load and returns at a seeded moment within it.
func (w *world) underLoad() []*kube.Object {
	moment := w.callCount() + 5 + w.random.IntN(30)
	objects := w.load()
	require.Eventually(w.t, func() bool { return w.callCount() >= moment }, testenv.Patience, time.Millisecond)
	return objects
}

// atNextPatch runs a fault between an intent and its patch, under a new load.
func (w *world) atNextPatch(fault func(forward func())) {
	done := make(chan struct{})
	intercept := func(forward func()) {
		defer close(done)
		fault(forward)
	}
	w.onPatch.Store(&intercept)
	w.load()
	testenv.Eventually(w.t, func(ct *assert.CollectT) { assert.Nil(ct, w.onPatch.Load()) })
	<-done
}
