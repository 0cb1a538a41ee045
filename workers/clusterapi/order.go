package clusterapi

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const (
	controlPlaneGroup = "controlplane." + capi.Group
	bootstrapRef      = ".bootstrap.configRef"
)

// orders gives each finalizer its kind, and its controller's order of deletion.
var orders = map[string]struct {
	group, kind string
	survey      func(*teardown, context.Context) error
}{
	"cluster.cluster.x-k8s.io":                    {capi.Group, "Cluster", (*teardown).cluster},
	"cluster.x-k8s.io/machinedeployment":          {capi.Group, "MachineDeployment", (*teardown).machineDeployment},
	"cluster.x-k8s.io/machineset":                 {capi.Group, "MachineSet", (*teardown).machineSet},
	"machinepool.cluster.x-k8s.io":                {capi.Group, "MachinePool", (*teardown).machinePool},
	"kubeadm.controlplane.cluster.x-k8s.io":       {controlPlaneGroup, "KubeadmControlPlane", (*teardown).controlPlane},
	"machine.cluster.x-k8s.io":                    {capi.Group, "Machine", (*teardown).machine},
	"machinedeployment.topology.cluster.x-k8s.io": {capi.Group, "MachineDeployment", (*teardown).templates},
	"machineset.topology.cluster.x-k8s.io":        {capi.Group, "MachineSet", (*teardown).templates},
	"addons.cluster.x-k8s.io":                     {addonsGroup, "ClusterResourceSet", (*teardown).resourceSet},
}

// cluster deletes the workers, then the control plane, then the infrastructure.
func (t *teardown) cluster(ctx context.Context) error {
	t.evidence = "its workers, control plane and infrastructure object are gone"
	members, err := t.members(ctx, t.owner.Name, "MachinePool", "MachineDeployment", "MachineSet", "Machine")
	if err != nil {
		return err
	}
	var workerNodes, controlPlaneMachines []child
	for _, member := range members {
		if member.Kind == "Machine" && capi.IsControlPlane(member) {
			controlPlaneMachines = append(controlPlaneMachines, member)
		} else {
			workerNodes = append(workerNodes, member)
		}
	}

	t.then(workerNodes)
	if err := t.thenReferenced(ctx, "spec.controlPlaneRef", t.owner.Fields.Spec.ControlPlaneRef); err != nil {
		return err
	}
	t.then(controlPlaneMachines)
	if err := t.thenReferenced(ctx, "spec.infrastructureRef", t.owner.Fields.Spec.InfrastructureRef); err != nil {
		return err
	}

	// Nothing would ever delete a member that has no owner at all.
	for _, member := range members {
		if len(member.OwnerReferences) == 0 && member.DeletionTimestamp == nil {
			return capi.NotOwned(t.owner, member)
		}
	}
	t.hook, err = t.clusterHook(ctx)
	return err
}

func (t *teardown) machineDeployment(ctx context.Context) error {
	t.evidence = "its MachineSets are gone"
	return t.thenSelected(ctx, "MachineSet")
}

func (t *teardown) machineSet(ctx context.Context) error {
	t.evidence = "its Machines are gone"
	return t.thenSelected(ctx, "Machine")
}

func (t *teardown) machinePool(ctx context.Context) error {
	t.evidence = "its infrastructure and bootstrap objects are gone; lastrites does not drain or delete Nodes"
	if err := t.thenBacking(ctx, "spec.template.spec", t.owner.Fields.Spec.Template.Spec); err != nil {
		return err
	}
	return t.thenOwned(ctx, "Machine")
}

// controlPlane waits for the workers, which need it while they leave, and then
// deletes its own Machines.
func (t *teardown) controlPlane(ctx context.Context) error {
	t.evidence = "its Machines are gone"
	members, err := t.members(ctx, capi.ClusterName(t.owner), "MachinePool", "Machine")
	if err != nil {
		return err
	}
	// The Cluster deletes leftover control plane Machines only after this object.
	t.then(slices.DeleteFunc(members, func(member child) bool { return member.ours || capi.IsControlPlane(member) }))
	return t.thenOwned(ctx, "Machine")
}

// machine requires the drain and waits out the delete hooks, then deletes the
// infrastructure object, then the bootstrap object.
func (t *teardown) machine(ctx context.Context) error {
	spec := t.owner.Fields.Spec
	t.evidence = "its infrastructure and bootstrap objects are gone"
	if spec.InfrastructureRef.Name == "" {
		t.evidence = "it names no infrastructure object"
	}
	if spec.ProviderID != "" {
		t.evidence += fmt.Sprintf("; the server %q is for the provider's own finalizer to delete and was not checked here", spec.ProviderID)
	}
	t.evidence += "; lastrites does not drain or delete Nodes"

	err := t.thenBacking(ctx, "spec", spec.backing)
	if err != nil {
		return err
	}
	if t.deletes(spec.InfrastructureRef) {
		if err := t.requireDrained(ctx); err != nil {
			return err
		}
	}
	t.hook, err = t.machineHook(ctx)
	return err
}

func (t *teardown) thenBacking(ctx context.Context, field string, spec backing) error {
	if err := t.thenReferenced(ctx, field+".infrastructureRef", spec.InfrastructureRef); err != nil {
		return err
	}
	return t.thenReferenced(ctx, field+bootstrapRef, spec.Bootstrap.ConfigRef)
}

// templates stands in for the topology controller, which deletes templates
// that fall out of use. The Cluster owns them, so they go when it does.
func (t *teardown) templates(ctx context.Context) error {
	name := t.owner.Fields.Spec.ClusterName
	t.evidence = fmt.Sprintf("its templates belong to Cluster %q and are collected with it", name)
	if name == "" {
		return backend.Refuse("%s has no spec.clusterName, so its templates have no known owner", t.owner)
	}
	cluster, err := backend.Find[struct{}](ctx, t.kubernetes, capi.Key("Cluster", t.owner.Namespace, name))
	if cluster == nil || cluster.DeletionTimestamp != nil {
		return err
	}
	return backend.Refuse("%s is not being deleted, and only its topology controller knows which templates of %s it still uses; "+
		"restore that controller, or strip the finalizer and leave the templates", cluster, t.owner)
}
