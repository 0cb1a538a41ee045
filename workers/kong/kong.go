// Package kong deletes an object's entries from Kong's Admin API.
package kong

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// finalizer is the only one that is known to stand for entries in Kong.
const finalizer = "kolihub.io/kong"

var errNoURL = fmt.Errorf("%w, since no object records where Kong's Admin API is: "+
	"set it in the rule's handler.config, or give resolve or orphans retry --handler-config url=URL",
	capability.MissingConfigError{Keys: []string{"url"}})

// Backend declares the handler to lastrites and to its chart.
var Backend = capability.Backend{
	Name: "kong",
	New:  func(capability.Options) workers.Handler { return New() },
	Permissions: []capability.Permission{
		{Verbs: "get list patch", Groups: "platform.koli.io", Resources: "domains"},
		{Verbs: "get patch", Groups: "core", Resources: "services"},
	},
}

// New returns the handler. It is also a [capability.ConfigChecker], a
// [capability.Planner] and a [capability.Retrier].
func New() workers.Handler { return handler{} }

type handler struct {
	backend.Configured[config, *config]
}

type config struct {
	backend.Endpoint
	// ClusterDNS is the ingress controller's --cluster-dns. Empty means any that begins with svc.
	ClusterDNS string `json:"clusterDNS"`
}

func (c *config) Complete() error {
	if c.URL == "" {
		return errNoURL
	}
	if c.ClusterDNS != "" && len(validation.IsDNS1123Subdomain(c.ClusterDNS)) > 0 {
		return fmt.Errorf(`field "clusterDNS" must be a DNS name such as svc.cluster.local, not %q`, c.ClusterDNS)
	}
	return c.Endpoint.Complete()
}

func (handler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	c, err := survey(ctx, req)
	if err != nil {
		return workers.Result{Remaining: c.unlisted()}, err
	}
	if c.heir != "" {
		return backend.Cleaned("left Kong alone: %s claims the same entries", c.heir), nil
	}
	return c.delete(ctx)
}

func (handler) Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error) {
	c, err := survey(ctx, req)
	if err != nil || c.heir != "" {
		return nil, err
	}
	return c.resources(c.entries), nil
}

func (handler) Retry(ctx context.Context, req workers.Request, orphans []workers.Resource) (workers.Result, error) {
	untouched := workers.Result{Remaining: orphans}
	c, err := survey(ctx, req)
	if err != nil {
		return untouched, err
	}
	if c.heir != "" {
		return untouched, backend.Refuse("%s now claims these entries; dismiss the orphan record", c.heir)
	}
	// An empty record is no proof that Kong has nothing.
	if len(orphans) == 0 {
		orphans = []workers.Resource{c.anyEntries()}
	}
	for _, orphan := range orphans {
		if err := c.checkRecorded(ctx, orphan, orphans); err != nil {
			return untouched, err
		}
	}
	c.entries = slices.DeleteFunc(c.entries, func(e entry) bool { return !slices.ContainsFunc(orphans, e.is) })
	return c.delete(ctx)
}

// cleanup is one attempt's view of Kong.
type cleanup struct {
	owner owner
	admin *admin
	// entries are the owner's, in the order that Kong lets them be deleted.
	entries []entry
	// heir is another object that the entries serve, if there is one.
	heir string
}

// survey finds the object's entries. Its cleanup is usable with an error too.
func survey(ctx context.Context, req workers.Request) (*cleanup, error) {
	c := &cleanup{}
	if req.Finalizer != finalizer {
		return c, backend.RefuseUnknown("kong", req)
	}
	if err := c.owner.identify(req); err != nil {
		return c, err
	}
	settings, err := backend.Config[config](req)
	if err != nil {
		return c, err
	}
	c.owner.clusterDNS = settings.ClusterDNS
	c.heir, err = c.owner.heir(ctx, req.Kubernetes)
	if err != nil || c.heir != "" {
		return c, err
	}
	client, err := settings.Connect(ctx, req.Kubernetes, backend.TokenHeader{Name: "Kong-Admin-Token"})
	if err != nil {
		return c, err
	}
	c.admin = &admin{client}
	if err := c.admin.requireDatabase(ctx); err != nil {
		return c, err
	}
	return c, c.find(ctx)
}

