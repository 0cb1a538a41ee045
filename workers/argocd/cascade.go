package argocd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/wildcard"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

const readsAtOnce = 16

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// cascade is what is left to do for one Application.
type cascade struct {
	prune.Cleanup
	config config
	app    *application
	// nominees are the Application's status.resources. They prove nothing, and can only stop a deletion.
	nominees map[related.Key]nominee
	// elsewhere names the destination, unless that is known to be this cluster.
	elsewhere string

	settings settings
	local    registration
	project  project
	tracking tracking
}

// survey changes nothing. With an error too, the cascade can say what is suspected.
func (h handler) survey(ctx context.Context, req workers.Request) (*cascade, error) {
	c := &cascade{Cleanup: prune.Cleanup{Cluster: req.Kubernetes}, nominees: map[related.Key]nominee{}}
	if err := c.readRequest(req); err != nil {
		return c, err
	}
	if err := c.readLimits(ctx); err != nil {
		return c, err
	}
	found, err := h.listings.Do(ctx, req.Cluster, req.Kubernetes)
	if err != nil {
		return c, err
	}
	members, err := c.members(ctx, found.objects)
	if err != nil {
		return c, err
	}
	c.Stages = c.stagesOf(members)
	if err := c.checkGaps(found.gaps); err != nil {
		return c, err
	}
	c.checkApproval(members)
	return c, c.checkAccount(ctx, members)
}

func (c *cascade) readRequest(req workers.Request) (err error) {
	if err := checkTask(req); err != nil {
		return err
	}
	c.app, err = backend.Decode[applicationFields](req.Body)
	if err != nil {
		return err
	}
	for _, n := range c.app.Fields.Status.Resources {
		c.nominees[n.key()] = n
	}
	if to := c.app.Fields.Spec.Destination; serverOf(to, nil) != localServer {
		c.elsewhere = "the cluster " + cmp.Or(to.Name, to.Server, "of its destination")
	}
	c.config, err = backend.Config[config](req)
	c.AllowKinds = c.config.AllowKinds
	return err
}

// readLimits takes them from Argo CD's own namespace, where only an administrator writes.
func (c *cascade) readLimits(ctx context.Context) (err error) {
	home, others := c.config.Namespace, c.config.ApplicationNamespaces
	if c.app.Namespace != home && others != nil && !wildcard.MatchAny(others, c.app.Namespace) {
		return backend.Refuse("the config's applicationNamespaces lacks %s", c.app.Namespace)
	}
	registered, err := readRegistrations(ctx, c.Cluster, home)
	if err != nil {
		return err
	}
	to := c.app.Fields.Spec.Destination
	c.local, err = localRegistration(to, registered)
	if err != nil {
		c.elsewhere = cmp.Or(c.elsewhere, "the cluster "+to.Name)
		return err
	}
	c.elsewhere = ""
	c.settings, err = readSettings(ctx, c.Cluster, home)
	if err != nil {
		return err
	}
	if c.settings.data.InClusterEnabled == "false" {
		return backend.Refuse("argocd-cm sets cluster.inClusterEnabled to false, so Argo CD would delete nothing here")
	}
	c.project, err = c.readProject(ctx)
	if err != nil {
		return err
	}
	c.tracking, err = trackingOf(c.app, c.config, c.settings)
	return err
}

