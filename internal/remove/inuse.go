package remove

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/catalog/inuse"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task"
)

// notInUse leaves a finalizer that is doing its job.
func (k *Checker) notInUse(ctx context.Context, c *Case) error {
	uses := k.Catalog.UsesOf(c.Object, c.Finalizer)
	if len(uses) == 0 || k.spelledOut(c) || c.cleaning && k.Drains(c, c.Rule.HandlerName()) {
		return nil
	}
	discovery, err := k.Client.Discover(ctx)
	if err != nil {
		return fmt.Errorf("look for its users: %w", err)
	}
	finder := inuse.Finder{Discovery: discovery, Find: k.Client.Find, List: k.listBodies}
	users, err := finder.Users(ctx, c.Object, uses)
	live := slices.DeleteFunc(slices.Clone(users), (*kube.Object).Terminating)
	switch {
	case len(live) > 0:
		return &task.Wait{Reason: task.InUse, Message: "it is still used by " + inuse.Names(live)}
	case len(users) > 0:
		return remains(users[0])
	case err != nil:
		return fmt.Errorf("look for its users: %w", err)
	}
	return nil
}

func (k *Checker) listBodies(ctx context.Context, served kube.Served, query kube.Query) ([]*kube.Object, error) {
	return kube.InAnyVersion(served, func(kind kube.Kind) ([]*kube.Object, error) { return k.Client.List(ctx, kind, query) })
}
