package openstack

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// retryPatience is how long one call waits for slow deletions. With no object
// to note the project on, a later call may be unable to trust a 404.
const retryPatience = time.Minute

// Retry puts the snapshot through the same survey as a live object, because
// an orphan record holds IDs that were never checked against the cloud.
func (handler) Retry(ctx context.Context, req workers.Request, orphans []workers.Resource) (workers.Result, error) {
	if len(orphans) == 0 {
		return workers.Result{}, backend.Refuse("no ID was recorded for %s, so there is nothing to retry; look in the cloud yourself, "+
			"then dismiss the record", req.Object)
	}
	c := newCleanup(req)
	defer c.close()
	c.result.Remaining = orphans
	err := c.retry(ctx, orphans)
	return c.result, err
}

func (c *cleanup) retry(ctx context.Context, orphans []workers.Resource) error {
	if err := c.begin(ctx); err != nil {
		return err
	}
	// The OpenStackCluster that lent its identity may be gone, or replaced.
	if recorded := identityAt(orphans[0].Location); c.object.Kind == machineKind && recorded.Name != "" {
		c.identity = recorded
	}
	for _, orphan := range orphans {
		if orphan.Type == "openstack/"+servers.name {
			c.knownServer = orphan.ID
		}
	}

	for patience := time.After(retryPatience); ; {
		c.claims, c.result.Message = nil, ""
		if err := c.surveyOrphans(ctx, orphans); err != nil {
			return err
		}
		c.remaining = slices.Concat(c.doomed, c.stranded)
		gone, err := c.deleteDoomed(ctx)
		c.result.Remaining = slices.DeleteFunc(slices.Clone(orphans), func(o workers.Resource) bool { return !containsRef(c.remaining, o.ID) })
		switch {
		case err != nil:
			return err
		case gone && len(c.stranded) > 0:
			return c.refuseStranded(ctx)
		case gone:
			c.succeed("the orphans")
			return nil
		}
		select {
		case <-time.After(c.result.RetryAfter):
		case <-patience:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// surveyOrphans leaves in doomed only the orphans and what is attached to them.
func (c *cleanup) surveyOrphans(ctx context.Context, orphans []workers.Resource) error {
	if err := c.survey(ctx); err != nil {
		return err
	}
	recorded := func(ref string) bool {
		return slices.ContainsFunc(orphans, func(orphan workers.Resource) bool { return ref != "" && strings.EqualFold(orphan.ID, ref) })
	}
	spare := func(i *item) bool {
		if recorded(i.ref()) || recorded(i.attachedTo) {
			return false
		}
		c.note("left %s, which is not on the record", i)
		return true
	}
	c.doomed = slices.DeleteFunc(c.doomed, spare)
	c.stranded = slices.DeleteFunc(c.stranded, spare)
	if err := backend.InOrder(ctx, c.refuseClaimed, c.refuseLiveRelatives); err != nil {
		return err
	}

	surveyed := slices.Concat(c.doomed, c.stranded, c.kept)
	for _, orphan := range orphans {
		if containsRef(surveyed, orphan.ID) {
			continue
		}
		found, err := c.lookUp(ctx, orphan)
		if err != nil {
			return err
		}
		if !found.gone() {
			return backend.Refuse("%s still exists, and no longer looks like a resource of %s; delete it yourself if it is, "+
				"then dismiss the record", found, c.object)
		}
	}
	return c.requireRightProject(ctx)
}

// refuseLiveRelatives covers the objects of the same name. A cleanup takes
// their claims for its own, and the provider adopts by name for one with none.
func (c *cleanup) refuseLiveRelatives(context.Context) error {
	for _, i := range c.doomed {
		for _, relative := range c.claims.relatives {
			switch claimed := mentions(relative); {
			case relative.DeletionTimestamp != nil:
			case slices.Contains(claimed, i.ref()):
				return claimedBy(relative, i)
			case len(claimed) == 0:
				return backend.Refuse("%s records nothing yet and may be about to adopt %s, so nothing was deleted; retry once it has a status",
					relative, i)
			}
		}
	}
	return nil
}

// lookUp returns an orphan that the survey did not find, or nil if it is gone.
func (c *cleanup) lookUp(ctx context.Context, orphan workers.Resource) (*item, error) {
	name := strings.TrimPrefix(orphan.Type, "openstack/")
	switch name {
	case floatingIPs.name:
		// Under another description, the address has been allocated anew.
		found, err := c.cloud.list(ctx, floatingIPs, url.Values{"floating_ip_address": {orphan.ID}}, func(ip *item) bool {
			return ip.Address == orphan.ID && ip.Description == createdBy(resourceName(c.object))
		})
		if len(found) == 0 {
			return nil, err
		}
		return found[0], err
	case membersOf("").name:
		if !c.behindLoadBalancer() {
			c.note("did not look for load balancer member %s: it goes with its OpenStackCluster, which is gone", orphan.ID)
		}
		return nil, nil
	}
	for _, k := range []*kind{servers, volumes, ports, trunks, routers, routerInterfaces, networks, securityGroups, loadBalancers} {
		if k.name == name {
			return c.fetch(ctx, k, orphan.ID)
		}
	}
	return nil, backend.Refuse("the openstack handler cannot delete a resource of type %q", orphan.Type)
}
