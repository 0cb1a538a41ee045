package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/clusterapi"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const (
	// machineTag is NAMESPACE/NAME of the Machine. Unlike the tag Name, no field of an AWSMachine overrides it.
	machineTag           = "MachineName"
	capaClusterTagPrefix = "sigs.k8s.io/cluster-api-provider-aws/cluster/"
)

type awsMachine = backend.Object[awsMachineFields]

type awsMachineFields struct {
	Spec struct {
		ProviderID string `json:"providerID"`
		InstanceID string `json:"instanceID"`
		CloudInit  struct {
			SecretPrefix string `json:"secretPrefix"`
		} `json:"cloudInit"`
		Ignition *struct {
			StorageType string `json:"storageType"`
		} `json:"ignition"`
		ElasticIPPool struct {
			PublicIPv4Pool string `json:"publicIpv4Pool"`
		} `json:"elasticIpPool"`
	} `json:"spec"`
	Status struct {
		DedicatedHost struct {
			ID string `json:"id"`
		} `json:"dedicatedHost"`
	} `json:"status"`
}

type machineFields struct {
	Spec struct {
		InfrastructureRef reference `json:"infrastructureRef"`
	} `json:"spec"`
	Status struct {
		NodeRef reference `json:"nodeRef"`
	} `json:"status"`
}

// machineOf is the name of the Machine that owns an AWSMachine, or empty.
func machineOf(object *awsMachine) string {
	for _, owner := range object.OwnerReferences {
		if owner.Kind == "Machine" && strings.HasPrefix(owner.APIVersion, capi.Group+"/") {
			return owner.Name
		}
	}
	return ""
}

func (a *attempt) surveyMachine(ctx context.Context) error {
	object, err := backend.Decode[awsMachineFields](a.request.Body)
	if err != nil {
		return err
	}
	a.noteLeftovers(object)
	instances, err := a.instancesOf(ctx, object)
	if err != nil {
		return err
	}
	if len(instances) == 0 {
		return a.trustNoInstance(object)
	}

	var running []*cloud.Instance
	for _, instance := range instances {
		switch {
		case instance.Terminated():
			a.note("instance %s is terminated", instance.ID)
		case instance.ShuttingDown():
			a.doomInstance(instance)
		default:
			running = append(running, instance)
		}
	}
	for _, instance := range running {
		if err := a.requireMachines(ctx, instance, object); err != nil {
			return err
		}
	}
	for _, instance := range running {
		a.doomInstance(instance)
	}
	return a.requireDrain(ctx, object, running)
}

// noteLeftovers names what only the object's own fields could prove to be its own.
func (a *attempt) noteLeftovers(object *awsMachine) {
	spec := object.Fields.Spec
	leave := func(kind, id string) {
		if id != "" {
			a.leftovers = append(a.leftovers, a.resource(kind, id, ""))
		}
	}
	leave("aws/bootstrap-secret", spec.CloudInit.SecretPrefix)
	if spec.Ignition != nil && spec.Ignition.StorageType != "UnencryptedUserData" {
		leave("aws/bootstrap-object-of-machine", object.Name)
	}
	leave("aws/address-in-pool", spec.ElasticIPPool.PublicIPv4Pool)
	leave("aws/dedicated-host", object.Fields.Status.DedicatedHost.ID)
}

// instancesOf goes by the tag where no ID was recorded, which finds a stopped instance too.
func (a *attempt) instancesOf(ctx context.Context, object *awsMachine) ([]*cloud.Instance, error) {
	if providerID := object.Fields.providerID(); providerID != "" {
		_, instance, err := a.lookUpInstance(ctx, providerID)
		if instance == nil {
			return nil, err
		}
		return []*cloud.Instance{instance}, nil
	}
	if machineOf(object) == "" {
		return nil, backend.Refuse("%s has neither a provider ID nor a Machine by which to find its instance", object)
	}
	name := object.Namespace + "/" + machineOf(object)
	a.suspectTagged(machineTag, name)
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	tagged, err := a.cloud.InstancesTagged(ctx, machineTag, name)
	// Another management cluster may have a Machine of the same name.
	if own := where(tagged, a.inCluster); len(own) > 0 || err != nil {
		return own, err
	}
	// So may this one, if the config's cluster is wrong. These fail the proof, and are not passed over.
	return where(tagged, func(instance *cloud.Instance) bool { return instance.VPC == a.config.VPC && !instance.Terminated() }), nil
}

func (f awsMachineFields) providerID() string {
	if f.Spec.ProviderID == "" && f.Spec.InstanceID != "" {
		return "aws:///" + f.Spec.InstanceID
	}
	return f.Spec.ProviderID
}

func (a *attempt) inCluster(instance *cloud.Instance) bool {
	return instance.Tags[clusterTagPrefix+a.config.Cluster] == owned || instance.Tags[capaClusterTagPrefix+a.config.Cluster] == owned
}

