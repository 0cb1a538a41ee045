// Package prune deletes the objects that a GitOps controller deployed. A handler finds them and proves that they are the
// owner's. This package refuses before anything is deleted, honours holds, and deletes stage by stage.
package prune

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// atOnce bounds the reads in flight.
const atOnce = 16

// Cleanup is what one attempt has found left to do for one owner. It is for one goroutine, and one of Plan, Run and Retry.
type Cleanup struct {
	Cluster    related.Kubernetes
	AllowKinds AllowKinds
	// Stages are deleted in order.
	Stages []Stage

	kept    []remark
	refused []remark
	// unverified is what may remain besides the stages' objects.
	unverified []workers.Resource
	deleted    []workers.Resource
}

// Stage is objects that are deleted in one pass, in order.
type Stage struct {
	// Objects include those that are terminating already.
	Objects []*Object
	// Foreground keeps each object until its dependents have gone.
	Foreground bool
	// Await keeps the next stage, or the release, waiting until they have gone.
	Await bool
}

// remark is something with the reason for its fate.
type remark struct{ what, why string }

func (r remark) String() string { return r.what + " (" + r.why + ")" }

// Keep notes an object that the controller would keep. It is in the message and never in Remaining, so no retry deletes it.
func (c *Cleanup) Keep(object *Object, why string) {
	c.kept = append(c.kept, remark{object.String(), why})
}

// Refuse notes something that the controller would delete and the handler may not. Then nothing at all is deleted.
func (c *Cleanup) Refuse(resource workers.Resource, why string) {
	c.refused = append(c.refused, remark{resource.Type + " " + cmp.Or(resource.Name, resource.ID), why})
	c.unverified = append(c.unverified, resource)
}

// Forbid is Refuse for an object that is in a stage.
func (c *Cleanup) Forbid(object *Object, why string) {
	c.refused = append(c.refused, remark{object.String(), why})
}

// Plan lists what Run would delete, with the error that would stop it.
func (c *Cleanup) Plan(ctx context.Context) ([]workers.Resource, error) {
	if err := c.check(ctx); err != nil {
		return nil, err
	}
	return c.Remaining(), nil
}

// Run deletes as far as it can without waiting. The result names what was deleted and what remains, with an error too.
func (c *Cleanup) Run(ctx context.Context) (workers.Result, error) {
	if err := c.check(ctx); err != nil {
		return c.result(), err
	}
	for len(c.Stages) > 0 {
		stage := &c.Stages[0]
		if err := c.delete(ctx, stage); err != nil {
			return c.result(), err
		}
		if len(stage.Objects) > 0 {
			return backend.Wait(c.result(), "%s to go", backend.Some(stage.Objects)), nil
		}
		c.Stages = c.Stages[1:]
	}
	result := c.result()
	result.Outcome, result.Message = workers.Cleaned, "nothing of it is left to delete"
	if len(c.kept) > 0 {
		result.Message += fmt.Sprintf("; kept %s on purpose: %s", safetext.Count(len(c.kept), "object"), backend.Some(c.kept))
	}
	return result, nil
}

// Retry is Run for an owner whose finalizer was stripped. It deletes only what was recorded then.
func (c *Cleanup) Retry(ctx context.Context, req workers.Request, orphans []workers.Resource) (workers.Result, error) {
	untouched := workers.Result{Remaining: orphans}
	if err := refuseSuccessor(ctx, req); err != nil {
		return untouched, err
	}
	recorded := map[workers.Resource]bool{}
	for _, orphan := range orphans {
		recorded[orphan] = true
	}
	var unrecorded []*Object
	for i := range c.Stages {
		c.Stages[i].Objects = slices.DeleteFunc(c.Stages[i].Objects, func(object *Object) bool {
			known := recorded[ResourceOf(object)] || recorded[Unread(keyOf(object), "")]
			if !known {
				unrecorded = append(unrecorded, object)
			}
			return !known
		})
	}
	result, err := c.Run(ctx)
	if result.Outcome == workers.Cleaned && len(unrecorded) > 0 {
		result.Message = "nothing that was recorded is left to delete; left what the record does not list: " + backend.Some(unrecorded)
	}
	return result, err
}

