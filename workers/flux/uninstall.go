package flux

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

const (
	// resourcePolicy spares an object whatever its value.
	resourcePolicy = "helm.sh/resource-policy"
	helmTimeout    = 5 * time.Minute
)

var uninstallOrder = strings.Fields(`ValidatingWebhookConfiguration MutatingWebhookConfiguration APIService Ingress IngressClass Service
	CronJob Job StatefulSet HorizontalPodAutoscaler Deployment ReplicaSet ReplicationController Pod DaemonSet RoleBinding Role
	ClusterRoleBinding ClusterRole CustomResourceDefinition PersistentVolumeClaim PersistentVolume StorageClass ConfigMap Secret
	ServiceAccount PodDisruptionBudget LimitRange ResourceQuota NetworkPolicy Namespace PriorityClass *`)

// uninstall is what a HelmRelease says of its release.
type uninstall struct {
	releaseRef
	uninstallSpec
	inventory inventory
}

// statusChange is what Helm does to a revision that it keeps.
type statusChange struct {
	revision
	status string
}

// stored is a release as its Secrets have it.
type stored struct {
	// revisions end with the latest, whose content and manifest these are.
	revisions []revision
	release
	manifest []document
}

func (c *cleanup) surveyRelease(ctx context.Context, u uninstall) error {
	listed, err := u.inventory.keys()
	if err != nil {
		return backend.Refuse("%s: %w", c.owner, err)
	}
	// The inventory has the chart's crds/ too, which Helm keeps.
	c.suspect(slices.DeleteFunc(slices.Clone(listed), func(key related.Key) bool { return key.Kind == "CustomResourceDefinition" })...)
	if err := c.refuseRemote(); err != nil {
		return err
	}
	if why := c.config.objection(c.owner.Namespace, u.namespace); why != "" {
		return backend.Refuse("%s may not read %s: %s", c.owner, u.releaseRef, why)
	}
	revisions, err := storedRevisions(ctx, c.Cluster, u.namespace, u.name)
	if err != nil {
		return err
	}
	if len(revisions) == 0 {
		return c.surveyUnstored(ctx, u, listed)
	}

	s, err := c.prove(revisions)
	switch {
	case err != nil:
		return err
	case s == nil && !u.recorded:
		c.note("%s is not its own", u.releaseRef)
		return nil
	case s == nil:
		// What is not the owner's must not be recorded as its orphan.
		c.suspected = slices.DeleteFunc(c.suspected, func(resource workers.Resource) bool { return resource == c.release })
		return backend.Refuse("the manifest of %s is not labelled for %s; if the release is its own, run helm uninstall", u.releaseRef, c.owner)
	}
	return c.surveyStored(ctx, u, s)
}

