package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy/source"
)

const (
	// gather lets one look at a namespace serve many changes in it.
	gather = 200 * time.Millisecond
	// discoverEvery is how soon a new kind is noticed, and how often a namespace
	// with a guarded object that is being deleted is looked at regardless.
	discoverEvery = 5 * time.Second
	syncers       = 4
)

// Credentials keeps our finalizer on exactly the objects that a cleanup will
// need. It remembers nothing: each look at a namespace lists it afresh, so no
// crash or order of events can leave a finalizer that nobody needs.
type Credentials struct {
	Client   *kube.Client
	Catalog  *catalog.Catalog
	Handlers builtin.Registry
	Policies *source.Source
	Log      *slog.Logger
	// Keeper signs our claims.
	Keeper marks.Keeper
	// Namespaces and Watched are the watcher's scope.
	Namespaces []string
	Watched    func(namespace string) bool
	// Holding returns the terminating objects that have our finalizer.
	Holding func() []*kube.Object

	due workqueue.TypedRateLimitingInterface[string]
	// concerned has the namespaces in which there are users.
	concerned sync.Map
	userKinds atomic.Pointer[userKinds]
}

// userKinds is the kinds that one version of the rules guards.
type userKinds struct {
	rules string
	kinds []kube.Kind
}

// Run works until ctx ends. With no rule that asks for a guard it watches nothing.
func (g *Credentials) Run(ctx context.Context) {
	g.due = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](gather, time.Minute))
	var running sync.WaitGroup
	defer running.Wait()
	defer g.due.ShutDown()
	trouble := rate.Sometimes{Interval: 10 * time.Minute}
	warn := func(err error) {
		if err != nil && ctx.Err() == nil {
			trouble.Do(func() { g.Log.Warn("the credential guard cannot do its work; it will try again", "error", err) })
		}
	}
	for range syncers {
		running.Go(func() { g.work(ctx, warn) })
	}

	// swept means that findMarked has succeeded since the watches began.
	swept := false
	stopFollowing := func() {}
	defer func() { stopFollowing() }()
	for ctx.Err() == nil {
		changed := g.Policies.Changed()
		version := g.Policies.Current().Version()
		kinds, err := g.findUserKinds(ctx)
		wanted := &userKinds{version, kinds}
		if err == nil && !reflect.DeepEqual(wanted, g.userKinds.Load()) {
			g.userKinds.Store(wanted)
			stopFollowing()
			stopFollowing = g.followAll(ctx, kinds)
			swept = false
		}
		if err == nil && !swept {
			err = g.findMarked(ctx)
			swept = err == nil
		}
		warn(err)
		for _, object := range g.Holding() {
			g.due.Add(object.Namespace)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(discoverEvery):
		}
	}
}

// work syncs the namespaces that are due, until the queue is shut down.
func (g *Credentials) work(ctx context.Context, warn func(error)) {
	for {
		namespace, stop := g.due.Get()
		if stop || ctx.Err() != nil {
			return
		}
		err := g.sync(ctx, namespace)
		if err == nil {
			g.due.Forget(namespace)
		} else {
			g.due.AddRateLimited(namespace)
		}
		if noteworthy(err) {
			warn(err)
		}
		g.due.Done(namespace)
	}
}

// noteworthy leaves out the errors of losing a race, which the next look mends.
func noteworthy(err error) bool {
	return err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err)
}

// findUserKinds fails if a group that a rule names cannot be discovered.
func (g *Credentials) findUserKinds(ctx context.Context) (kinds []kube.Kind, err error) {
	rules := g.Policies.Current()
	if !rules.Guards() {
		return nil, nil
	}
	found, err := g.Client.Discover(ctx)
	for version, failure := range found.Failed {
		if rules.GuardsGroup(version.Group) {
			return nil, fmt.Errorf("discover %s: %w", version, failure)
		}
	}
	for _, served := range found.Kinds {
		// A guarded kind is no user, or two Secrets could keep each other.
		if served.Namespaced && served.Can("list", "watch") && rules.GuardsKind(served.Kind) && !slices.ContainsFunc(guardable, served.Is) {
			kinds = append(kinds, served.Kind)
		}
	}
	return kinds, err
}

// scope is the namespaces to list in, where "" is all.
func (g *Credentials) scope() []string {
	if len(g.Namespaces) == 0 || strings.Contains(strings.Join(g.Namespaces, ""), "*") {
		return []string{""}
	}
	return g.Namespaces
}

// followAll has every namespace looked at that has users or guarded objects,
// now and whenever one changes.
func (g *Credentials) followAll(ctx context.Context, kinds []kube.Kind) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	if len(kinds) == 0 {
		return stop
	}
	bare := func(meta *metav1.ObjectMeta) {
		meta.Annotations = nil
		meta.Labels = nil
		meta.OwnerReferences = nil
	}
	for _, namespace := range g.scope() {
		for _, kind := range kinds {
			follow(ctx, g.Client, kind, namespace, bare, func(user *metav1.ObjectMeta, _ bool) {
				g.concerned.Store(user.Namespace, true)
				g.due.AddAfter(user.Namespace, gather)
			})
		}
		for _, kind := range guardable {
			follow(ctx, g.Client, kind, namespace, bare, func(object *metav1.ObjectMeta, isNew bool) {
				_, hasUsers := g.concerned.Load(object.Namespace)
				mayBeWanted := hasUsers && (isNew || kind.Is(kube.Secrets))
				if mayBeWanted || slices.Contains(object.Finalizers, marks.GuardFinalizer) {
					g.due.AddAfter(object.Namespace, gather)
				}
			})
		}
	}
	return stop
}

// findMarked has every namespace looked at that has guarded objects. It goes
// beyond the scope where it may, since the scope may once have been wider.
func (g *Credentials) findMarked(ctx context.Context) error {
	var failures []error
	for _, kind := range guardable {
		marked, err := g.Client.ListMetadata(ctx, kind, kube.Query{Labels: marks.GuardLabel})
		if !apierrors.IsForbidden(err) {
			failures = append(failures, err)
		} else {
			for _, namespace := range g.scope() {
				inScope, err := g.listGuardable(ctx, kind, kube.Query{Namespace: namespace, Labels: marks.GuardLabel})
				marked = append(marked, inScope...)
				failures = append(failures, err)
			}
		}
		for _, object := range marked {
			g.due.Add(object.Namespace)
		}
	}
	return errors.Join(failures...)
}
