package flux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

// atOnce bounds the requests in flight.
const atOnce = 16

const suspended = "it is suspended, so what it deployed is kept on purpose"

// commonSpec is what a Kustomization and a HelmRelease both have.
type commonSpec struct {
	Suspend            bool             `json:"suspend"`
	ServiceAccountName string           `json:"serviceAccountName"`
	KubeConfig         *struct{}        `json:"kubeConfig"`
	Timeout            *metav1.Duration `json:"timeout"`
}

// cleanup is what one attempt has found left to do for one Kustomization or HelmRelease.
type cleanup struct {
	prune.Cleanup
	config config
	owner  events.ObjectReference
	spec   commonSpec
	// marks are the labels that the controller gives the owner's objects.
	marks labels.Set
	// stripped is set when the owner is only a snapshot.
	stripped bool

	// suspected is what may remain if the survey does not finish.
	suspected []workers.Resource
	// release names a HelmRelease's release as a whole.
	release workers.Resource
	// history is the revisions whose status changes, where Helm keeps them.
	history []statusChange
	// evidence replaces the usual message where Flux would delete nothing.
	evidence string
	notes    []string
}

// survey changes nothing.
func (c *cleanup) survey(ctx context.Context, req workers.Request) (err error) {
	kind := schema.FromAPIVersionAndKind(req.Object.APIVersion, req.Object.Kind)
	c.config, err = backend.Config[config](req)
	if err != nil {
		return err
	}
	c.Cluster, c.AllowKinds, c.owner = req.Kubernetes, c.config.AllowKinds, req.Object
	c.marks = labels.Set{kind.Group + "/name": c.owner.Name, kind.Group + "/namespace": c.owner.Namespace}

	// The controllers of v1beta1 and v2beta1 went by other fields.
	known := req.Finalizer == finalizer && !strings.HasSuffix(kind.Version, "beta1")
	switch {
	case known && kind.GroupKind() == kustomizationKind:
		return c.surveyKustomization(ctx, req.Body)
	case known && kind.GroupKind() == helmReleaseKind:
		return c.surveyHelmRelease(ctx, req.Body)
	}
	return backend.RefuseUnknown("flux", req)
}

// conclude ends a cleanup whose deletions are done.
func (c *cleanup) conclude(ctx context.Context, result workers.Result, err error) (workers.Result, error) {
	if err != nil || result.Outcome != workers.Cleaned {
		return result, err
	}
	for _, change := range c.history {
		if err := change.setStatus(ctx, c.Cluster, change.status); err != nil {
			return workers.Result{Deleted: result.Deleted, Remaining: []workers.Resource{c.release}}, err
		}
	}
	result.Message = strings.Join(append([]string{cmp.Or(c.evidence, result.Message)}, c.notes...), "; ")
	return result, nil
}

func (c *cleanup) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *cleanup) marked(objectLabels map[string]string) bool {
	return c.marks.AsSelector().Matches(labels.Set(objectLabels))
}

// location is where the owner's objects are, and is empty for this cluster.
func (c *cleanup) location() string {
	if c.spec.KubeConfig == nil {
		return ""
	}
	return "the remote cluster of " + c.owner.String()
}

func (c *cleanup) suspect(keys ...related.Key) {
	for _, key := range keys {
		c.suspected = append(c.suspected, prune.Unread(key, c.location()))
	}
}

// refuseRemote is because a 404 here proves nothing about there, and a kubeconfig can run programs.
func (c *cleanup) refuseRemote() error {
	if c.spec.KubeConfig == nil {
		return nil
	}
	return backend.Refuse("%s deploys to another cluster (spec.kubeConfig); delete its objects there, then strip the finalizer", c.owner)
}

// read returns the objects that exist, each once, in the order of their keys.
func (c *cleanup) read(ctx context.Context, keys []related.Key) ([]*prune.Object, error) {
	// To prove a kind undefined takes a whole discovery.
	var undefined sync.Map
	found, err := each(ctx, keys, func(ctx context.Context, key related.Key) (*prune.Object, error) {
		kind := schema.GroupKind{Group: key.Group, Kind: key.Kind}
		if _, known := undefined.Load(kind); known {
			return nil, nil
		}
		object, err := backend.Get[struct{}](ctx, c.Cluster, key)
		switch {
		case errors.Is(err, related.ErrNoSuchKind):
			undefined.Store(kind, true)
		case !errors.Is(err, related.ErrNotFound):
			return object, err
		}
		return nil, nil
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(found, func(object *prune.Object) bool {
		if object == nil || seen[object.APIVersion+object.String()] {
			return true
		}
		seen[object.APIVersion+object.String()] = true
		return false
	}), err
}

// search finds the objects of any kind that have the owner's labels and were not made by another object, which copied them.
// With an error there may be more.
func (c *cleanup) search(ctx context.Context) ([]*prune.Object, error) {
	// A name that no label can hold is on no object.
	selector, invalid := labels.ValidatedSelectorFromSet(c.marks)
	if invalid != nil {
		return nil, nil //nolint:nilerr // That is the answer.
	}
	bodies, incomplete := c.Cluster.Search(ctx, selector.String())
	var found []*prune.Object
	for _, body := range bodies {
		object, err := backend.Decode[struct{}](body)
		if err != nil {
			return nil, err
		}
		if metav1.GetControllerOf(object) == nil && object.Kind != "Endpoints" && object.DeletionTimestamp == nil {
			found = append(found, object)
		}
	}
	if partial, ok := errors.AsType[*related.IncompleteError](incomplete); ok && !slices.ContainsFunc(partial.Gaps, storesObjects) {
		return found, nil
	}
	return found, incomplete
}

// storesObjects is false for the metrics APIs, which are often down.
func storesObjects(gap related.Gap) bool { return !strings.HasSuffix("."+gap.Group, ".metrics.k8s.io") }

// withinPatience drops the terminating objects that the controller would no longer wait for, and those that wait for the owner.
func (c *cleanup) withinPatience(objects []*prune.Object, patience time.Duration) []*prune.Object {
	var overdue []*prune.Object
	objects = slices.DeleteFunc(objects, func(object *prune.Object) bool {
		if object.DeletionTimestamp == nil {
			return false
		}
		if string(object.UID) == c.owner.UID || (object.Kind == "Namespace" && object.Name == c.owner.Namespace) {
			return true
		}
		late := time.Since(object.DeletionTimestamp.Time) > patience
		if late {
			overdue = append(overdue, object)
		}
		return late
	})
	if len(overdue) > 0 {
		c.note("still terminating after the time-out of %s, at which Flux lets go too: %s", patience, backend.Some(overdue))
	}
	return objects
}

// inOrder sorts objects by kind. The kinds that order lacks stand in place of its "*".
func inOrder(objects []*prune.Object, order []string) {
	rank := func(object *prune.Object) int {
		if i := slices.Index(order, object.Kind); i >= 0 {
			return i
		}
		return slices.Index(order, "*")
	}
	slices.SortStableFunc(objects, func(a, b *prune.Object) int { return cmp.Compare(rank(a), rank(b)) })
}

// each asks about all items, a few at a time, and gives the answers in their order.
func each[T, R any](ctx context.Context, items []T, ask func(context.Context, T) (R, error)) ([]R, error) {
	answers := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() (err error) {
			answers[i], err = ask(ctx, item)
			return err
		})
	}
	return answers, group.Wait()
}
