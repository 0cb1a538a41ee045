package flux

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

const (
	waitForTermination = "WaitForTermination"
	// minTimeout is also what the default time-out falls short of the interval.
	minTimeout = 30 * time.Second
)

var pruneOrder = strings.Fields(`ValidatingWebhookConfiguration MutatingWebhookConfiguration * PodDisruptionBudget CronJob StatefulSet
	Deployment LimitRange Service Secret ConfigMap RoleBinding Role ServiceAccount ResourceQuota ClusterRoleBinding GatewayClass
	IngressClass VolumeSnapshotClass StorageClass PriorityClass RuntimeClass ClusterClass ClusterRole Namespace CustomResourceDefinition`)

// exemptions are the labels or annotations that keep an object from being pruned.
var exemptions = []struct{ key, value string }{
	{kustomizationKind.Group + "/prune", "disabled"},
	{kustomizationKind.Group + "/reconcile", "disabled"},
	{kustomizationKind.Group + "/ssa", "Ignore"},
}

type kustomization struct {
	Spec   kustomizationSpec `json:"spec"`
	Status struct {
		backend.Status
		Inventory inventory `json:"inventory"`
	} `json:"status"`
}

type kustomizationSpec struct {
	commonSpec
	Prune          bool            `json:"prune"`
	DeletionPolicy string          `json:"deletionPolicy"`
	Interval       metav1.Duration `json:"interval"`
}

// keepsAll says why Flux would prune nothing, and is empty if it would prune.
func (s kustomizationSpec) keepsAll() string {
	mirrors := s.DeletionPolicy == "" || s.DeletionPolicy == "MirrorPrune"
	switch {
	case s.Suspend:
		return suspended
	case mirrors && !s.Prune:
		return "it does not prune, so what it deployed is kept on purpose"
	case mirrors, s.DeletionPolicy == "Delete", s.DeletionPolicy == waitForTermination:
		return ""
	}
	return "its deletion policy is " + s.DeletionPolicy + ", so what it deployed is kept on purpose"
}

func (s kustomizationSpec) timeout() time.Duration {
	if s.Timeout != nil {
		return max(s.Timeout.Duration, minTimeout)
	}
	return max(s.Interval.Duration-minTimeout, minTimeout)
}

func (c *cleanup) surveyKustomization(ctx context.Context, body json.RawMessage) error {
	object, err := backend.Decode[kustomization](body)
	if err != nil {
		return err
	}
	spec, status := object.Fields.Spec, object.Fields.Status
	c.spec, c.evidence = spec.commonSpec, spec.keepsAll()
	if c.evidence != "" {
		return nil
	}
	keys, err := status.Inventory.keys()
	if err != nil {
		return backend.Refuse("%s: %w", object, err)
	}
	applying := status.Condition("Reconciling").Reason == "Progressing"
	if len(keys) == 0 {
		c.evidence = "Flux prunes only what its inventory lists, and that is empty"
	}
	if len(keys) == 0 && !applying && spec.KubeConfig != nil {
		return nil
	}
	c.suspect(keys...)
	if err := c.refuseRemote(); err != nil {
		return err
	}

	listed, err := c.read(ctx, keys)
	if err != nil {
		return err
	}
	if applying || status.Condition("Ready").Status == metav1.ConditionFalse {
		if err := c.surveyUnlisted(ctx, listed, applying); err != nil {
			return err
		}
	}
	stage := prune.Stage{Objects: c.prunable(listed), Await: spec.DeletionPolicy == waitForTermination}
	if stage.Await {
		stage.Objects = c.withinPatience(stage.Objects, spec.timeout())
	}
	c.Stages = []prune.Stage{stage}
	return c.authorize(ctx, "delete", stage.Objects)
}

// prunable is what Flux would delete of what its inventory lists, in its order.
func (c *cleanup) prunable(listed []*prune.Object) (members []*prune.Object) {
	for _, object := range listed {
		why := c.exemption(object)
		if why != "" {
			c.Keep(object, why)
			continue
		}
		members = append(members, object)
	}
	inOrder(members, pruneOrder)
	return members
}

// exemption says why Flux would skip an object, and is empty if it would not.
func (c *cleanup) exemption(object *prune.Object) string {
	if !c.marked(object.Labels) {
		return "it is not labelled for this Kustomization"
	}
	for _, mark := range exemptions {
		if strings.EqualFold(object.Labels[mark.key], mark.value) || strings.EqualFold(object.Annotations[mark.key], mark.value) {
			return mark.key + ": " + mark.value
		}
	}
	return ""
}

// surveyUnlisted looks for what an apply made and did not record: Flux writes the inventory only when all of it has succeeded.
// Flux leaves what a failed apply made. It would finish one that is under way, and then prune it.
func (c *cleanup) surveyUnlisted(ctx context.Context, listed []*prune.Object, applying bool) error {
	known := map[string]bool{}
	for _, object := range listed {
		known[string(object.UID)] = true
	}
	found, err := c.search(ctx)
	unlisted := slices.DeleteFunc(found, func(object *prune.Object) bool { return known[string(object.UID)] || c.exemption(object) != "" })
	if applying {
		for _, object := range unlisted {
			c.Refuse(prune.ResourceOf(object), "an apply that has not ended made it, and the inventory lacks it; delete it yourself")
		}
		return err
	}
	if len(unlisted) > 0 {
		c.note("left, as Flux does, what has its labels and is not in its inventory: %s", backend.Some(unlisted))
	}
	return nil
}
