package aws

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	// stopPatience is how long a drain waits for a Pod beyond its grace period.
	stopPatience = time.Minute
)

type pod = backend.Object[podFields]

type podFields struct {
	Spec struct {
		PriorityClassName string              `json:"priorityClassName"`
		Tolerations       []corev1.Toleration `json:"tolerations"`
		Volumes           []corev1.Volume     `json:"volumes"`
	} `json:"spec"`
	Status struct {
		Phase     corev1.PodPhase `json:"phase"`
		StartTime *metav1.Time    `json:"startTime"`
	} `json:"status"`
}

func finished(p *pod) bool {
	return p.Fields.Status.Phase == corev1.PodSucceeded || p.Fields.Status.Phase == corev1.PodFailed
}

func static(p *pod) bool { return ownedBy(p, nodeKind.Kind) }

func ownedBy(p *pod, kind string) bool {
	return slices.ContainsFunc(p.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == kind && (owner.APIVersion == "v1" || owner.APIVersion == "apps/v1")
	})
}

func overdue(p *pod, now time.Time) bool {
	return p.DeletionTimestamp != nil && now.Sub(p.DeletionTimestamp.Time) > stopPatience
}

// tolerates is for a taint with no value.
func tolerates(p *pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(p.Fields.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == taint.Effect) && t.Value == ""
	})
}

// undisruptable reads an annotation that is "true", or how long after its start the Pod is to be left alone.
func undisruptable(p *pod, now time.Time) bool {
	value := p.Annotations[doNotDisrupt]
	period, err := time.ParseDuration(value)
	if err != nil || period <= 0 {
		return value == "true"
	}
	started := p.Fields.Status.StartTime
	return started == nil || now.Sub(started.Time) < period
}

// turnOf puts ordinary Pods before critical ones, and DaemonSets last in each.
func turnOf(p *pod) (turn int) {
	if class := p.Fields.Spec.PriorityClassName; class == "system-cluster-critical" || class == "system-node-critical" {
		turn += 2
	}
	if ownedBy(p, "DaemonSet") {
		turn++
	}
	return turn
}

type volumeClaimFields struct {
	Spec struct {
		VolumeName string `json:"volumeName"`
	} `json:"spec"`
}

// volumesOf has the names of the PersistentVolumes that some Pods mount.
func volumesOf(ctx context.Context, cluster related.Kubernetes, pods []*pod) (map[string]bool, error) {
	volumes := map[string]bool{}
	for _, p := range pods {
		for _, mounted := range p.Fields.Spec.Volumes {
			wanted := related.Key{Kind: "PersistentVolumeClaim", Namespace: p.Namespace}
			switch {
			case mounted.PersistentVolumeClaim != nil:
				wanted.Name = mounted.PersistentVolumeClaim.ClaimName
			case mounted.Ephemeral != nil:
				wanted.Name = p.Name + "-" + mounted.Name
			default:
				continue
			}
			claim, err := backend.Find[volumeClaimFields](ctx, cluster, wanted)
			if err != nil {
				return nil, err
			}
			if claim != nil {
				volumes[claim.Fields.Spec.VolumeName] = true
			}
		}
	}
	return volumes, nil
}
