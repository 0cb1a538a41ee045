package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	// pageSize and pagesInFlight bound the memory that listing takes.
	pageSize      = 500
	pagesInFlight = 8
	// pageTurn is how long a page that hangs keeps another from being asked for.
	pageTurn = time.Second
	// readyPatience is how long a request that hangs keeps the watcher unready.
	readyPatience = 4 * time.Second

	// provenAfter is how long a watch must last to count as working: a broken
	// one can open and then send its error.
	provenAfter = time.Second
	// watchLifetime, up to doubled by jitter, bounds the harm of a silent watch.
	watchLifetime = 10 * time.Minute
)

var (
	errList         = errors.New("list")
	errNoAnswer     = errors.New("not served")
	errClosedAtOnce = errors.New("closed as soon as it was opened")
)

// position is where a watch resumes. The zero value calls for a list.
type position struct {
	kind            kube.Kind
	resourceVersion string
}

// patience is how long to wait for one answer. It is short at first if there is
// another version to try, and grows so that a slow server is heard in the end.
func patience(versions, failures int) time.Duration {
	if versions > 1 {
		return 5 * time.Second << min(failures, 4)
	}
	return 30 * time.Second << min(failures, 1)
}

// follow watches one version, listing first only if it cannot resume. It calls
// proven once the watch is working, and from then on can only return nil.
func (s *stream) follow(ctx context.Context, kind kube.Kind, patience time.Duration, proven func()) error {
	if s.position.kind == kind {
		if err := s.watch(ctx, kind, patience, proven); !isExpired(err) {
			return err
		}
		s.w.onError(s.resource.String())
		s.w.troubles.expired(s.resource)
	}
	if err := s.list(ctx, kind, patience); err != nil {
		return fmt.Errorf("%w %s at %s: %w", errList, kind, kind.Version, err)
	}
	return s.watch(ctx, kind, patience, proven)
}

// list reads page by page. It names no resourceVersion: "0" would get every
// object in one page, and perhaps stale ones, from which nothing could be
// called gone.
func (s *stream) list(ctx context.Context, kind kube.Kind, patience time.Duration) error {
	unseen := sets.KeySet(s.tracker.open)
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := s.readPage(ctx, kind, options, patience)
		if err != nil {
			return err
		}
		// Resuming from before this page would replay older states of its objects.
		s.position = position{}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			object, err := meta.Accessor(item)
			if err != nil {
				return err
			}
			unseen.Delete(identify(object))
			s.see(kind, object)
			return nil
		})
		if err != nil {
			return err
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			s.position = position{kind, page.GetResourceVersion()}
			break
		}
	}
	for id := range unseen {
		s.tracker.gone(id)
	}
	s.changed()
	return nil
}

// listPage is one page, from either of the two clients.
type listPage interface {
	runtime.Object
	metav1.ListInterface
}

func (s *stream) readPage(ctx context.Context, kind kube.Kind, options metav1.ListOptions, patience time.Duration) (listPage, error) {
	select {
	case s.w.pages <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	endTurn := sync.OnceFunc(func() { <-s.w.pages })
	defer endTurn()
	defer time.AfterFunc(pageTurn, endTurn).Stop()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var page listPage
	err := s.await(patience, cancel, func() (err error) {
		page, err = s.requestList(ctx, kind, options)
		return err
	})
	return page, err
}

func (s *stream) watch(ctx context.Context, kind kube.Kind, patience time.Duration, proven func()) error {
	worked := false
	err := s.receive(ctx, kind, patience, func() {
		worked = true
		proven()
	})
	if isExpired(err) {
		s.position = position{}
	}
	if !worked {
		return fmt.Errorf("watch %s at %s: %w", kind, kind.Version, cmp.Or(err, errClosedAtOnce))
	}
	if isExpired(err) {
		s.w.troubles.expired(s.resource)
	}
	if err != nil && ctx.Err() == nil {
		s.w.onError(s.resource.String())
	}
	return nil
}

// receive handles one watch's events until it ends.
func (s *stream) receive(ctx context.Context, kind kube.Kind, patience time.Duration, proven func()) error {
	lifetime := wait.Jitter(watchLifetime, 1)
	// The server ends the watch first, with a last bookmark, unless it is cut off.
	ctx, cancel := context.WithTimeout(ctx, lifetime+time.Minute)
	defer cancel()
	var events watch.Interface
	err := s.await(patience, cancel, func() (err error) {
		events, err = s.requestWatch(ctx, kind, metav1.ListOptions{
			ResourceVersion: s.position.resourceVersion, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(lifetime.Seconds())),
		})
		return err
	})
	if err != nil {
		return err
	}
	defer events.Stop()
	s.markTried()

	for probation := time.After(provenAfter); ; {
		select {
		case <-probation:
			proven()
		case event, open := <-events.ResultChan():
			if !open {
				return nil
			}
			if err := s.handle(kind, event); err != nil {
				return err
			}
		}
	}
}

func (s *stream) handle(kind kube.Kind, event watch.Event) error {
	if event.Type == watch.Error {
		return apierrors.FromObject(event.Object)
	}
	object, err := meta.Accessor(event.Object)
	if err != nil {
		return err
	}
	s.position.resourceVersion = object.GetResourceVersion()
	switch event.Type {
	case watch.Bookmark:
		return nil
	case watch.Deleted:
		s.w.onChange(string(object.GetUID()))
		s.tracker.gone(identify(object))
	default:
		s.see(kind, object)
	}
	s.changed()
	return nil
}

func (s *stream) see(kind kube.Kind, object metav1.Object) {
	s.w.onChange(string(object.GetUID()))
	if !s.unreported && s.w.scope.hasObject(kind, object) {
		s.tracker.see(kind, object)
	}
}

func (s *stream) changed() {
	if definesKinds(s.resource) {
		s.w.kindsChanged.send()
	}
}

// await makes a request and cancels it if patience runs out. That time includes
// client-go's own retries after a 429.
func (s *stream) await(patience time.Duration, cancel func(), request func() error) error {
	defer time.AfterFunc(readyPatience, s.markTried).Stop()
	deadline := time.AfterFunc(patience, cancel)
	err := request()
	if inTime := deadline.Stop(); !inTime && err != nil {
		return fmt.Errorf("%w within %s: %w", errNoAnswer, patience, err)
	}
	return err
}

// Namespaces alone are read whole, for their spec.finalizers.

func (s *stream) requestList(ctx context.Context, kind kube.Kind, options metav1.ListOptions) (listPage, error) {
	if kind.Is(kube.Namespaces) {
		return s.w.dynamic.Resource(kind.GVR()).List(ctx, s.byName(options))
	}
	return s.w.client.Metadata().Resource(kind.GVR()).Namespace(s.namespace).List(ctx, options)
}

func (s *stream) requestWatch(ctx context.Context, kind kube.Kind, options metav1.ListOptions) (watch.Interface, error) {
	if kind.Is(kube.Namespaces) {
		return s.w.dynamic.Resource(kind.GVR()).Watch(ctx, s.byName(options))
	}
	return s.w.client.Metadata().Resource(kind.GVR()).Namespace(s.namespace).Watch(ctx, options)
}

// byName asks for one Namespace, which a role with resourceNames can allow.
func (s *stream) byName(options metav1.ListOptions) metav1.ListOptions {
	if s.namespace != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, s.namespace).String()
	}
	return options
}

func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}
