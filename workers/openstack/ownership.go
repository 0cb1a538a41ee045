package openstack

import (
	"context"
	"net/url"
	"regexp"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

// proof looks for a sign, besides its name, that the provider made a resource
// for this object.
type proof func(context.Context, *item) (bool, error)

func described(description string) proof {
	return func(_ context.Context, i *item) (bool, error) { return i.Description == description, nil }
}

// identify finds the resource that the provider gave a name, or returns nil. It
// takes two signs: the name, and either the recorded ID or proof.
func (c *cleanup) identify(ctx context.Context, k *kind, recordedID, name string, prove proof) (*item, error) {
	if recordedID != "" {
		found, err := c.fetch(ctx, k, recordedID)
		if !found.gone() && found.Name != name {
			return nil, backend.Refuse("%s records %s, which is not named %q and so may be someone else's; if it was renamed, "+
				"rename it back and replay",
				c.object, found, name)
		}
		return found, err
	}

	found, err := c.search(ctx, k, name, func(*item) bool { return true })
	if found == nil {
		return nil, err
	}
	proven, err := prove(ctx, found)
	if err != nil {
		return nil, err
	}
	if !proven {
		return nil, backend.Refuse("%s is named %q, but nothing else ties it to %s; delete or rename it, then replay", found, name, c.object)
	}
	return found, nil
}

// fetch reads a recorded ID. It returns nil if the cloud does not know it.
func (c *cleanup) fetch(ctx context.Context, k *kind, id string) (*item, error) {
	found, err := c.cloud.get(ctx, k, id)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		if !containsRef(c.unseen, id) {
			c.unseen = append(c.unseen, &item{kind: k, ID: id})
		}
	case !c.inProject(found):
		// An administrator's login sees, and could delete, everything.
		return nil, backend.Refuse("%s records %s, which is not in %s, the project of its credentials", c.object, found, c.cloud)
	default:
		c.rightProject = true
	}
	return found, nil
}

// search returns the project's one resource of exactly that name that passes
// keep and that was not made for another object, or nil.
func (c *cleanup) search(ctx context.Context, k *kind, name string, keep func(*item) bool) (*item, error) {
	named, err := c.cloud.list(ctx, k, nameFilter(k, name), func(i *item) bool {
		return i.Name == name && c.inProject(i) && !i.gone() && keep(i)
	})
	if err != nil {
		return nil, err
	}
	candidates, err := c.withoutOthers(ctx, named)
	switch {
	case err != nil || len(candidates) == 0:
		return nil, err
	case len(candidates) > 1:
		return nil, backend.Refuse("%d %ss are named %q (%s), and %s does not record which is its own; "+
			"delete that one or rename the others, then replay",
			len(candidates), k, name, backend.Some(candidates), c.object)
	}
	return candidates[0], nil
}

func nameFilter(k *kind, name string) url.Values {
	if k == servers {
		name = "^" + regexp.QuoteMeta(name) + "$"
	}
	return url.Values{"name": {name}}
}

// inProject allows for Cinder, which may hide a volume's project but lists
// only the login's own.
func (c *cleanup) inProject(i *item) bool {
	return i.project() == c.cloud.project || (i.kind == volumes && i.project() == "")
}