// trustNoInstance allows for a management cluster, whose other Clusters may be in other accounts.
func (a *attempt) trustNoInstance(object *awsMachine) error {
	if cluster := capi.ClusterName(object); cluster != a.config.Cluster {
		return backend.Refuse("no instance of %s was found, which proves nothing: it is of Cluster %q, and the config's cluster is %s",
			object, cluster, a.config.Cluster)
	}
	a.note("%s has no instance of it", a.config.location())
	return trustAbsence(object.CreationTimestamp)
}

// requireMachines proves that an instance is that of the object's Machine, and of no other AWSMachine.
func (a *attempt) requireMachines(ctx context.Context, instance *cloud.Instance, object *awsMachine) error {
	machine := machineOf(object)
	switch {
	case instance.VPC != a.config.VPC:
		return a.refuseInstance(instance, "a place in "+a.config.VPC)
	case !a.inCluster(instance):
		return a.refuseInstance(instance, "the tag "+capaClusterTagPrefix+a.config.Cluster+"="+owned)
	case machine == "" || instance.Tags[machineTag] != object.Namespace+"/"+machine:
		return a.refuseInstance(instance, "the tag "+machineTag+"="+object.Namespace+"/"+cmp.Or(machine, "MACHINE"))
	}
	all, err := backend.List[awsMachineFields](ctx, a.kubernetes, key(awsMachineKind, "", ""), "")
	if err != nil {
		return err
	}
	rivals := where(all, func(other *awsMachine) bool {
		sameMachine := other.Namespace == object.Namespace && machineOf(other) == machine
		return other.UID != object.UID && (sameMachine || names(other.Fields.providerID(), instance.ID))
	})
	if live := where(rivals, func(other *awsMachine) bool { return other.DeletionTimestamp == nil }); len(live) > 0 {
		return backend.Refuse("instance %s was left running, since %s claims it too", instance.ID, backend.Some(live))
	}
	return checkHolds(ctx, a.kubernetes, rivals)
}

// requireDrain drains a Node that is in this cluster. Of one in a workload cluster, only the Machine can tell.
func (a *attempt) requireDrain(ctx context.Context, object *awsMachine, running []*cloud.Instance) error {
	if len(running) == 0 {
		return nil
	}
	machine, err := backend.Find[machineFields](ctx, a.kubernetes, capi.Key("Machine", object.Namespace, machineOf(object)))
	if err != nil {
		return err
	}
	if err := a.requireOwnMachine(ctx, machine, object); err != nil {
		return err
	}
	var nodes []*node
	for _, instance := range running {
		on, err := a.nodesOn(ctx, instance.ID)
		if err != nil {
			return err
		}
		nodes = append(nodes, on...)
	}
	if err := checkHolds(ctx, a.kubernetes, nodes); err != nil {
		return err
	}
	local := &drain{kubernetes: a.kubernetes, nodes: nodes, manner: machineDrain}
	if machine != nil && clusterapi.DrainWaived(machine) {
		// The waiver lifts no Pod's hold.
		_, _, err := local.pods(ctx)
		return cmp.Or(err, clusterapi.RequireDrained(ctx, a.kubernetes, machine.Raw))
	}
	a.drain = local
	// Any kubelet here can name the instance, so only the Node that the Machine names shows that the drain is ours.
	if machine == nil || slices.ContainsFunc(nodes, func(n *node) bool { return n.Name == machine.Fields.Status.NodeRef.Name }) {
		return nil
	}
	return clusterapi.RequireDrained(ctx, a.kubernetes, machine.Raw)
}

// requireOwnMachine takes nil for a Machine that is gone.
func (a *attempt) requireOwnMachine(ctx context.Context, machine *backend.Object[machineFields], object *awsMachine) error {
	if machine == nil {
		return a.requireNoDrainDue(ctx, object)
	}
	if named := machine.Fields.Spec.InfrastructureRef.Name; named != "" && named != object.Name {
		return backend.Refuse("the instance of %s was left running, since its AWSMachine is %s and not %s", machine, named, object.Name)
	}
	return a.kubernetes.CheckHold(ctx, machine.Raw)
}

// requireNoDrainDue is for an AWSMachine whose Machine is gone, and with it all evidence of a drain.
func (a *attempt) requireNoDrainDue(ctx context.Context, object *awsMachine) error {
	if clusterapi.DrainWaived(object) {
		return nil
	}
	if name := capi.ClusterName(object); name != "" {
		cluster, err := backend.Find[struct{}](ctx, a.kubernetes, capi.Key("Cluster", object.Namespace, name))
		if cluster == nil || (cluster.DeletionTimestamp != nil && !capi.Orphaning(cluster)) {
			return err
		}
	}
	then := "annotate the AWSMachine with machine." + capi.Group + "/exclude-node-draining and replay"
	if a.retrying {
		then = "terminate the instance yourself and retry"
	}
	return backend.Refuse("the instance of %s was left running, since Machine %s is gone and nothing shows that its Node was drained; "+
		"drain it, %s", object, machineOf(object), then)
}
