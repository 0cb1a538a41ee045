package terraform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	// taskLabel names the task of one of the operator's Pods.
	taskLabel = "app.kubernetes.io/instance"
	// restoredLabel marks an object that Velero brought back without its status.
	restoredLabel = "velero.io/restore-name"
	// firstStage is the reason of an object's very first stage.
	firstStage = "TF_RESOURCE_CREATED"
	// maxGenerations bounds the reads that one object's history can cost.
	maxGenerations = 50
)

// earlyTasks come before plan, where a failed apply starts again.
var earlyTasks = []string{"setup", "preinit", "init", "postinit"}

type pod = backend.Object[corev1.Pod]

func (c *cleanup) podsOwnedBy(ctx context.Context, owner metav1.Object, selector string) ([]*pod, error) {
	pods, err := backend.List[corev1.Pod](ctx, c.cluster, related.Key{Kind: "Pod", Namespace: owner.GetNamespace()}, selector)
	return slices.DeleteFunc(pods, func(p *pod) bool { return !backend.Owns(owner, p) }), err
}

// applying is a Pod that is changing the infrastructure now, or nil.
func (c *cleanup) applying() *pod {
	for _, p := range c.pods {
		if task := p.Labels[taskLabel]; (task == "apply" || task == "apply-delete") && p.Fields.Status.Phase == corev1.PodRunning {
			return p
		}
	}
	return nil
}

// unsavedApply is an apply that failed and has not written the state, or nil.
func (c *cleanup) unsavedApply() *pod {
	written := c.state.lastWritten()
	for _, p := range c.pods {
		if p.Labels[taskLabel] == "apply" && p.Fields.Status.Phase == corev1.PodFailed && written.Before(&p.CreationTimestamp) {
			return p
		}
	}
	return nil
}

func (o *object) restored() bool { return metav1.HasLabel(o.ObjectMeta, restoredLabel) }

// hasNoStatus holds for an object that never ran, and for one that was restored from a backup.
func (o *object) hasNoStatus() bool {
	seen := o.Fields.Status
	return seen.PodNamePrefix == "" && len(seen.Stages) == 0 && seen.Phase != "completed" && seen.Phase != "running"
}

// runName names the ConfigMap of a generation's run, and begins the names of its Pods.
func (o *object) runName(generation int64) string {
	return fmt.Sprintf("%s-v%d", o.Fields.Status.PodNamePrefix, generation)
}

func isDeleteTask(task string) bool { return strings.HasSuffix(task, "-delete") }

// early reports whether the stage's run has yet to reach apply for the first time.
func (s stage) early() bool {
	straightFromInit := s.Reason == "COMPLETED_INIT" || s.Reason == "COMPLETED_POSTINIT"
	return slices.Contains(earlyTasks, s.Task) || (s.Task == "plan" && straightFromInit)
}

// stagesAreCurrent is false once an operator from v0.9 on has run the object. It
// keeps the list that it inherited, and adds nothing to it.
func (s status) stagesAreCurrent() bool {
	return len(s.Stages) > 0 && (s.Stage == stage{} || s.Stage == s.Stages[len(s.Stages)-1])
}

// neverApplied is the evidence that the object never ran apply, or empty.
func (c *cleanup) neverApplied(ctx context.Context) (string, error) {
	seen := c.object.Fields.Status
	applied := slices.ContainsFunc(c.pods, func(p *pod) bool { return p.Labels[taskLabel] == "apply" })
	switch {
	case c.object.restored(), c.object.hasNoStatus(), seen.RetryEventReason != nil, applied:
		return "", nil
	case slices.ContainsFunc(seen.Stages, func(s stage) bool { return s.Task == "apply" }):
		return "", nil
	case seen.stagesAreCurrent():
		if seen.Stages[0].Reason == firstStage {
			return "status.stages goes back to its creation and has no apply", nil
		}
		return "", nil
	case seen.Stage.early() && (seen.Stage.Generation == 1 || seen.Stage.Reason == firstStage):
		return "its first run got no further than " + seen.Stage.Task, nil
	case seen.Stage.early():
		return c.everyRunEndedEarly(ctx, seen.Stage.Generation)
	case isDeleteTask(seen.Stage.Task), seen.Stage.Generation == 0:
		// The deletion itself makes a generation.
		return c.everyRunEndedEarly(ctx, c.object.Generation-1)
	}
	return "", nil
}

// everyRunEndedEarly accounts for each generation up to the last. Not every one
// has a run: the operator rewrites the spec as it adds its finalizer.
func (c *cleanup) everyRunEndedEarly(ctx context.Context, last int64) (string, error) {
	if last > maxGenerations {
		return "", nil
	}
	var (
		runs, unseen []int64
		ending       string
	)
	for generation := int64(1); generation <= last; generation++ {
		if how := c.earlyEnding(generation); how != "" {
			runs = append(runs, generation)
			ending = how
			continue
		}
		pods := c.podsOf(generation)
		switch {
		case len(pods) == 0:
			unseen = append(unseen, generation)
		case !isDeleteTask(pods[0].Labels[taskLabel]):
			return "", nil
		}
	}
	if len(runs) == 0 {
		return "", nil
	}
	if idle, err := c.noneRan(ctx, unseen, runs[0]); !idle {
		return "", err
	}
	if len(runs) == 1 {
		return "its only run " + ending, nil
	}
	return fmt.Sprintf("none of its %d runs reached apply, and the last %s", len(runs), ending), nil
}

func (c *cleanup) podsOf(generation int64) []*pod {
	return slices.DeleteFunc(slices.Clone(c.pods), func(p *pod) bool {
		return p.GenerateName != c.object.runName(generation)+"-"+p.Labels[taskLabel]+"-"
	})
}

// earlyEnding says how a generation's run stopped short of apply, or is empty.
// It reads the Pods too, since the operator's own attempt to destroy overwrites
// status.stage. A run does not go on while its failed Pod exists.
func (c *cleanup) earlyEnding(generation int64) string {
	for _, p := range c.podsOf(generation) {
		if task := p.Labels[taskLabel]; slices.Contains(earlyTasks, task) && p.Fields.Status.Phase == corev1.PodFailed {
			return fmt.Sprintf("failed at %s, in %s", task, p)
		}
	}
	if current := c.object.Fields.Status.Stage; current.Generation == generation && current.early() {
		return "got no further than " + current.Task
	}
	return ""
}

// noneRan goes by the ConfigMap that each run leaves. That one is missing counts
// only if that of a known run is still there afterwards.
func (c *cleanup) noneRan(ctx context.Context, generations []int64, known int64) (bool, error) {
	if len(generations) == 0 {
		return true, nil
	}
	// With this, the operator deletes the ConfigMaps of older runs.
	if c.object.Fields.Spec.KeepLatestPodsOnly {
		return false, nil
	}
	for _, generation := range generations {
		if trace, err := c.runConfigMap(ctx, generation); trace != nil || err != nil {
			return false, err
		}
	}
	witness, err := c.runConfigMap(ctx, known)
	return witness != nil && witness.DeletionTimestamp == nil, err
}

func (c *cleanup) runConfigMap(ctx context.Context, generation int64) (*backend.Object[struct{}], error) {
	key := related.Key{Kind: "ConfigMap", Namespace: c.object.Namespace, Name: c.object.runName(generation)}
	return backend.Find[struct{}](ctx, c.cluster, key)
}
