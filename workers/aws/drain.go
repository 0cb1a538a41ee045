package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

type node = backend.Object[nodeFields]

type nodeFields struct {
	Spec   corev1.NodeSpec `json:"spec"`
	Status backend.Status  `json:"status"`
}

func isReady(n *node) bool { return n.Fields.Status.Is(string(corev1.NodeReady)) }

// nodesOn lists all that name an instance, so that an empty double of a Node cannot pass for the real one.
func (a *attempt) nodesOn(ctx context.Context, instanceID string) ([]*node, error) {
	all, err := backend.List[nodeFields](ctx, a.kubernetes, key(nodeKind, "", ""), "")
	return where(all, func(n *node) bool { return names(n.Fields.Spec.ProviderID, instanceID) }), err
}

// manner is how one controller drains.
type manner struct {
	// closing is the patch that keeps new Pods off a Node, or nil if it has had it.
	closing func(*node) *nodePatch
	// stays reports whether a Pod would only come back.
	stays func(*pod) bool
	// pin is the mark by which a Pod asks to be waited for and not evicted, or empty.
	pin func(*pod) string
}

type nodePatch struct {
	Metadata struct {
		Labels map[string]string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec corev1.NodeSpec `json:"spec"`
}

var disrupted = corev1.Taint{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule}

var karpenterDrain = manner{
	closing: func(n *node) *nodePatch {
		taints := n.Fields.Spec.Taints
		if slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return taint.MatchTaint(&disrupted) }) {
			return nil
		}
		patch := &nodePatch{Spec: corev1.NodeSpec{Taints: append(slices.Clone(taints), disrupted)}}
		patch.Metadata.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: "karpenter"}
		return patch
	},
	stays: func(p *pod) bool { return tolerates(p, disrupted) },
	pin: func(p *pod) string {
		if undisruptable(p, time.Now()) {
			return "the annotation " + doNotDisrupt
		}
		return ""
	},
}

const drainLabel = capi.Group + "/drain"

var machineDrain = manner{
	closing: func(n *node) *nodePatch {
		if n.Fields.Spec.Unschedulable {
			return nil
		}
		return &nodePatch{Spec: corev1.NodeSpec{Unschedulable: true}}
	},
	stays: func(p *pod) bool { return ownedBy(p, "DaemonSet") || p.Labels[drainLabel] == "skip" },
	pin: func(p *pod) string {
		if p.Labels[drainLabel] == "wait-completed" {
			return "the label " + drainLabel + "=wait-completed"
		}
		return karpenterDrain.pin(p)
	},
}

// drain empties the Nodes of an instance by eviction. A nil one has nothing to do.
type drain struct {
	kubernetes related.Kubernetes
	nodes      []*node
	manner
}

// plan lists the Pods that have yet to be evicted, in their order.
func (d *drain) plan(ctx context.Context) ([]workers.Resource, error) {
	if d == nil {
		return nil, nil
	}
	leaving, _, err := d.pods(ctx)
	return backend.Resources(where(leaving, func(p *pod) bool { return p.DeletionTimestamp == nil }), capi.Resource), err
}

// run takes the drain as far as it goes now, and is nil once the instance may be terminated.
func (d *drain) run(ctx context.Context, evicted *[]workers.Resource) error {
	if d == nil || len(d.nodes) == 0 {
		return nil
	}
	leaving, staying, err := d.pods(ctx)
	if err != nil {
		return err
	}
	closed, err := d.close(ctx)
	switch {
	case err != nil:
		return err
	case len(leaving) > 0:
		return d.evict(ctx, leaving, evicted)
	case closed:
		return waitFor("any Pod that was already on its way to %s", backend.Some(d.nodes))
	}
	return d.awaitVolumes(ctx, staying)
}

// close reports whether it changed a Node.
func (d *drain) close(ctx context.Context) (changed bool, err error) {
	for _, n := range d.nodes {
		patch := d.closing(n)
		if patch == nil {
			continue
		}
		if err := n.Patch(ctx, d.kubernetes, patch); err != nil {
			return false, err
		}
		changed = true
	}
	return changed, nil
}

// pods leaves out those that have finished. The leaving ones are in the order of their turns.
// It fails if any is held, since all of them end with the instance.
func (d *drain) pods(ctx context.Context) (leaving, staying []*pod, err error) {
	for _, n := range d.nodes {
		bodies, err := d.kubernetes.PodsOn(ctx, n.Name)
		if err != nil {
			return nil, nil, fmt.Errorf("list the Pods on %s: %w", n, err)
		}
		for _, body := range bodies {
			if err := d.kubernetes.CheckHold(ctx, body); err != nil {
				return nil, nil, err
			}
			p, err := backend.Decode[podFields](body)
			switch {
			case err != nil:
				return nil, nil, err
			case finished(p):
			case d.stays(p), static(p), overdue(p, time.Now()):
				staying = append(staying, p)
			default:
				leaving = append(leaving, p)
			}
		}
	}
	slices.SortStableFunc(leaving, func(a, b *pod) int { return turnOf(a) - turnOf(b) })
	return leaving, staying, nil
}

// evict asks the Pods whose turn it is to leave, and says what the drain waits for.
func (d *drain) evict(ctx context.Context, leaving []*pod, evicted *[]workers.Resource) error {
	due := where(leaving, func(p *pod) bool { return turnOf(p) == turnOf(leaving[0]) })
	obstacle := ""
	for _, p := range due {
		if p.DeletionTimestamp != nil {
			continue
		}
		if pin := d.pin(p); pin != "" {
			obstacle = fmt.Sprintf(": %s has %s", p, pin)
			continue
		}
		switch err := d.kubernetes.Evict(ctx, p.Raw); {
		case errors.Is(err, related.ErrNotNow):
			obstacle = fmt.Sprintf(": %s %v", p, err)
		case err != nil:
			return fmt.Errorf("evict %s: %w", p, err)
		default:
			*evicted = append(*evicted, capi.Resource(p))
		}
	}
	return waitFor("%s to leave %s%s", backend.Some(due), backend.Some(d.nodes), obstacle)
}

type attachmentFields struct {
	Spec struct {
		NodeName string `json:"nodeName"`
		Source   struct {
			Volume string `json:"persistentVolumeName"`
		} `json:"source"`
	} `json:"spec"`
}

// awaitVolumes waits for all but the volumes of the Pods that stay, which nothing will detach.
func (d *drain) awaitVolumes(ctx context.Context, staying []*pod) error {
	all, err := backend.List[attachmentFields](ctx, d.kubernetes, related.Key{Group: storageGroup, Kind: "VolumeAttachment"}, "")
	attached := where(all, func(attachment *backend.Object[attachmentFields]) bool {
		spec := attachment.Fields.Spec
		return spec.Source.Volume != "" && slices.ContainsFunc(d.nodes, func(n *node) bool { return n.Name == spec.NodeName })
	})
	if len(attached) == 0 {
		return err
	}
	kept, err := volumesOf(ctx, d.kubernetes, staying)
	if err != nil {
		return err
	}
	for _, attachment := range attached {
		if volume := attachment.Fields.Spec.Source.Volume; !kept[volume] {
			return waitFor("volume %s to be detached from Node %s", volume, attachment.Fields.Spec.NodeName)
		}
	}
	return nil
}
