package remove

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/kube"
)

// inventoryLife is how long an inventory stands in for a watcher.
const inventoryLife = 5 * time.Second

// inventories lists namespaces for concurrent checks.
type inventories struct {
	fresh *batch.Batcher[string, struct{}, *kube.Inventory]

	mu    sync.Mutex
	taken map[string]datedInventory
}

type datedInventory struct {
	*kube.Inventory
	expires time.Time
}

func newInventories(client *kube.Client) *inventories {
	return &inventories{
		taken: map[string]datedInventory{},
		fresh: batch.New(func(namespace string, _ []struct{}) (*kube.Inventory, error) {
			return client.Inventory(context.Background(), namespace)
		}),
	}
}

// recent is a namespace's inventory as of a moment ago.
func (s *inventories) recent(ctx context.Context, namespace string) (*kube.Inventory, error) {
	s.mu.Lock()
	last := s.taken[namespace]
	s.mu.Unlock()
	if time.Now().Before(last.expires) {
		return last.Inventory, nil
	}
	inventory, err := s.fresh.Do(ctx, namespace)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken[namespace] = datedInventory{inventory, time.Now().Add(inventoryLife)}
	return inventory, nil
}

// OwnedBy implements [Terminating] for a process that has no watcher.
func (s *inventories) OwnedBy(ctx context.Context, owner *kube.Object) ([]*kube.Object, []kube.Gap, error) {
	inventory, err := s.recent(ctx, owner.Namespace)
	if err != nil {
		return nil, nil, err
	}
	dependents := slices.DeleteFunc(inventory.OwnedBy(owner.UID), func(dependent *kube.Object) bool { return !dependent.Terminating() })
	return dependents, inventory.Gaps, nil
}

// Dependents is every object that names owner, as of a moment ago. It passes
// over what cannot be listed; see [Remover.Unlisted].
func (r *Remover) Dependents(ctx context.Context, owner *kube.Object) ([]*kube.Object, error) {
	inventory, err := r.inventories.recent(ctx, owner.Namespace)
	if err != nil {
		return nil, err
	}
	return inventory.OwnedBy(owner.UID), nil
}

// Unlisted says why some dependents in a namespace may be unknown, or is nil.
func (r *Remover) Unlisted(ctx context.Context, namespace string) error {
	inventory, err := r.inventories.recent(ctx, namespace)
	if err != nil {
		return err
	}
	return inventory.Incomplete()
}
