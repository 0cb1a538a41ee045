package diagnose

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
)

// Stage is how far an imagined deletion has got with one object.
type Stage int

// The stages, in order.
const (
	Untouched Stage = iota
	// Requested has a delete request that admission has yet to pass.
	Requested
	Terminating
	Gone
)

// Fate is what has become of an object in an imagined deletion.
type Fate struct {
	Stage Stage
	// Released are the finalizers that have been removed.
	Released []string
}

// Fates has every object that a deletion reaches, the untouched ones too.
type Fates map[types.UID]Fate

// usualGrace stands for a Pod's grace period, of which only matters that it is not over.
const usualGrace = 30 * time.Second

// future is a [View] of the cluster as it would be. Its methods of its own take a nil receiver for the present.
type future struct {
	View
	present *walk
	fates   Fates
}

// reached reports whether an object has got at least as far as a stage.
func (f *future) reached(uid types.UID, stage Stage) bool {
	return f != nil && f.fates[uid].Stage >= stage
}

// show is an object as it would be, or nil if it has gone.
func (f *future) show(object *kube.Object) *kube.Object {
	fate := f.fates[object.UID]
	if fate.Stage == Gone {
		return nil
	}
	if fate.Stage != Terminating {
		return object
	}
	shown := *object
	shown.Finalizers = slices.Clone(object.Finalizers)
	if !object.Terminating() {
		markDeleted(&shown, f.present.Now())
	}
	shown.Finalizers = slices.DeleteFunc(shown.Finalizers, func(name string) bool { return slices.Contains(fate.Released, name) })
	var fields map[string]json.RawMessage
	if object.Body != nil && object.Decode(&fields) == nil {
		// Both were decoded from JSON.
		fields["metadata"], _ = json.Marshal(shown.ObjectMeta)
		shown.Body, _ = json.Marshal(fields)
	}
	return &shown
}

// markDeleted does what the API server does to an object that cannot go at once.
func markDeleted(object *kube.Object, now time.Time) {
	object.DeletionTimestamp = &metav1.Time{Time: now}
	object.Generation++
	switch {
	case object.Kind.Is(kube.CRDs):
		object.Finalizers = appendNew(object.Finalizers, crdFinalizer)
	case object.Kind.GroupKind() == pods:
		object.DeletionTimestamp.Time = now.Add(usualGrace)
		object.DeletionGracePeriodSeconds = new(int64(usualGrace.Seconds()))
	}
}

func (f *future) Get(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	object, err := f.View.Get(ctx, kind, namespace, name)
	if err != nil {
		return nil, err
	}
	if shown := f.show(object); shown != nil {
		return shown, nil
	}
	return nil, fmt.Errorf("%s %q %w", kind, name, kube.ErrNotFound)
}

func (f *future) ListMetadata(ctx context.Context, kind kube.Kind, query kube.Query) (left []*kube.Object, err error) {
	objects, err := f.View.ListMetadata(ctx, kind, query)
	for _, object := range objects {
		if shown := f.show(object); shown != nil {
			left = append(left, shown)
		}
	}
	return left, err
}

func (f *future) Each(ctx context.Context, kind kube.Kind, query kube.Query, visit func(*kube.Object)) error {
	return f.View.Each(ctx, kind, query, func(object *kube.Object) {
		if shown := f.show(object); shown != nil {
			visit(shown)
		}
	})
}

// DryRun sends the object as it is, since the API server refuses a made-up deletion time.
func (f *future) DryRun(ctx context.Context, write kube.Write) (err error) {
	if write.Subresource != "" {
		write.Object, err = f.View.Get(ctx, write.Object.Kind, write.Object.Namespace, write.Object.Name)
	}
	if err != nil {
		return err
	}
	return f.View.DryRun(ctx, write)
}

// AllowedTo goes by RBAC's own objects, since the API server knows only the present.
func (f *future) AllowedTo(ctx context.Context, account kube.Account, access kube.Access) (bool, error) {
	if object, err := f.present.find(serviceAccounts, account.Namespace, account.Name); err == nil && f.reached(object.UID, Gone) {
		return false, nil
	}
	grants, complete := f.present.grantsOf(account, access)
	lasts := func(g grant) bool { return !f.reached(g.binding.UID, Gone) && !f.reached(g.role.UID, Gone) }
	if slices.ContainsFunc(grants, lasts) {
		return true, nil
	}
	if complete && len(grants) > 0 {
		return false, nil
	}
	// Another authorizer may allow it.
	allowed, err := f.View.AllowedTo(ctx, account, access)
	if complete {
		return allowed && err == nil, nil
	}
	return allowed, err
}