// surveyUnstored needs evidence that the objects went too: deleting a namespace takes the Secrets, and leaves what is elsewhere.
// Flux then deletes nothing, and no manifest says what Helm would have kept.
func (c *cleanup) surveyUnstored(ctx context.Context, u uninstall, listed []related.Key) error {
	objects, err := c.read(ctx, listed)
	if len(listed) == 0 {
		objects, err = c.search(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s is not stored; look for what is left of it: %w", u.releaseRef, err)
	}
	for _, object := range objects {
		_, spared := object.Annotations[resourcePolicy]
		if !spared && object.DeletionTimestamp == nil && c.marked(object.Labels) && installedBy(object, u.name) {
			c.Refuse(prune.ResourceOf(object), "its "+u.String()+" is no longer stored, so Flux would leave it; delete it yourself")
		}
	}
	c.note("%s is not stored", u.releaseRef)
	return nil
}

// prove reads a release, and is nil unless it is the owner's: the latest manifest that has Flux's labels must have the owner's.
// One made by hand has none. The revision that proves it comes last but for the latest, so that an interrupted purge can go on.
func (c *cleanup) prove(revisions []revision) (*stored, error) {
	var latest *stored
	for i, r := range slices.Backward(revisions) {
		s, err := load(r)
		if err != nil {
			return nil, err
		}
		latest = cmp.Or(latest, s)
		if slices.ContainsFunc(s.manifest, func(d document) bool { return c.marked(d.Metadata.Labels) }) {
			last := len(revisions) - 1
			proof := revisions[i:min(i+1, last)]
			latest.revisions = slices.Concat(revisions[:i], revisions[min(i+1, last):last], proof, revisions[last:])
			return latest, nil
		}
		if slices.ContainsFunc(s.manifest, func(d document) bool { return hasOwner(d.Metadata.Labels) }) {
			break
		}
	}
	return nil, nil
}

func load(r revision) (s *stored, err error) {
	s = &stored{}
	if err := r.decode(&s.release); err != nil {
		return nil, err
	}
	s.manifest, err = parseManifest(s.Manifest)
	if err != nil {
		return nil, backend.Refuse("%s: %w", r, err)
	}
	return s, nil
}

// surveyStored follows Helm's uninstall: the manifest's objects, a wait, and the Secrets last.
func (c *cleanup) surveyStored(ctx context.Context, u uninstall, s *stored) error {
	stage := prune.Stage{Foreground: u.DeletionPropagation == "foreground", Await: !u.DisableWait}
	if s.Info.Status != uninstalled {
		members, err := c.members(ctx, u, s)
		if err != nil {
			return err
		}
		stage.Objects = members
		if hooks := s.deleteHooks(); len(hooks) > 0 && !u.DisableHooks {
			c.Refuse(c.release, "Helm would run its delete hooks ("+backend.Some(hooks)+"); "+
				"run helm uninstall, or set spec.uninstall.disableHooks")
		}
	}
	if stage.Await {
		stage.Objects = c.withinPatience(stage.Objects, cmp.Or(u.Timeout, c.spec.Timeout, &metav1.Duration{Duration: helmTimeout}).Duration)
	}
	if u.DeletionPropagation == "orphan" {
		c.forbidAll(stage.Objects, "spec.uninstall.deletionPropagation is orphan; run helm uninstall --cascade orphan")
	}
	if !u.recorded {
		c.Refuse(c.release, "the status does not record it, as after an interrupted install, so Flux would leave it; run helm uninstall")
	}
	c.Stages = append(c.Stages, stage)
	if err := c.authorize(ctx, "delete", stage.Objects); err != nil {
		return err
	}
	if u.KeepHistory {
		return c.surveyHistory(ctx, s)
	}
	secrets := make([]*prune.Object, len(s.revisions))
	for i, r := range s.revisions {
		secrets[i] = r.object()
	}
	c.Stages = append(c.Stages, prune.Stage{Objects: secrets})
	return c.authorize(ctx, "delete", secrets)
}

// members is what Helm would delete and is provably the owner's, in Helm's order. Helm itself checks no mark.
func (c *cleanup) members(ctx context.Context, u uninstall, s *stored) (members []*prune.Object, err error) {
	var deletedKeys, sparedKeys []related.Key
	for _, d := range s.manifest {
		if _, spared := d.Metadata.Annotations[resourcePolicy]; spared {
			sparedKeys = append(sparedKeys, d.key(s.Namespace))
			continue
		}
		deletedKeys = append(deletedKeys, d.key(s.Namespace))
	}
	spared, err := c.read(ctx, sparedKeys)
	if err != nil {
		return nil, err
	}
	for _, object := range spared {
		c.Keep(object, resourcePolicy)
	}
	objects, err := c.read(ctx, deletedKeys)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		_, annotated := object.Annotations[resourcePolicy]
		proven := c.marked(object.Labels) && installedBy(object, u.name) && object.Annotations["meta.helm.sh/release-namespace"] == s.Namespace
		switch {
		case annotated:
			c.contest(object, "it has "+resourcePolicy+", which the release's manifest lacks")
		case proven:
			members = append(members, object)
		case hasOwner(object.Labels) && !c.marked(object.Labels):
			c.contest(object, "it is labelled for another HelmRelease")
		case !c.marked(object.Labels) && !installedBy(object, u.name):
			c.contest(object, "it has neither Flux's nor Helm's marks of this release")
		case object.DeletionTimestamp == nil:
			// A UID in the result would say that it is proven.
			key := related.Key{Group: object.GroupVersionKind().Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
			c.Refuse(prune.Unread(key, ""), "it lacks some marks of this release, as after a helm upgrade by hand; run helm uninstall")
		}
	}
	inOrder(members, uninstallOrder)
	return members, nil
}

// surveyHistory is for keepHistory: the latest revision becomes uninstalled, and no other stays deployed.
func (c *cleanup) surveyHistory(ctx context.Context, s *stored) error {
	c.note("kept the release's history, marked as uninstalled")
	if s.Info.Status == uninstalled {
		return nil
	}
	last := len(s.revisions) - 1
	for _, r := range s.revisions[:last] {
		if r.Labels["status"] == deployed {
			c.history = append(c.history, statusChange{r, superseded})
		}
	}
	c.history = append(c.history, statusChange{s.revisions[last], uninstalled})

	var secrets []*prune.Object
	for _, change := range c.history {
		if err := c.Cluster.CheckHold(ctx, change.Raw); err != nil {
			return err
		}
		secrets = append(secrets, change.object())
	}
	return c.authorize(ctx, "update", secrets)
}

// hasOwner reports whether labels name any HelmRelease.
func hasOwner(labels map[string]string) bool { return labels[helmReleaseKind.Group+"/name"] != "" }

// installedBy reports whether an object has Helm's marks of a release. A chart's crds/ and hooks have none.
func installedBy(object *prune.Object, release string) bool {
	return object.Labels["app.kubernetes.io/managed-by"] == "Helm" && object.Annotations["meta.helm.sh/release-name"] == release
}
