package remove

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	// inventoryLife is how long an inventory stands in for a watcher.
	inventoryLife = 5 * time.Second
	// fewDependents are left for the check to read one by one.
	fewDependents = 32
)

// Listing is the [Scope] of a command, which lists the cluster and does not
// watch it. Its answers are as of a moment ago. It is safe for concurrent use.
type Listing struct {
	client      *kube.Client
	inventories *batch.Batcher[string, struct{}, *kube.Inventory]
	recent      *cache.Expiring
	wide        atomic.Bool
}

// NewListing returns a Listing.
func NewListing(client *kube.Client) *Listing {
	l := &Listing{client: client, recent: cache.NewExpiring()}
	l.inventories = batch.Reads(func(ctx context.Context, namespace string) (*kube.Inventory, error) {
		// The batch before this one may have taken it.
		if inventory := l.remembered(namespace); inventory != nil {
			return inventory, nil
		}
		inventory, err := client.Inventory(ctx, namespace)
		if err == nil {
			l.recent.Set(namespace, inventory, inventoryLife)
		}
		return inventory, err
	})
	return l
}

// Widen has one list of each kind answer for every namespace.
func (l *Listing) Widen() { l.wide.Store(true) }

func (l *Listing) remembered(namespace string) *kube.Inventory {
	inventory, known := l.recent.Get(namespace)
	if !known {
		return nil
	}
	return inventory.(*kube.Inventory)
}

func (l *Listing) inventoryOf(ctx context.Context, namespace string) (*kube.Inventory, error) {
	if inventory := l.remembered(namespace); inventory != nil {
		return inventory, nil
	}
	return l.inventories.Do(ctx, namespace)
}

// covering is an inventory that has a namespace's objects, and perhaps those of others.
func (l *Listing) covering(ctx context.Context, namespace string) (*kube.Inventory, error) {
	if !l.wide.Load() {
		return l.inventoryOf(ctx, namespace)
	}
	whole, err := l.inventoryOf(ctx, "")
	// Rights that end at a namespace's edge would hide what can be seen inside it.
	if err == nil && slices.ContainsFunc(whole.Gaps, func(gap kube.Gap) bool { return apierrors.IsForbidden(gap.Err) }) {
		l.wide.Store(false)
		return l.inventoryOf(ctx, namespace)
	}
	return whole, err
}

// Dependents is every object that names an owner, and the kinds in which there may be more.
func (l *Listing) Dependents(ctx context.Context, owner *kube.Object) ([]*kube.Object, []kube.Gap, error) {
	inventory, err := l.covering(ctx, owner.Namespace)
	if err != nil {
		return nil, nil, err
	}
	dependents := inventory.OwnedBy(owner.UID)
	gaps := slices.Clone(inventory.Gaps)
	if owner.Namespace != "" {
		dependents = slices.DeleteFunc(dependents, func(d *kube.Object) bool { return d.Namespace != owner.Namespace })
		gaps = slices.DeleteFunc(gaps, func(gap kube.Gap) bool { return !gap.Undiscovered() && !gap.Kind.Namespaced })
	}
	return dependents, gaps, nil
}

// Terminating implements [Scope].
func (l *Listing) Terminating(ctx context.Context, owner *kube.Object) ([]*kube.Object, []kube.Gap, error) {
	dependents, gaps, err := l.Dependents(ctx, owner)
	dependents = slices.DeleteFunc(dependents, func(d *kube.Object) bool { return !d.Terminating() })
	if len(dependents) <= fewDependents {
		return dependents, gaps, err
	}
	// A crowd that has just been released is still in the inventory.
	var remaining []*kube.Object
	for i, reading := range l.client.RereadMetadata(ctx, dependents) {
		if !kube.Absent(reading.Err) {
			remaining = append(remaining, dependents[i])
		}
	}
	return remaining, gaps, nil
}

// DeletedBy implements [Scope].
func (*Listing) DeletedBy(*kube.Object) time.Time { return time.Now() }

// Excludes implements [Scope].
func (*Listing) Excludes(task.Target) string { return "" }

// Selection narrows a [Listing] to the tasks that a person has confirmed.
type Selection struct {
	*Listing
	confirmed sync.Map
}

// Confirm adds a task by its ID.
func (s *Selection) Confirm(id string) { s.confirmed.Store(id, true) }

// Excludes implements [Scope].
func (s *Selection) Excludes(target task.Target) string {
	if _, confirmed := s.confirmed.Load(target.ID()); confirmed {
		return ""
	}
	return "it is not in the plan that was confirmed"
}
