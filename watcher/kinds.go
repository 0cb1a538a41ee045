package watcher

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// Discovery lags behind a CRD or APIService by no set time, so a change is
// followed by several looks, each twice as long after the last.
const (
	debounce      = 100 * time.Millisecond
	discoveryGap  = 500 * time.Millisecond
	blindInterval = 30 * time.Second // the longest gap while a change could go unannounced
	idleInterval  = 30 * time.Minute
)

// definesKinds reports whether a change to such an object can change discovery.
func definesKinds(resource schema.GroupResource) bool {
	return resource == kube.CRDs.GVR().GroupResource() || resource == kube.APIServices.GVR().GroupResource()
}

// followKinds repeats discovery after each sign of change, until ctx ends.
func (w *Watcher) followKinds(ctx context.Context) {
	for interval := discoveryGap; pause(ctx, discoveryGap, nil); {
		select {
		case <-ctx.Done():
			return
		case <-w.kindsChanged:
			pause(ctx, debounce, nil)
			interval = discoveryGap
		case <-time.After(interval):
			interval = min(2*interval, idleInterval)
		}
		err := w.discover(ctx)
		if err == nil {
			w.troubles.clear(discovery{})
		} else if w.server.ready(ctx) {
			w.troubles.raise(discovery{}, discoveryTrouble, err)
		}
		if err != nil || w.blind() {
			interval = min(interval, blindInterval)
		}
	}
}

// discovery is the one who holds the troubles that discovery meets.
type discovery struct{ failed schema.GroupVersion }

// blind reports whether kinds could appear with no event to say so.
func (w *Watcher) blind() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.streams {
		if definesKinds(s.resource) && s.failure() != nil {
			return true
		}
	}
	return len(w.failedVersions) > 0
}

// discover starts a stream for each new kind and updates the others. It stops
// none: discovery can be wrong for a moment, and a watch may have events left.
func (w *Watcher) discover(ctx context.Context) error {
	found, err := w.client.Discover(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(found.Failed, func(version schema.GroupVersion, _ error) bool { return !w.scope.groups.passes(version.Group) })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteFailedVersions(found.Failed)
	wanted := w.targets(found.Kinds)
	for target, s := range w.streams {
		if _, served := wanted[target]; !served && found.FailureOf(target.resource.Group) == nil {
			s.missed()
		}
	}
	for target, served := range wanted {
		if s, running := w.streams[target]; running {
			s.offer(served)
			continue
		}
		s := newStream(w, target, served)
		w.streams[target] = s
		w.running.Go(func() { s.run(ctx) })
	}
	return nil
}

func (w *Watcher) targets(kinds []kube.Served) map[target]kube.Served {
	wanted := map[target]kube.Served{}
	for _, served := range kinds {
		resource := served.GVR().GroupResource()
		switch {
		case !served.Can("list", "watch"):
		case w.scope.hasKind(served.Kind):
			for _, namespace := range w.scope.watchIn {
				wanted[target{resource: resource, namespace: namespace}] = served
			}
		case definesKinds(resource):
			wanted[target{resource: resource, unreported: true}] = served
		}
	}
	return wanted
}

func (w *Watcher) noteFailedVersions(failed map[schema.GroupVersion]error) {
	for version, err := range failed {
		w.troubles.raise(discovery{version}, groupTrouble(version.Group), err)
	}
	for version := range w.failedVersions {
		if failed[version] != nil {
			continue
		}
		w.troubles.clear(discovery{version})
		for _, s := range w.streams {
			if s.resource.Group == version.Group {
				s.wake.send()
			}
		}
	}
	w.failedVersions = failed
}

// retire forgets a stream, unless its kind has just come back.
func (w *Watcher) retire(s *stream) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !s.withdrawn() {
		return false
	}
	delete(w.streams, s.target)
	w.troubles.forget(s)
	return true
}

// resume cuts every backoff short.
func (w *Watcher) resume() {
	w.kindsChanged.send()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.streams {
		s.wake.send()
	}
}

// reportingStreams are those whose objects reach the observer, in a set order.
func (w *Watcher) reportingStreams() []*stream {
	w.mu.Lock()
	defer w.mu.Unlock()
	streams := slices.DeleteFunc(slices.Collect(maps.Values(w.streams)), func(s *stream) bool { return s.unreported })
	slices.SortFunc(streams, func(a, b *stream) int {
		return cmp.Or(cmp.Compare(a.resource.Group, b.resource.Group), cmp.Compare(a.resource.Resource, b.resource.Resource))
	})
	return streams
}

// anyWatched reports whether the objects of some kind reach the observer.
func (w *Watcher) anyWatched() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.streams {
		if !s.unreported && s.failure() == nil {
			return true
		}
	}
	return false
}

// pause waits out a delay or until woken, and reports whether to carry on.
func pause(ctx context.Context, delay time.Duration, wake signal) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(delay):
	}
	return ctx.Err() == nil
}