// find reads every page before anything is deleted.
func (c *cleanup) find(ctx context.Context) error {
	err := c.collect(ctx, apis, "")
	if err == nil && c.owner.kind() != domainKind && c.owner.kind() != serviceKind {
		return backend.Refuse("Kong at %s has no tags, so nothing tells which entries belong to %s; delete them yourself, then strip",
			c.admin, c.owner.ObjectReference)
	}
	if !errors.Is(err, errNoCollection) {
		return err
	}
	// Kong 1.0 removed /apis, so its absence says nothing of the entries.
	for _, kind := range []collection{routes, services, upstreams} {
		tag := c.owner.tag()
		if kind == routes && c.owner.host != "" {
			// An API that was carried over as a route has its name and no tag.
			tag = ""
		}
		if err := c.collect(ctx, kind, tag); err != nil {
			return err
		}
	}
	return nil
}

func (c *cleanup) collect(ctx context.Context, kind collection, tag string) error {
	listed, err := c.admin.list(ctx, kind, tag)
	// Kong ignores a filter that it does not know, so each entry is checked here.
	c.entries = append(c.entries, slices.DeleteFunc(listed, func(e entry) bool { return !c.owner.owns(e) })...)
	return err
}

func (c *cleanup) delete(ctx context.Context) (workers.Result, error) {
	for done, e := range c.entries {
		if err := c.deleteOne(ctx, e); err != nil {
			return workers.Result{Deleted: c.resources(c.entries[:done]), Remaining: c.resources(c.entries[done:])}, err
		}
	}
	result := backend.Cleaned("Kong at %s listed %d of this object's entries, and now has none of them", c.admin, len(c.entries))
	result.Deleted = c.resources(c.entries)
	return result, nil
}

func (c *cleanup) deleteOne(ctx context.Context, e entry) error {
	if e.kind == upstreams {
		if err := c.checkUnused(ctx, e); err != nil {
			return err
		}
	}
	if err := c.admin.delete(ctx, e); err != nil {
		return err
	}
	// Kong answers 204 whether or not it deleted anything.
	exists, err := c.admin.exists(ctx, e.kind, e.ID)
	if exists {
		return fmt.Errorf("%s is still in Kong at %s after it was deleted", e, c.admin)
	}
	return err
}

// checkUnused does for an upstream what Kong itself does for a service.
func (c *cleanup) checkUnused(ctx context.Context, upstream entry) error {
	all, err := c.admin.list(ctx, services, "")
	if i := slices.IndexFunc(all, func(service entry) bool { return service.Host == upstream.Name }); i >= 0 {
		return fmt.Errorf("%s still serves %s, which is not this object's; delete or repoint that service", upstream, all[i])
	}
	return err
}

// checkRecorded passes an orphan that is still the object's, or is gone.
func (c *cleanup) checkRecorded(ctx context.Context, orphan workers.Resource, record []workers.Resource) error {
	kind, hasID := collectionOf(orphan.Type)
	switch {
	case orphan.Location != "" && orphan.Location != c.admin.String():
		return backend.Refuse("%s was recorded at %s, but the rule's url is %s", orphan, orphan.Location, c.admin)
	case !hasID:
		unrecorded := slices.DeleteFunc(slices.Clone(c.entries), func(e entry) bool { return slices.ContainsFunc(record, e.is) })
		if len(unrecorded) == 0 {
			return nil
		}
		return backend.Refuse("Kong was not listed before the strip, so no ID was recorded for %s; delete them in Kong, then retry",
			backend.Some(unrecorded))
	case slices.ContainsFunc(c.entries, func(e entry) bool { return e.is(orphan) }):
		return nil
	}
	exists, err := c.admin.exists(ctx, kind, orphan.ID)
	if exists {
		return backend.Refuse("%s is no longer marked as belonging to %s; dismiss the orphan record", orphan, c.owner.ObjectReference)
	}
	return err
}

func (c *cleanup) resources(entries []entry) []workers.Resource {
	return backend.Resources(entries, func(e entry) workers.Resource {
		return workers.Resource{Type: e.kind.resourceType(), ID: e.ID, Name: e.Name, Location: c.admin.String()}
	})
}

// unlisted is what may remain when the survey did not finish.
func (c *cleanup) unlisted() []workers.Resource {
	if c.owner.UID == "" {
		// The finalizer is not Kong's, so nothing is known of what it guards.
		return nil
	}
	return append(c.resources(c.entries), c.anyEntries())
}

// anyEntries stands for the entries that have no recorded ID.
func (c *cleanup) anyEntries() workers.Resource {
	unknown := workers.Resource{Type: "kong/entries", ID: c.owner.marks()}
	if c.admin != nil {
		unknown.Location = c.admin.String()
	}
	return unknown
}
