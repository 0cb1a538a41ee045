package openstack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// cleanup is the state of one attempt.
type cleanup struct {
	request    workers.Request
	kubernetes related.Kubernetes
	config     config
	procedure  procedure

	// What Kubernetes says.
	object   *object
	identity identity
	instance instance
	// cluster is the object's OpenStackCluster, which may be itself, or nil.
	cluster *object
	// clusterGoing is set for a machine whose whole Cluster is being deleted.
	clusterGoing bool
	// awaited are for others to delete first, and child is for us to.
	awaited []*object
	child   *object
	claims  *claims

	// What the cloud says.
	authURL string
	cloud   *session
	findings
	// knownServer is the ID of a server that the object has or once had.
	knownServer string
	// rightProject is set once the login is shown to be for the object's project.
	rightProject bool

	// remaining is what exists or may: at first, all that is recorded.
	remaining []*item
	notes     []string
	result    workers.Result
}

// findings are those of one survey.
type findings struct {
	// doomed exists and is the object's, in the order of deletion.
	doomed []*item
	// stranded exists, may be the object's, and is for a person to delete.
	stranded []*item
	// kept is what the provider made and would leave to the user.
	kept []*item
	// unseen is recorded, and unknown to the cloud under this login.
	unseen []*item
}

func newCleanup(req workers.Request) *cleanup {
	return &cleanup{request: req, kubernetes: req.Kubernetes}
}

func (c *cleanup) close() {
	if c.cloud != nil {
		c.cloud.close()
	}
}

// record notes an ID that the object holds, so that it outlives a strip.
func (c *cleanup) record(k *kind, id, name string) {
	if id != "" {
		c.remaining = append(c.remaining, &item{kind: k, ID: id, Name: name})
	}
}

// note adds to the message of a success.
func (c *cleanup) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}

func (c *cleanup) connect(ctx context.Context) error {
	if c.cloud != nil {
		return nil
	}
	credentials, err := c.credentials(ctx)
	if err != nil {
		return err
	}
	c.authURL = credentials.authURL
	c.cloud, err = logIn(ctx, credentials, c.config.timeout)
	return err
}

// survey fills doomed, and changes nothing.
func (c *cleanup) survey(ctx context.Context) error {
	c.findings = findings{}
	return backend.InOrder(ctx, c.connect, c.procedure.survey, c.requireRightProject)
}

// doom queues what still exists for deletion.
func (c *cleanup) doom(items ...*item) {
	for _, i := range items {
		if !i.gone() && !containsRef(c.doomed, i.ref()) {
			c.doomed = append(c.doomed, i)
		}
	}
}

// strand sets a resource aside. The rest is deleted, and then it stops the release.
func (c *cleanup) strand(i *item, why string) {
	i.obstacle = why
	c.stranded = append(c.stranded, i)
}

func (c *cleanup) refuseStranded(context.Context) error {
	if len(c.stranded) == 0 {
		return nil
	}
	return backend.Refuse("all else of %s is deleted, but not %s: %s", c.object, backend.Some(c.stranded), c.stranded[0].obstacle)
}

func containsRef(items []*item, ref string) bool {
	return slices.ContainsFunc(items, func(i *item) bool { return strings.EqualFold(i.ref(), ref) })
}

// deleteDoomed deletes in order, and makes the result pending at the first
// resource that lingers.
func (c *cleanup) deleteDoomed(ctx context.Context) (gone bool, err error) {
	for _, i := range c.doomed {
		// Nova lets an administrator's login override a lock.
		if i.Locked {
			return false, backend.Refuse("%s is locked; unlock it and replay", i)
		}
	}
	if err := c.tagPorts(ctx); err != nil {
		return false, err
	}
	for _, i := range c.doomed {
		lingering, err := c.delete(ctx, i)
		if err != nil {
			return false, err
		}
		if !lingering.gone() {
			c.result = backend.Wait(c.result, "%s to go; its state is %.40q", i, lingering.state())
			return false, nil
		}
		c.remaining = slices.DeleteFunc(slices.Clone(c.remaining), func(other *item) bool { return other.ref() == i.ref() })
	}
	return true, nil
}

// delete returns the resource as it is afterwards, or nil.
func (c *cleanup) delete(ctx context.Context, i *item) (*item, error) {
	if !i.busy() {
		accepted, err := c.cloud.requestDeletion(ctx, i)
		if err != nil {
			return nil, err
		}
		if deleted := c.resource(i); accepted && !slices.Contains(c.result.Deleted, deleted) {
			c.result.Deleted = append(c.result.Deleted, deleted)
		}
	}
	if !i.kind.slow {
		return nil, nil
	}
	return c.cloud.get(ctx, i.kind, i.ID)
}

func (c *cleanup) succeed(what string) {
	evidence := fmt.Sprintf("none of %s of %s is left in %s", what, c.object, c.cloud)
	c.result.Outcome, c.result.RetryAfter = workers.Cleaned, 0
	c.result.Message = strings.Join(append([]string{evidence}, c.notes...), "; ")
}

func (c *cleanup) resource(i *item) workers.Resource {
	return workers.Resource{Type: "openstack/" + i.kind.name, ID: i.ref(), Name: i.Name, Location: c.identity.location(c.authURL)}
}
