// Package watcher reports every object in a cluster that is being deleted.
//
// It watches each kind that can be listed and watched, at one version and
// without bodies, and follows kinds as they come and go. It remembers only
// objects that are being deleted, so its memory does not grow with the cluster.
// It never writes.
package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
)

// Config says what to watch. In a pattern, * stands for any text. An empty
// list of inclusions means everything, and an exclusion always wins.
type Config struct {
	// REST reaches the cluster. A QPS of zero sets no limit; Timeout is ignored.
	REST *rest.Config
	// Namespaces and ExcludeNamespaces are patterns for namespaces, and for the
	// Namespace objects themselves. Setting Namespaces leaves out every other
	// cluster-scoped object. If none of them has a *, each is watched on its
	// own, which takes no rights outside it.
	Namespaces, ExcludeNamespaces []string
	// Groups and ExcludeGroups are patterns for API groups. The core group is
	// "" or "core".
	Groups, ExcludeGroups []string
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
	// OnError, if set, is called with "resource.group" for each list or watch
	// that fails. It is called concurrently and must not block.
	OnError func(resource string)
	// OnChange, if set, is called in the same way for each object that is listed,
	// changed or removed, whether or not it is being deleted.
	OnChange func(uid string)
}

// Watcher watches one cluster.
type Watcher struct {
	observer Observer
	onError  func(resource string)
	onChange func(uid string)
	log      *slog.Logger
	scope    scope
	client   *kube.Client
	dynamic  dynamic.Interface
	server   *server
	troubles *troubles

	pages        chan struct{} // one token for each page in flight
	kindsChanged signal
	ready        chan struct{}
	started      atomic.Bool
	stopped      atomic.Bool
	running      sync.WaitGroup

	mu             sync.Mutex
	streams        map[target]*stream
	failedVersions map[schema.GroupVersion]error
}

// New checks the config. It does not contact the cluster.
func New(config Config, observer Observer) (*Watcher, error) {
	if config.REST == nil || observer == nil {
		return nil, errors.New("a watcher needs a REST config and an observer")
	}
	w := &Watcher{
		observer:     observer,
		onError:      config.OnError,
		onChange:     config.OnChange,
		log:          cmp.Or(config.Logger, slog.Default()),
		pages:        make(chan struct{}, pagesInFlight),
		kindsChanged: newSignal(),
		ready:        make(chan struct{}),
		streams:      map[target]*stream{},
	}
	if w.onError == nil {
		w.onError = func(string) {}
	}
	if w.onChange == nil {
		w.onChange = func(string) {}
	}
	var err error
	w.scope, err = newScope(config)
	if err != nil {
		return nil, err
	}
	connection := rest.CopyConfig(config.REST)
	connection.Timeout = 0 // It would cut every watch short.
	w.client, err = kube.New(connection)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", connection.Host, err)
	}
	w.dynamic = dynamic.New(w.client.REST)
	w.troubles = &troubles{log: w.log, held: map[holder]trouble{}}
	w.server = &server{client: w.client, troubles: w.troubles, wentDown: newSignal()}
	return w, nil
}

// Run watches until ctx ends, and then returns nil. It fails only at the start:
// if the cluster does not answer, or lets it watch nothing. The observer is not
// called after Run returns. A Watcher runs once.
func (w *Watcher) Run(ctx context.Context) error {
	if w.started.Swap(true) {
		return errors.New("this watcher has already been run")
	}
	// client-go would log each failure again, at every retry.
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer w.running.Wait()
	defer cancel()
	defer w.stopped.Store(true)

	err := w.start(ctx)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return fmt.Errorf("watch the cluster at %s: %w", w.client.Config().Host, err)
	}
	close(w.ready)
	w.running.Go(func() { w.server.afterEachOutage(ctx, w.resume) })
	w.followKinds(ctx)
	return nil
}

// start returns once each kind that is served now has had its first try.
func (w *Watcher) start(ctx context.Context) error {
	if err := w.discover(ctx); err != nil {
		return err
	}
	w.server.ready(ctx)
	streams := w.reportingStreams()
	if len(streams) == 0 {
		w.log.Warn("No kind matches the groups and namespaces to watch; waiting for one to be installed")
		return nil
	}
	for _, s := range streams {
		select {
		case <-s.tried:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, s := range streams {
		if err := s.failure(); !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
			return nil
		}
	}
	return fmt.Errorf("no kind may be watched; grant list and watch, or name the namespaces in which they are granted: %w",
		streams[0].failure())
}

// Ready is closed once every kind of the first discovery has been listed, has
// failed once, or has left a request unanswered for a few seconds. It is never
// closed if Run fails.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

func (w *Watcher) isReady() bool {
	select {
	case <-w.ready:
		return true
	default:
		return false
	}
}

// Healthy is nil while the watcher is ready and the API server is being
// watched, even if some kinds are failing. Otherwise it says why not.
func (w *Watcher) Healthy() error {
	if w.stopped.Load() {
		return errors.New("the watcher has stopped")
	}
	if !w.isReady() {
		return errors.New("the watcher has not yet listed every kind")
	}
	if w.anyWatched() {
		return nil
	}
	var failure error
	for _, s := range w.reportingStreams() {
		failure = s.failure()
	}
	failure = cmp.Or(w.server.outage(), failure)
	if failure != nil {
		return fmt.Errorf("no kind is being watched: %w", failure)
	}
	return nil
}

// signal wakes one goroutine. Signals sent while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Covers reports whether the config's namespaces and groups include an object.
func (w *Watcher) Covers(ref events.ObjectReference) bool {
	object := kube.Object{Kind: kube.Kind{
		Group: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, Kind: ref.Kind, Namespaced: ref.Namespace != "",
	}}
	object.Namespace, object.Name = ref.Namespace, ref.Name
	return w.scope.hasKind(object.Kind) && w.scope.hasObject(object.Kind, &object.ObjectMeta)
}

// Failing lists the resources that should be watched in a namespace, or in any
// if it is empty, and are not. Their deletions go unseen.
func (w *Watcher) Failing(namespace string) map[schema.GroupResource]error {
	w.mu.Lock()
	defer w.mu.Unlock()
	failing := map[schema.GroupResource]error{}
	for _, s := range w.streams {
		elsewhere := namespace != "" && s.namespace != "" && s.namespace != namespace
		if err := s.failure(); err != nil && !s.unreported && !elsewhere {
			failing[s.resource] = err
		}
	}
	return failing
}
