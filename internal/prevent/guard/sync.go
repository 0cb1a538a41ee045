package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

var (
	leases    = kube.Kind{Group: "coordination.k8s.io", Version: "v1", Kind: "Lease", Resource: "leases", Namespaced: true}
	guardable = []kube.Kind{kube.Secrets, leases}
)

// sync brings our claims in a namespace up to date.
func (g *Credentials) sync(ctx context.Context, namespace string) error {
	l := &look{
		client: g.Client, keeper: g.Keeper, rules: g.Policies.Current(), namespace: namespace, watched: g.Watched(namespace),
		listings: map[schema.GroupKind]func() ([]*kube.Object, error){},
	}
	if l.watched {
		l.wanted, l.doubt = g.wantedIn(ctx, l.rules, namespace)
	}
	failures := []error{l.doubt}
	for _, kind := range guardable {
		objects, err := g.listGuardable(ctx, kind, kube.Query{Namespace: namespace})
		failures = append(failures, err)
		for _, object := range objects {
			claims, write := l.claimsOn(ctx, object)
			if write {
				failures = append(failures, mark(ctx, g.Client, object, claims))
			}
			if slices.ContainsFunc(claims, l.unfollowed) {
				g.due.AddAfter(namespace, pollInterval(object))
			}
		}
	}
	return errors.Join(failures...)
}

// pollInterval is short only where a deletion waits for us.
func pollInterval(object *kube.Object) time.Duration {
	if object.Terminating() {
		return discoverEvery
	}
	return time.Minute
}

// listGuardable finds nothing where there is no right to look and no rule that
// asks for a guard, which is how most installations are.
func (g *Credentials) listGuardable(ctx context.Context, kind kube.Kind, query kube.Query) ([]*kube.Object, error) {
	objects, err := g.Client.ListMetadata(ctx, kind, query)
	if apierrors.IsForbidden(err) && !g.Policies.Current().Guards() {
		return nil, nil
	}
	return objects, err
}

// mark makes an object's finalizer, label and annotation say who needs it, in
// one patch that touches nothing else.
func mark(ctx context.Context, client *kube.Client, object *kube.Object, claims []marks.GuardClaim) error {
	holding := slices.Contains(object.Finalizers, marks.GuardFinalizer)
	meta := kube.MetadataPatch{
		Precondition: new(object.Unchanged()),
		Finalizers:   slices.DeleteFunc(slices.Clone(object.Finalizers), func(name string) bool { return name == marks.GuardFinalizer }),
		Labels:       map[string]*string{marks.GuardLabel: nil},
		Annotations:  map[string]*string{marks.NeededBy: nil},
	}
	_, labelled := object.Labels[marks.GuardLabel]

	switch {
	case len(claims) == 0 && !holding && !labelled:
		return nil
	case len(claims) == 0:
	// Kubernetes lets no finalizer be added once a deletion has begun.
	case !holding && object.Terminating(), holding && labelled && slices.Equal(claims, marks.GuardClaims(object)):
		return nil
	default:
		listed, err := json.Marshal(claims)
		if err != nil {
			return err
		}
		meta.Finalizers = append(meta.Finalizers, marks.GuardFinalizer)
		meta.Labels[marks.GuardLabel] = new("true")
		meta.Annotations[marks.NeededBy] = new(string(listed))
	}
	if _, err := client.MergePatch(ctx, object, meta.Alone()); err != nil {
		return fmt.Errorf("change the guard on %s: %w", object, err)
	}
	return nil
}

// Guarded lists every object that the guard has marked, in a namespace or in all.
func Guarded(ctx context.Context, client *kube.Client, namespace string) (marked []*kube.Object, err error) {
	for _, kind := range guardable {
		// Not by label, since somebody may have taken that off.
		objects, err := client.ListMetadata(ctx, kind, kube.Query{Namespace: namespace})
		if err != nil {
			return nil, err
		}
		unmarked := func(object *kube.Object) bool { return !slices.Contains(object.Finalizers, marks.GuardFinalizer) }
		marked = append(marked, slices.DeleteFunc(objects, unmarked)...)
	}
	return marked, nil
}

// Releasable keeps the objects outside the excluded namespaces that an account guards. With no account, anybody's guard counts.
func Releasable(objects []*kube.Object, account string, excluded []string) []*kube.Object {
	own := func(claim marks.GuardClaim) bool { return claim.Keeper.Account == account }
	return slices.DeleteFunc(objects, func(object *kube.Object) bool {
		guarded := account == "" || slices.ContainsFunc(marks.GuardClaims(object), own)
		return !guarded || slices.Contains(excluded, object.Namespace)
	})
}

// Release takes the guard off an object, whoever needs it. With an account, it
// ends only that account's claims.
func Release(ctx context.Context, client *kube.Client, object *kube.Object, account string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := client.Get(ctx, object.Kind, object.Namespace, object.Name)
		if kube.Absent(err) {
			return nil
		}
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(marks.GuardClaims(current), func(claim marks.GuardClaim) bool {
			return account == "" || claim.Keeper.Account == account
		})
		return mark(ctx, client, current, others)
	})
}
