package terraform

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const (
	// taskLabel names the task of one of the operator's Pods.
	taskLabel = "app.kubernetes.io/instance"
	// restoredLabel marks an object that Velero brought back without its status.
	restoredLabel = "velero.io/restore-name"
)

// earlyTasks come before plan, where a failed apply starts again.
var earlyTasks = []string{"setup", "preinit", "init", "postinit"}

type pod struct {
	Status corev1.PodStatus `json:"status"`
}

func ownedPods[T any](ctx context.Context, cluster workers.Kubernetes, owner *backend.Object[T], selector string) ([]*backend.Object[pod], error) {
	pods, err := backend.List[pod](ctx, cluster, workers.Key{Kind: "Pod", Namespace: owner.Namespace}, selector)
	return slices.DeleteFunc(pods, func(p *backend.Object[pod]) bool { return !capi.Owns(owner, p) }), err
}

func (c *cleanup) operatorPods(ctx context.Context) ([]*backend.Object[pod], error) {
	return ownedPods(ctx, c.cluster, c.object.Object, taskLabel)
}

// applying is a Pod that is changing the infrastructure now, or nil.
func (c *cleanup) applying() *backend.Object[pod] {
	for _, p := range c.pods {
		if task := p.Labels[taskLabel]; (task == "apply" || task == "apply-delete") && p.Fields.Status.Phase == corev1.PodRunning {
			return p
		}
	}
	return nil
}

// neverApplied is the evidence that the object never ran apply, or empty.
func (c *cleanup) neverApplied() string {
	seen := c.object.Fields.Status
	_, restored := c.object.Labels[restoredLabel]
	switch {
	case restored, seen.RetryEventReason != nil, c.hasPod("apply"):
		return ""
	case len(seen.Stages) > 0:
		if seen.Stages[0].Reason == "TF_RESOURCE_CREATED" && !slices.ContainsFunc(seen.Stages, func(s stage) bool { return s.Task == "apply" }) {
			return "status.stages goes back to its creation and has no apply"
		}
		return ""
	case seen.PodNamePrefix == "" && seen.Phase != "completed" && seen.Phase != "running":
		return "the operator never gave it a status.podNamePrefix"
	case seen.Stage.Generation == 1 && slices.Contains(earlyTasks, seen.Stage.Task):
		return "its first run got no further than " + seen.Stage.Task
	}
	return c.onlyRunFailedEarly()
}

func (c *cleanup) hasPod(task string) bool {
	return slices.ContainsFunc(c.pods, func(p *backend.Object[pod]) bool { return p.Labels[taskLabel] == task })
}

// onlyRunFailedEarly reads the Pods, since the operator's own attempt to destroy
// overwrites status.stage. A run does not go on while its failed Pod exists.
func (c *cleanup) onlyRunFailedEarly() string {
	// The deletion itself makes the second generation.
	if c.object.Generation > 2 {
		return ""
	}
	for _, p := range c.pods {
		task := p.Labels[taskLabel]
		if slices.Contains(earlyTasks, task) && p.Fields.Status.Phase == corev1.PodFailed &&
			p.GenerateName == fmt.Sprintf("%s-v1-%s-", c.object.Fields.Status.PodNamePrefix, task) {
			return fmt.Sprintf("its only run failed at %s, in %s", task, p)
		}
	}
	return ""
}