// members are the live objects that Argo CD would delete, each read whole and judged as it is now.
func (c *cascade) members(ctx context.Context, all []*prune.Object) (members []*prune.Object, err error) {
	var marked []*prune.Object
	for _, object := range all {
		if c.tracking.marks(object) {
			marked = append(marked, object)
		} else {
			c.checkUnmarked(object)
		}
	}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i, object := range marked {
		reads.Go(func() (err error) {
			key := keyOf(object)
			key.Version = object.GroupVersionKind().Version
			marked[i], err = backend.Find[struct{}](readCtx, c.Cluster, key)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	for _, object := range marked {
		if object == nil || object.UID == c.app.UID || !c.tracking.marks(object) || hasOwner(object) {
			continue
		}
		if why := c.whyKept(object); why != "" {
			c.Keep(object, why)
		} else if c.tracking.copied(object) {
			c.Keep(object, "its tracking ID describes another object")
		} else {
			members = append(members, object)
		}
	}
	return members, nil
}

// checkUnmarked keeps a wrong assumption about the marks from passing for an Application with nothing left.
func (c *cascade) checkUnmarked(object *prune.Object) {
	if _, nominated := c.nominees[keyOf(object)]; !nominated || object.UID == c.app.UID {
		return
	}
	if doubt := c.tracking.doubt(object); doubt != "" && c.whyKept(object) == "" {
		c.Refuse(prune.ResourceOf(object), doubt)
	}
}

// whyKept is empty for a member that Argo CD would delete.
func (c *cascade) whyKept(object *prune.Object) string {
	kind := object.GroupVersionKind().GroupKind()
	switch {
	case kind == crdKind:
		return "a CRD"
	case !c.settings.watches(kind) || !c.local.sees(object.Namespace):
		return "Argo CD does not watch it"
	case !c.project.permits(keyOf(object), c.local):
		return "outside the AppProject"
	case syncOption(c.app, object, "Delete") == "false":
		return "Delete=false"
	case slices.Contains(listIn(object, "helm.sh/resource-policy"), "keep"):
		return "helm.sh/resource-policy: keep"
	}
	return ""
}

// stagesOf has what is terminating out of turn, then each wave from the highest. What the Application itself needs goes last
// and is not awaited, since it waits for the Application.
func (c *cascade) stagesOf(members []*prune.Object) []prune.Stage {
	needed := []related.Key{
		c.projectKey(projectName(c.app)), {Kind: "Namespace", Name: c.app.Namespace}, {Kind: "Namespace", Name: c.config.Namespace},
	}
	var last []*prune.Object
	waves := map[int][]*prune.Object{}
	for _, member := range members {
		if slices.Contains(needed, keyOf(member)) {
			last = append(last, member)
		} else {
			waves[waveOf(member)] = append(waves[waveOf(member)], member)
		}
	}
	stages := []prune.Stage{{Await: true}}
	for i, wave := range slices.Backward(slices.Sorted(maps.Keys(waves))) {
		stage := prune.Stage{Foreground: inForeground(c.app), Await: true}
		for _, member := range waves[wave] {
			// The highest wave may have been cut off half-way, with a claim that now waits for the rest of it.
			if member.DeletionTimestamp != nil && i < len(waves)-1 {
				stages[0].Objects = append(stages[0].Objects, member)
			} else {
				stage.Objects = append(stage.Objects, member)
			}
		}
		stages = append(stages, stage)
	}
	return append(stages, prune.Stage{Objects: last})
}

// checkGaps fails if a kind that could not be listed may hold a member.
func (c *cascade) checkGaps(gaps []related.Gap) error {
	for _, gap := range gaps {
		if c.settings.watches(schema.GroupKind{Group: gap.Group, Kind: gap.Kind}) && c.project.mayPermit(gap) {
			return fmt.Errorf("it may have objects that cannot be listed, unless its AppProject denies their kind: %w", gap.Err)
		}
	}
	return nil
}

func (c *cascade) checkApproval(members []*prune.Object) {
	if approved(c.app) {
		return
	}
	for _, member := range members {
		asks := syncOption(c.app, member, "Delete") == "confirm" || syncOption(c.app, member, "Prune") == "confirm"
		if asks || c.nominees[keyOf(member)].NeedsConfirmation {
			c.Forbid(member, "its deletion has to be confirmed; annotate the Application with "+approvalAnnotation+"=NOW, in RFC 3339")
		}
	}
}

// checkAccount keeps to the rights of whom Argo CD would impersonate. Without argocd-cm, a project that names accounts means it.
func (c *cascade) checkAccount(ctx context.Context, members []*prune.Object) error {
	impersonates := c.settings.data.Impersonation == "true" || (!c.settings.found && len(c.project.Accounts) > 0)
	if !impersonates {
		return nil
	}
	account, named := c.project.accountFor(c.app)
	for _, member := range members {
		if !named {
			c.Forbid(member, "Argo CD impersonates, and the AppProject's destinationServiceAccounts name no account for this destination")
			continue
		}
		allowed, err := c.Cluster.AllowedTo(ctx, account, "delete", member.Raw)
		if err != nil {
			return fmt.Errorf("ask whether ServiceAccount %s/%s may delete %s: %w", account.Namespace, account.Name, member, err)
		}
		if !allowed && member.DeletionTimestamp == nil {
			c.Forbid(member, fmt.Sprintf("ServiceAccount %s/%s, which Argo CD impersonates, may not delete it", account.Namespace, account.Name))
		}
	}
	return nil
}

// suspected is what may remain when the survey did not finish: what it found, and the status's word for the rest.
func (c *cascade) suspected() []workers.Resource {
	resources := c.Remaining()
	if c.app == nil {
		return resources
	}
	found := map[related.Key]bool{}
	for _, stage := range c.Stages {
		for _, object := range stage.Objects {
			found[keyOf(object)] = true
		}
	}
	for _, n := range c.app.Fields.Status.Resources {
		if !found[n.key()] && n.Name != "" && n.Kind != crdKind.Kind {
			resources = append(resources, prune.Unread(n.key(), c.elsewhere))
		}
	}
	return resources
}
