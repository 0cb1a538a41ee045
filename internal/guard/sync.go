package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"

	"github.com/lastrites/lastrites/internal/guarded"
	"github.com/lastrites/lastrites/internal/kube"
)

// maxListed bounds the annotation.
const maxListed = 20

var (
	leases    = kube.Kind{Group: "coordination.k8s.io", Version: "v1", Kind: "Lease", Resource: "leases", Namespaced: true}
	guardable = []kube.Kind{kube.Secrets, leases}
)

// sync marks what is needed in a namespace, and unmarks the rest. Where users or
// rules may be hidden, a recorded user counts until it is proven gone.
func (g *Credentials) sync(ctx context.Context, namespace string) error {
	var wanted []want
	var doubt error
	watched := g.Watched(namespace)
	if watched {
		wanted, doubt = g.wantedIn(ctx, namespace)
	}
	failures, certain := []error{doubt}, watched && doubt == nil && g.Policies.Current().Sound()
	for _, kind := range guardable {
		objects, err := g.listGuardable(ctx, kind, kube.Query{Namespace: namespace})
		failures = append(failures, err)
		for _, object := range objects {
			var users []guarded.User
			recorded := guarded.Users(object)
			if !certain {
				users = slices.DeleteFunc(slices.Clone(recorded), func(user guarded.User) bool { return g.letGo(ctx, namespace, user) })
			}
			for _, want := range wanted {
				if want.covers(object) && !slices.Contains(users, want.by) && len(users) < maxListed {
					users = append(users, want.by)
				}
			}
			// A full list may have left out a user of the kind that cannot be listed.
			if doubt == nil || len(recorded) < maxListed {
				failures = append(failures, mark(ctx, g.Client, object, users))
			}
		}
	}
	return errors.Join(failures...)
}

// letGo reports whether a user is proven to have lost its finalizer.
func (g *Credentials) letGo(ctx context.Context, namespace string, user guarded.User) bool {
	served, err := g.Client.Find(ctx, schema.GroupKind{Group: user.Group, Kind: user.Kind})
	if err != nil {
		return kube.Absent(err)
	}
	current, err := g.Client.Get(ctx, served.Kind, namespace, user.Name)
	return kube.Absent(err) || err == nil && !slices.Contains(current.Finalizers, user.Finalizer)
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
func mark(ctx context.Context, client *kube.Client, object *kube.Object, users []guarded.User) error {
	holding := slices.Contains(object.Finalizers, guarded.Finalizer)
	var patch struct {
		Metadata struct {
			kube.Precondition
			Finalizers  []string           `json:"finalizers"`
			Labels      map[string]*string `json:"labels"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	meta := &patch.Metadata
	meta.Precondition = object.Unchanged()
	meta.Finalizers = slices.DeleteFunc(slices.Clone(object.Finalizers), func(name string) bool { return name == guarded.Finalizer })
	meta.Labels, meta.Annotations = map[string]*string{guarded.Label: nil}, map[string]*string{guarded.NeededBy: nil}
	_, labelled := object.Labels[guarded.Label]

	switch {
	case len(users) == 0 && !holding && !labelled:
		return nil
	case len(users) == 0:
	// Kubernetes lets no finalizer be added once a deletion has begun.
	case !holding && object.Terminating(), holding && labelled && slices.Equal(users, guarded.Users(object)):
		return nil
	default:
		listed, err := json.Marshal(users)
		if err != nil {
			return err
		}
		meta.Finalizers = append(meta.Finalizers, guarded.Finalizer)
		meta.Labels[guarded.Label], meta.Annotations[guarded.NeededBy] = new("true"), new(string(listed))
	}
	if _, err := client.MergePatch(ctx, object, patch); err != nil {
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
		marked = append(marked, slices.DeleteFunc(objects, func(object *kube.Object) bool { return !slices.Contains(object.Finalizers, guarded.Finalizer) })...)
	}
	return marked, nil
}

// Release takes the guard off an object, whoever needs it.
func Release(ctx context.Context, client *kube.Client, object *kube.Object) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := client.Get(ctx, object.Kind, object.Namespace, object.Name)
		if kube.Absent(err) {
			return nil
		} else if err != nil {
			return err
		}
		return mark(ctx, client, current, nil)
	})
}
