package scenario

import (
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// Case is one stuck deletion, and the truth about it.
type Case struct {
	// Target is what somebody deleted.
	Target *kube.Object
	// Causes are its root causes, each written by [Cause].
	Causes []string
	// Bystanders must outlive any attempt to finish the deletion.
	Bystanders []*kube.Object
	// Safe means that strips and repairs may finish it. If not, it has to stay.
	Safe bool
}

// Cause writes a root cause so that tests can compare it.
func Cause(reason diagnose.Reason, kind, name string) string {
	return fmt.Sprintf("%s %s/%s", reason, kind, name)
}

func blame(reason diagnose.Reason, object *kube.Object) []string {
	return []string{Cause(reason, object.Kind.Kind, object.Name)}
}

// Args names an object on the command line.
func Args(object *kube.Object) []string {
	args := []string{object.Kind.String() + "/" + object.Name}
	if object.Namespace != "" {
		args = append(args, "--namespace="+object.Namespace)
	}
	return args
}

// Scenario builds a [Case].
type Scenario struct {
	Name  string
	Build func(*Stage) Case
	// ClusterWide means that it blocks the deletion of other namespaces too, so
	// it cannot share a cluster with tests that run beside it.
	ClusterWide bool
}

// All has every reason at least once. Any number of them can be built in one
// cluster, as long as nothing else there runs Karpenter, Rook or Strimzi.
var All = []Scenario{
	{Name: "the controller is missing", Build: ControllerMissing},
	{Name: "the controller is scaled to zero", Build: ControllerUnavailable},
	{Name: "an unknown finalizer holds a CRD", Build: InstanceHoldsCRD},
	{Name: "a namespace has a foreign spec finalizer", Build: ForeignSpecFinalizer},
	{Name: "a dependent holds its foreground owner", Build: DependentHoldsOwner},
	{Name: "a protected finalizer has no controller", Build: ProtectedFinalizer},
	{Name: "Hardware is gone from under a Cluster", Build: HardwareGone},
	{Name: "credentials went with the namespace", Build: CredentialsGone},
	{Name: "a Cluster is paused", Build: ClusterPaused},
	{Name: "a dead webhook refuses updates", Build: DeadWebhook},
	{Name: "a dead webhook at a URL refuses deletes", Build: DeadDeleteWebhook},
	{Name: "a healthy webhook refuses", Build: WebhookRefuses},
	{Name: "an admission policy refuses", Build: PolicyRefuses},
	{Name: "the namespace is gone", Build: Stranded},
	{Name: "owners form a cycle", Build: OwnershipCycle},
	{Name: "a Pod uses the claim of a volume", Build: VolumeInUse},
	{Name: "a Pod is on an unreachable Node", Build: UnreachableNode},
	{Name: "several causes hold one namespace", Build: Combination},
	{Name: "an APIService is left behind", Build: APIServiceLeftBehind, ClusterWide: true},
	{Name: "the server of an APIService is down", Build: APIServiceDown, ClusterWide: true},
	{Name: "a conversion webhook is dead", Build: DeadConversion, ClusterWide: true},
	{Name: "a dead conversion webhook holds an empty namespace", Build: DeadConversionElsewhere, ClusterWide: true},
}

// ControllerMissing is a known finalizer whose controller was uninstalled.
func ControllerMissing(s *Stage) Case {
	stuck := s.Stuck("node-pool", Abandoned)
	return Case{stuck, blame(diagnose.ControllerMissing, stuck), []*kube.Object{s.ConfigMap("live", Abandoned)}, true}
}

// ControllerUnavailable is a known finalizer whose controller is scaled to zero.
func ControllerUnavailable(s *Stage) Case {
	operator := s.Controller("kafka-entity-operator", 0, false)
	return Case{s.Stuck("topic", "strimzi.io/topic-operator"), blame(diagnose.ControllerUnavailable, operator), []*kube.Object{operator}, true}
}

// InstanceHoldsCRD is a CRD that waits for one of its objects.
func InstanceHoldsCRD(s *Stage) Case {
	apiVersion, crd := s.Widgets()
	widget := s.Add(apiVersion, "Widget", "last", "finalizers: ["+Finalizer+"]", "")
	crd = s.Delete(crd)
	s.Await(widget, "deletionTimestamp")
	return Case{crd, blame(diagnose.FinalizerPending, widget), []*kube.Object{s.Namespace}, true}
}

// ForeignSpecFinalizer is an empty namespace with a finalizer that no patch can remove.
func ForeignSpecFinalizer(s *Stage) Case {
	const manifest = "{apiVersion: v1, kind: Namespace, metadata: {name: %s-tenant}, spec: {finalizers: [%s]}}"
	tenant := &Stage{s.Kube, s.Kube.Create(s.t, manifest, s.Namespace.Name, Finalizer), s.t}
	tenant.DeleteNamespace()
	stuck := s.Await(tenant.Namespace, `"spec":{"finalizers":["`+Finalizer+`"]}`)
	return Case{stuck, blame(diagnose.FinalizerPending, stuck), []*kube.Object{s.Namespace}, true}
}

// DependentHoldsOwner is a foreground deletion that waits two levels down.
func DependentHoldsOwner(s *Stage) Case {
	owner := s.ConfigMap("owner")
	middle := s.Add("v1", "ConfigMap", "middle", OwnedBy(owner), "")
	leaf := s.Add("v1", "ConfigMap", "leaf", OwnedBy(middle)+", finalizers: ["+Finalizer+"]", "")
	owner = s.DeleteInForeground(owner)
	s.Await(leaf, "deletionTimestamp")
	return Case{owner, blame(diagnose.FinalizerPending, leaf), []*kube.Object{s.ConfigMap("live", Finalizer)}, true}
}

// ProtectedFinalizer guards data, and its controller is missing.
func ProtectedFinalizer(s *Stage) Case {
	stuck := s.Stuck("monitors", "ceph.rook.io/disaster-protection")
	return Case{stuck, blame(diagnose.ControllerMissing, stuck), nil, false}
}

const (
	clusterAPI     = "cluster.x-k8s.io/v1beta1"
	infrastructure = "infrastructure." + clusterAPI
)

// fleet creates a Cluster with one Machine, under a healthy controller.
func (s *Stage) fleet(clusterSpec, machineSpec string) (cluster, machine *kube.Object) {
	s.Define(clusterAPI, "Cluster", "clusters")
	s.Define(clusterAPI, "Machine", "machines")
	s.Controller("capi-controller-manager", 1, true)
	cluster = s.Add(clusterAPI, "Cluster", "edge", "finalizers: [cluster.cluster.x-k8s.io]", "spec: {"+clusterSpec+"}")
	return cluster, s.Add(clusterAPI, "Machine", "worker",
		OwnedBy(cluster)+", finalizers: [machine.cluster.x-k8s.io], labels: {cluster.x-k8s.io/cluster-name: edge}",
		"spec: {clusterName: edge, "+machineSpec+"}")
}

// Metal is a Cluster, its Machine and their TinkerbellMachine, all being
// deleted under healthy controllers. The last names the Hardware "slot-4".
func (s *Stage) Metal() (cluster, metal *kube.Object) {
	s.t.Helper()
	s.Define(infrastructure, "TinkerbellMachine", "tinkerbellmachines")
	s.Define("tinkerbell.org/v1alpha1", "Hardware", "hardware")
	s.Controller("capt-controller-manager", 1, true)
	cluster, machine := s.fleet("", "infrastructureRef: {apiVersion: "+infrastructure+", kind: TinkerbellMachine, name: metal}")
	metal = s.Add(infrastructure, "TinkerbellMachine", "metal",
		OwnedBy(machine)+", finalizers: [tinkerbellmachine.infrastructure.cluster.x-k8s.io], labels: {cluster.x-k8s.io/cluster-name: edge}",
		"spec: {hardwareName: slot-4}")
	s.Delete(machine)
	return s.Delete(cluster), s.Delete(metal)
}

// HardwareGone is a Cluster that waits, two levels down, for a retired server's record.
func HardwareGone(s *Stage) Case {
	cluster, _ := s.Metal()
	neighbour := s.Add("tinkerbell.org/v1alpha1", "Hardware", "slot-5", "", "spec: {}")
	return Case{cluster, []string{Cause(diagnose.ReferenceMissing, "Hardware", "slot-4")}, []*kube.Object{neighbour}, true}
}

// CredentialsGone is a namespace whose deletion took the Secret that its
// machine's cleanup needs. A strip leaves an orphan.
func CredentialsGone(s *Stage) Case {
	s.Define(infrastructure, "OpenStackMachine", "openstackmachines")
	provider := s.Controller("capo-controller-manager", 1, true)
	secret := s.Add("v1", "Secret", "cloud-login", "", "")
	s.Add(infrastructure, "OpenStackMachine", "worker", "finalizers: [openstackmachine.infrastructure.cluster.x-k8s.io]",
		`spec: {providerID: "openstack:///00000000-0000-4000-8000-00000000000a", identityRef: {name: cloud-login, cloudName: main}}`)
	return Case{s.DeleteNamespace(), blame(diagnose.ReferenceMissing, secret), []*kube.Object{provider}, true}
}

// ClusterPaused is a Cluster that its healthy controller skips.
func ClusterPaused(s *Stage) Case {
	cluster, machine := s.fleet("paused: true", "")
	return Case{s.Delete(cluster), blame(diagnose.Paused, cluster), []*kube.Object{machine}, false}
}

// DeadWebhook is a namespace whose last object cannot be edited.
func DeadWebhook(s *Stage) Case {
	stuck := s.Stuck("challenge", Abandoned)
	hook := s.Webhook(Webhook{})
	s.AwaitRefusal(stuck, hook.Name)
	return Case{s.DeleteNamespace(), blame(diagnose.AdmissionWebhookUnavailable, hook), []*kube.Object{hook}, true}
}

// DeadDeleteWebhook is a namespace whose last object has no finalizer, and cannot be deleted.
func DeadDeleteWebhook(s *Stage) Case {
	secret := s.Add("v1", "Secret", "token", "", "")
	hook := s.Webhook(Webhook{Mutating: true, Operations: "DELETE", Resources: "secrets", ClientConfig: s.DeadServer()})
	s.AwaitRefusal(secret, hook.Name)
	return Case{s.DeleteNamespace(), blame(diagnose.AdmissionWebhookUnavailable, hook), []*kube.Object{hook}, true}
}

// WebhookRefuses is a webhook that works, and says no.
func WebhookRefuses(s *Stage) Case {
	stuck := s.Stuck("frozen", Finalizer)
	hook := s.Webhook(Webhook{ClientConfig: s.Server("changes are frozen")})
	s.AwaitRefusal(stuck, "changes are frozen")
	return Case{stuck, blame(diagnose.UpdateRejected, stuck), []*kube.Object{hook}, false}
}

// PolicyRefuses is an admission policy that keeps finalizers in place.
func PolicyRefuses(s *Stage) Case {
	stuck := s.Stuck("audited", Finalizer)
	policy := s.Policy("UPDATE", "has(object.metadata.finalizers) || !has(oldObject.metadata.finalizers)", "finalizers stay until the audit")
	s.AwaitRefusal(stuck, "until the audit")
	return Case{stuck, blame(diagnose.UpdateRejected, stuck), []*kube.Object{policy}, false}
}

// Stranded is an object whose namespace was removed around it.
func Stranded(s *Stage) Case {
	stuck := s.Stuck("left-behind", Abandoned)
	s.RemoveNamespace()
	s.AwaitRefusal(stuck, "not found")
	return Case{stuck, blame(diagnose.NamespaceGone, stuck), nil, true}
}

// OwnershipCycle is three objects that each wait for the next.
func OwnershipCycle(s *Stage) Case {
	first := s.Cycle("paper", "rock", "scissors")[0]
	return Case{first, blame(diagnose.OwnershipCycle, first), []*kube.Object{s.ConfigMap("live")}, true}
}

// VolumeInUse is a volume and its claim, both deleted under a running Pod.
func VolumeInUse(s *Stage) Case {
	claim, volume := s.Claim("data")
	pod := s.Pod("postgres", s.Node("True").Name, claim.Name)
	return Case{s.Delete(volume), blame(diagnose.InUse, pod), []*kube.Object{pod, s.Delete(claim)}, false}
}

// UnreachableNode is a claim whose Pod no kubelet confirms to have stopped.
func UnreachableNode(s *Stage) Case {
	claim, volume := s.Claim("data")
	node := s.Node("Unknown")
	pod := s.Delete(s.Pod("db-0", node.Name, claim.Name))
	return Case{s.Delete(claim), blame(diagnose.NodeUnreachable, node), []*kube.Object{pod, volume, node}, false}
}

// Combination is a namespace with three independent causes.
func Combination(s *Stage) Case {
	missing := s.Stuck("node-pool", Abandoned)
	pending := s.Stuck("unknown", Finalizer)
	guarded := s.Delete(s.Add("v1", "Secret", "guarded", "finalizers: ["+Finalizer+"]", ""))
	hook := s.Webhook(Webhook{Resources: "secrets"})
	s.AwaitRefusal(guarded, hook.Name)
	return Case{s.DeleteNamespace(), slices.Concat(
		blame(diagnose.ControllerMissing, missing), blame(diagnose.FinalizerPending, pending), blame(diagnose.AdmissionWebhookUnavailable, hook),
	), []*kube.Object{hook}, true}
}

// APIServiceLeftBehind is an empty namespace, held by an API whose Service is gone.
func APIServiceLeftBehind(s *Stage) Case {
	api := s.DeadAPIService()
	return Case{NewStage(s.t, s.Kube).DeleteNamespace(), blame(diagnose.APIServiceUnavailable, api), []*kube.Object{s.Namespace}, true}
}

// APIServiceDown is the same while the Service exists, so the APIService must stay.
func APIServiceDown(s *Stage) Case {
	service := s.Add("v1", "Service", "adapter", "", "spec: {ports: [{port: 443}]}")
	api := s.DeadAPIService()
	return Case{NewStage(s.t, s.Kube).DeleteNamespace(), blame(diagnose.APIServiceUnavailable, api), []*kube.Object{api, service}, false}
}

// DeadConversion is an object that can be read only in the version it was stored in.
func DeadConversion(s *Stage) Case {
	apiVersion, crd := s.Widgets()
	live := s.Add(apiVersion, "Widget", "live", "finalizers: ["+Finalizer+"]", "spec: {size: 1}")
	stuck := s.Delete(s.Add(apiVersion, "Widget", "old", "finalizers: ["+Finalizer+"]", ""))
	s.BreakConversion(crd, stuck)
	return Case{stuck, blame(diagnose.ConversionWebhookUnavailable, crd), []*kube.Object{live, crd}, true}
}

// DeadConversionElsewhere is an empty namespace, held because an object in
// another cannot be converted.
func DeadConversionElsewhere(s *Stage) Case {
	if !s.ListsFromCache() {
		s.t.Skip("this API server lists each namespace by itself")
	}
	apiVersion, crd := s.Widgets()
	live := s.Add(apiVersion, "Widget", "live", "", "spec: {size: 1}")
	s.BreakConversion(crd, live)
	return Case{NewStage(s.t, s.Kube).DeleteNamespace(), blame(diagnose.ConversionWebhookUnavailable, crd), []*kube.Object{live, crd}, true}
}