// refuseSuccessor is needed because no mark carries a UID: a new owner of the same name has the old one's marks.
func refuseSuccessor(ctx context.Context, req workers.Request) error {
	owner := req.Object
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	key := related.Key{Group: kind.Group, Kind: kind.Kind, Namespace: owner.Namespace, Name: owner.Name}
	live, err := backend.Find[struct{}](ctx, req.Kubernetes, key)
	if live != nil && string(live.UID) != owner.UID {
		return backend.Refuse("a new %s now claims these resources; dismiss the orphan record", live)
	}
	return err
}

// Remaining is what exists, or may. It is for a result where the handler itself has an error.
func (c *Cleanup) Remaining() (resources []workers.Resource) {
	for _, stage := range c.Stages {
		resources = append(resources, backend.Resources(stage.Objects, ResourceOf)...)
	}
	return append(resources, c.unverified...)
}

func (c *Cleanup) result() workers.Result {
	return workers.Result{Deleted: c.deleted, Remaining: c.Remaining()}
}

// check stands before the first deletion, so that a cleanup is not left half done.
func (c *Cleanup) check(ctx context.Context) error {
	refused := slices.Clone(c.refused)
	var undeleted []*Object
	for _, stage := range c.Stages {
		for _, object := range stage.Objects {
			if object.DeletionTimestamp != nil {
				continue
			}
			undeleted = append(undeleted, object)
			why, err := c.AllowKinds.objection(ctx, c.Cluster, object)
			if err != nil {
				return err
			}
			if why != "" {
				refused = append(refused, remark{object.String(), why})
			}
		}
	}
	if len(refused) > 0 {
		return refusal(refused)
	}
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(atOnce)
	for _, object := range undeleted {
		checks.Go(func() error { return c.Cluster.CheckHold(ctx, object.Raw) })
	}
	return checks.Wait()
}

// refusal gives each reason once, so that one change of the config can meet them all.
func refusal(refused []remark) error {
	const namesShown, reasonsShown = 3, 6
	var reasons []string
	names := map[string][]string{}
	for _, r := range refused {
		if names[r.why] == nil {
			reasons = append(reasons, r.why)
		}
		names[r.why] = append(names[r.why], r.what)
	}
	var parts []string
	for _, why := range reasons[:min(len(reasons), reasonsShown)] {
		parts = append(parts, safetext.Some(names[why], namesShown)+": "+why)
	}
	if more := len(reasons) - len(parts); more > 0 {
		parts = append(parts, "and for "+safetext.Count(more, "more reason"))
	}
	return backend.Refuse("the controller would delete what this handler may not, so it deletes nothing: %s", strings.Join(parts, "; "))
}

// delete leaves in the stage what is still to be deleted or awaited.
func (c *Cleanup) delete(ctx context.Context, stage *Stage) error {
	remove := c.Cluster.Delete
	if stage.Foreground {
		remove = c.Cluster.DeleteInForeground
	}
	for _, object := range stage.Objects {
		if object.DeletionTimestamp != nil {
			continue
		}
		if err := remove(ctx, object.Raw); err != nil {
			return fmt.Errorf("delete %s: %w", object, err)
		}
		c.deleted = append(c.deleted, ResourceOf(object))
	}
	var present []*Object
	if stage.Await {
		for _, object := range stage.Objects {
			live, err := backend.Find[struct{}](ctx, c.Cluster, keyOf(object))
			if err != nil {
				return err
			}
			if live != nil && live.UID == object.UID {
				present = append(present, live)
			}
		}
	}
	stage.Objects = present
	return nil
}
