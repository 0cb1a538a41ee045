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
func (r *Remover) notInUse(ctx context.Context, c *Case) error {
	uses := r.Catalog.UsesOf(c.Object, c.Finalizer)
	if len(uses) == 0 || r.allowedInUse(c) {
		return nil
	}
	discovery, err := r.Client.Discover(ctx)
	if err != nil {
		return fmt.Errorf("look for its users: %w", err)
	}
	finder := inuse.Finder{Discovery: discovery, Find: r.Client.Find, List: r.listBodies}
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

// allowedInUse reports whether a person, or a rule that allows a protected
// finalizer, has spelled out this very one.
func (r *Remover) allowedInUse(c *Case) bool {
	if r.Consent != nil && slices.Contains(r.Consent.AllowProtected, c.Finalizer) {
		return true
	}
	return r.Catalog.Protected(c.Finalizer) && c.Rule != nil && c.RuleErr == nil && c.Rule.AllowProtected
}

func (r *Remover) listBodies(ctx context.Context, served kube.Served, query kube.Query) ([]*kube.Object, error) {
	return kube.InAnyVersion(served, func(kind kube.Kind) ([]*kube.Object, error) { return r.Client.List(ctx, kind, query) })
}
