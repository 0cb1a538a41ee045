package backendtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// CloudKey is the credential that a stack's servers take to be destroyed.
const CloudKey = "key-that-must-stay-secret"

// Module makes two servers, "db" and then "web". Each is a file in var.cloud,
// and cannot be destroyed while that holds a file named after it with ".stuck".
const Module = `
variable "cloud" {}

resource "terraform_data" "db" {
  input = "${var.cloud}/db"
  provisioner "local-exec" { command = "touch ${self.input}" }
  provisioner "local-exec" {
    when    = destroy
    command = "echo using $CLOUD_KEY; test $${#CLOUD_KEY} = 25 && test ! -e ${self.input}.stuck && rm -f ${self.input}"
  }
}

resource "terraform_data" "web" {
  input      = "${var.cloud}/web"
  depends_on = [terraform_data.db]
  provisioner "local-exec" { command = "touch ${self.input}" }
  provisioner "local-exec" {
    when    = destroy
    command = "test $${#CLOUD_KEY} = 25 && rm -f ${self.input}"
  }
}
`

// Stack is one module's infrastructure, and a namespace for its object.
type Stack struct {
	Kube      *testenv.Cluster
	Namespace string
	// Cloud is the directory that holds the servers.
	Cloud string
	// Backend, Module and Workspace may be changed before anything is applied.
	Backend, Module, Workspace string
	// Login is the Secret that holds [CloudKey].
	Login *kube.Object

	t   testing.TB
	dir string
}

// NewStack keeps its state in its own namespace.
func NewStack(t testing.TB, cluster *testenv.Cluster) *Stack {
	t.Helper()
	define(t, cluster, "terraform-operator/tf.galleybytes.com_terraforms_crd.yaml", "tf.galleybytes.com", "v1beta1", "Terraform", "terraforms")
	s := &Stack{Kube: cluster, Namespace: cluster.Namespace(t), Cloud: t.TempDir(), Module: Module, Workspace: "default", t: t}
	s.Backend = KubernetesBackend(s.Namespace)
	s.Login = cluster.Create(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: cloud-login}, stringData: {CLOUD_KEY: "+
		"%s}}", s.Namespace, CloudKey)
	return s
}

// KubernetesBackend keeps the default workspace in the Secret tfstate-default-network.
func KubernetesBackend(namespace string) string {
	return fmt.Sprintf("terraform {\n  backend \"kubernetes\" {\n    secret_suffix = \"network\"\n    namespace = %q\n    "+
		"in_cluster_config = true\n  }\n}\n", namespace)
}

// Tofu runs the real OpenTofu on the stack as its operator would, after init.
func (s *Stack) Tofu(args ...string) string {
	s.t.Helper()
	if s.dir == "" {
		s.dir = s.t.TempDir()
		outsideCluster := strings.ReplaceAll(s.Backend, "in_cluster_config = true", "")
		require.NoError(s.t, writeFile(filepath.Join(s.dir, "main.tf"), []byte(s.Module+outsideCluster)))
		s.Tofu("init")
	}
	tofu, err := controlplane.Tool("tofu")
	require.NoError(s.t, err)
	cmd := exec.CommandContext(s.t.Context(), tofu, args...)
	cmd.Dir, cmd.Env = s.dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "CHECKPOINT_DISABLE=1", "KUBE_CONFIG_PATH=" + s.Kube.Kubeconfig,
		"TF_VAR_cloud=" + s.Cloud, "TF_WORKSPACE=" + s.Workspace, "CLOUD_KEY=" + CloudKey,
	}
	output, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s", output)
	return string(output)
}

// Apply creates the servers and the state.
func (s *Stack) Apply() *Stack {
	s.t.Helper()
	s.Tofu("apply", "-auto-approve")
	require.Equal(s.t, []string{"db", "web"}, s.Servers())
	return s
}

// Servers lists what exists in the cloud.
func (s *Stack) Servers() (names []string) {
	for _, name := range []string{"db", "web"} {
		if _, err := os.Stat(filepath.Join(s.Cloud, name)); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// Object creates the stack's Terraform, with the status of one whose operator
// failed to destroy it. Its spec is given the YAML fields as a merge patch.
func (s *Stack) Object(name, fields string, args ...any) *kube.Object {
	s.t.Helper()
	object := s.Kube.Create(s.t, `
apiVersion: tf.galleybytes.com/v1beta1
kind: Terraform
metadata: {namespace: %s, name: %s, finalizers: [finalizer.tf.galleybytes.com]}
spec:
  terraformVersion: 1.5.7
  backend: %q
  terraformModule: {inline: %q}
  credentials: [{secretNameRef: {name: cloud-login}}]
  taskOptions: [{for: ["*"], env: [{name: TF_VAR_cloud, value: %q}]}]
`, s.Namespace, name, s.Backend, s.Module, s.Cloud)
	s.Kube.Patch(s.t, object, "spec: {%s}", fmt.Sprintf(fields, args...))
	return s.Stage(object, 2, "init-delete")
}

// Stage sets the status of an object whose task has failed.
func (s *Stack) Stage(object *kube.Object, generation int, task string) *kube.Object {
	s.t.Helper()
	return s.Kube.PatchStatus(s.t, object, `status: {phase: initializing-delete, podNamePrefix: %s-x7k2, lastCompletedGeneration: 0,
		stage: {generation: %d, podType: %s, state: failed, interruptible: true, reason: COMPLETED_SETUP}}`, object.Name, generation, task)
}

// Pod creates the operator's Pod for a task of an object's first generation.
func (s *Stack) Pod(owner *kube.Object, task, phase string) *kube.Object {
	s.t.Helper()
	return s.PodOf(owner, 1, task, phase)
}

// RunConfigMap creates the ConfigMap that the operator leaves for a generation's run.
func (s *Stack) RunConfigMap(owner *kube.Object, generation int) *kube.Object {
	s.t.Helper()
	return s.Kube.Create(s.t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s-x7k2-v%d, ownerReferences: [%s]}}",
		s.Namespace, owner.Name, generation, ownerReference(owner))
}

// PodOf is [Stack.Pod] for any generation.
func (s *Stack) PodOf(owner *kube.Object, generation int, task, phase string) *kube.Object {
	s.t.Helper()
	account := s.Kube.Create(s.t, "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, generateName: tf-}}", s.Namespace)
	pod := s.Kube.Create(s.t, `
apiVersion: v1
kind: Pod
metadata: {namespace: %s, generateName: %s-x7k2-v%d-%[4]s-, labels: {app.kubernetes.io/instance: %[4]s}, ownerReferences: [%s]}
spec: {serviceAccountName: %s, restartPolicy: Never, containers: [{name: task, image: task}]}
`, s.Namespace, owner.Name, generation, task, ownerReference(owner), account.Name)
	return s.Kube.PatchStatus(s.t, pod, "status: {phase: %s}", phase)
}

func ownerReference(owner *kube.Object) string {
	ref := owner.Reference()
	return fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}", ref.APIVersion, ref.Kind, ref.Name, ref.UID)
}
