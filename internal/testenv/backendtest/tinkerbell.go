package backendtest

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

// The Tinkerbell provider's finalizer, before v0.7 and since.
const (
	OldTinkerbellFinalizer = "tinkerbellmachine.infrastructure.cluster.x-k8s.io"
	TinkerbellFinalizer    = "infrastructure.cluster.x-k8s.io/tinkerbellmachine"
)

// Rack is a namespace for Tinkerbell's objects.
type Rack struct {
	Kube      *testenv.Cluster
	Namespace string
	// Finalizer is the one that new objects get.
	Finalizer string

	t    testing.TB
	jobs kube.Kind
}

// NewRack installs the CRDs if need be.
func NewRack(t testing.TB, cluster *testenv.Cluster, namespace string) *Rack {
	t.Helper()
	define(t, cluster, "cluster-api-provider-tinkerbell/infrastructure.cluster.x-k8s.io_tinkerbellmachines.yaml",
		"infrastructure.cluster.x-k8s.io", "v1beta1", "TinkerbellMachine", "tinkerbellmachines")
	for kind, plural := range map[string]string{"Hardware": "hardware", "Template": "templates", "Workflow": "workflows"} {
		define(t, cluster, "tinkerbell/tinkerbell.org_"+plural+".yaml", "tinkerbell.org", "v1alpha1", kind, plural)
	}
	jobs := define(t, cluster, "rufio/bmc.tinkerbell.org_jobs.yaml", "bmc.tinkerbell.org", "v1alpha1", "Job", "jobs")
	return &Rack{Kube: cluster, Namespace: namespace, Finalizer: TinkerbellFinalizer, t: t, jobs: jobs}
}

// Machine creates a TinkerbellMachine with a YAML spec. Its owner may be nil.
func (r *Rack) Machine(name string, owner *kube.Object, spec string, args ...any) *kube.Object {
	r.t.Helper()
	owners := ""
	if owner != nil {
		owners = ownerReference(owner)
	}
	return r.Kube.Create(r.t, `{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: TinkerbellMachine,
		metadata: {namespace: %s, name: %s, finalizers: [%s], ownerReferences: [%s]}, spec: {%s}}`,
		r.Namespace, name, r.Finalizer, owners, fmt.Sprintf(spec, args...))
}

// Hardware creates a provisioned server with a BMC, claimed by a machine.
func (r *Rack) Hardware(name string, machine *kube.Object) *kube.Object {
	r.t.Helper()
	return r.Kube.Create(r.t, `
apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata:
  namespace: %s
  name: %s
  finalizers: [%s]
  labels: {rack: one, v1alpha1.tinkerbell.org/ownerNamespace: %s, v1alpha1.tinkerbell.org/ownerName: %s}
  annotations: {v1alpha1.tinkerbell.org/provisioned: "true"}
spec: {bmcRef: {kind: Machine, name: bmc-%[2]s}}
`, r.Namespace, name, r.Finalizer, machine.Namespace, machine.Name)
}

// Provisioning creates a machine's Template and Workflow.
func (r *Rack) Provisioning(machine *kube.Object) (template, workflow *kube.Object) {
	r.t.Helper()
	create := func(kind string) *kube.Object {
		return r.Kube.Create(r.t, `{apiVersion: tinkerbell.org/v1alpha1, kind: %s, metadata: {namespace: %s, name: %s,
			labels: {capt.tinkerbell.org/machine-name: %[3]s, capt.tinkerbell.org/machine-namespace: %s}}, spec: {}}`,
			kind, r.Namespace, machine.Name, machine.Namespace)
	}
	return create("Template"), create("Workflow")
}

// Jobs lists the BMC Jobs.
func (r *Rack) Jobs() []*kube.Object {
	r.t.Helper()
	jobs, err := r.Kube.Client.List(r.t.Context(), r.jobs, kube.Query{Namespace: r.Namespace})
	require.NoError(r.t, err)
	return jobs
}

type jobStatus struct {
	Conditions []jobCondition `json:"conditions"`
}

type jobCondition struct {
	Type   string                 `json:"type"`
	Status metav1.ConditionStatus `json:"status"`
}

// CompleteJobs stands in for Rufio with BMCs that always obey.
func (r *Rack) CompleteJobs() {
	control(r.t, r.Kube, r.jobs, r.Namespace, func(context.Context, *kube.Object) (*jobStatus, error) {
		return &jobStatus{[]jobCondition{{"Completed", metav1.ConditionTrue}}}, nil
	})
}
