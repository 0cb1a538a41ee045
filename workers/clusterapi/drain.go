package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

// The annotations with which a Machine tells its controller not to wait.
const (
	excludeDraining     = "machine." + capi.Group + "/exclude-node-draining"
	excludeVolumeDetach = "machine." + capi.Group + "/exclude-wait-for-node-volume-detach"
)

// afterVolumeDetach are the reasons that the Deleting condition has once the
// controller is done with the Node's Pods and volumes.
var afterVolumeDetach = []string{
	"WaitingForPreTerminateHook", "WaitingForInfrastructureDeletion", "WaitingForBootstrapDeletion", "DeletingNode", "DeletionCompleted",
}

// drainFields is what a Machine says of its Node, in v1beta1 or v1beta2.
type drainFields struct {
	Spec struct {
		ProviderID string `json:"providerID"`
		Deletion   struct {
			DrainSeconds  int32 `json:"nodeDrainTimeoutSeconds"`
			DetachSeconds int32 `json:"nodeVolumeDetachTimeoutSeconds"`
		} `json:"deletion"`
		// v1beta1 has these two in place of deletion.
		DrainTimeout  metav1.Duration `json:"nodeDrainTimeout"`
		DetachTimeout metav1.Duration `json:"nodeVolumeDetachTimeout"`
	} `json:"spec"`
	Status struct {
		Phase    string    `json:"phase"`
		NodeRef  reference `json:"nodeRef"`
		Deletion struct {
			DrainStart        metav1.Time `json:"nodeDrainStartTime"`
			DetachStart       metav1.Time `json:"waitForNodeVolumeDetachStartTime"`
			PreTerminateStart metav1.Time `json:"waitForPreTerminateHookStartTime"`
		} `json:"deletion"`
		// Each version keeps the other's conditions beside its own.
		backend.Status
		V1Beta2    backend.Status `json:"v1beta2"`
		Deprecated struct {
			V1Beta1 backend.Status `json:"v1beta1"`
		} `json:"deprecated"`
	} `json:"status"`
}

// condition is empty if the Machine has none of that type.
func (f *drainFields) condition(name string) metav1.Condition {
	return cmp.Or(f.Status.Condition(name), f.Status.V1Beta2.Condition(name), f.Status.Deprecated.V1Beta1.Condition(name))
}

// requireDrained refuses to take a server from under its Pods.
func (t *teardown) requireDrained(ctx context.Context) error {
	if t.config.SkipDrain {
		return nil
	}
	machine, err := backend.Decode[drainFields](t.owner.Raw)
	if err != nil {
		return err
	}
	unfinished, waiver := unfinishedDrain(machine, time.Now())
	if unfinished == "" {
		return nil
	}
	if going, err := t.clusterGoing(ctx); going || err != nil {
		return err
	}
	return backend.Refuse("%s, so the server of %s was left running; let its controller finish, or drain the Node yourself, "+
		"annotate the Machine with %s and replay", unfinished, t.owner, waiver)
}

// unfinishedDrain says what the controller would still wait for, if anything,
// and which annotation waives it.
func unfinishedDrain(machine *backend.Object[drainFields], now time.Time) (unfinished, waiver string) {
	f := &machine.Fields
	progress, step := f.Status.Deletion, f.condition("Deleting").Reason
	// A move or a restore drops the status, which then says nothing of a Node.
	statusLost := f.Spec.ProviderID != "" && f.Status.Phase == ""
	if f.Status.NodeRef.Name == "" && !statusLost {
		return "", ""
	}
	if !progress.PreTerminateStart.IsZero() || slices.Contains(afterVolumeDetach, step) {
		return "", ""
	}
	node := "its Node"
	if f.Status.NodeRef.Name != "" {
		node = fmt.Sprintf("Node %q", f.Status.NodeRef.Name)
	}
	waived := func(annotation string, start metav1.Time, seconds int32, timeout metav1.Duration) bool {
		limit := cmp.Or(time.Duration(seconds)*time.Second, timeout.Duration)
		expired := limit > 0 && !start.IsZero() && now.Sub(start.Time) >= limit
		return expired || metav1.HasAnnotation(machine.ObjectMeta, annotation)
	}

	detaching := step == "WaitingForVolumeDetach" || f.condition("VolumeDetachSucceeded").Status == metav1.ConditionFalse
	drained := detaching || !progress.DetachStart.IsZero() || f.condition("DrainingSucceeded").Status == metav1.ConditionTrue
	// The controller drains again on every pass, and may find new Pods.
	if step == "DrainingNode" {
		drained = false
	}
	if !drained && !waived(excludeDraining, progress.DrainStart, f.Spec.Deletion.DrainSeconds, f.Spec.DrainTimeout) {
		return node + " has not been drained", excludeDraining
	}
	if detaching && !waived(excludeVolumeDetach, progress.DetachStart, f.Spec.Deletion.DetachSeconds, f.Spec.DetachTimeout) {
		return node + " still has volumes attached", excludeVolumeDetach
	}
	return "", ""
}

// clusterGoing reports whether the Machine goes with its whole Cluster, in
// which case the controller drains nothing either.
func (t *teardown) clusterGoing(ctx context.Context) (bool, error) {
	name := cmp.Or(t.owner.Fields.Spec.ClusterName, capi.ClusterName(t.owner))
	if name == "" {
		return false, nil
	}
	cluster, err := backend.Find[struct{}](ctx, t.kubernetes, capi.Key("Cluster", t.owner.Namespace, name))
	switch {
	case err != nil:
		return false, err
	case cluster == nil:
		// A Machine with no owner was cut loose, to outlive its Cluster.
		return len(t.owner.OwnerReferences) > 0, nil
	}
	return cluster.DeletionTimestamp != nil && !capi.Orphaning(cluster), nil
}
