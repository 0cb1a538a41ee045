package backendtest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

var podKind = kube.Kind{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true}

// Sandbox creates a namespace that admits only restricted Pods.
func Sandbox(t testing.TB, cluster *testenv.Cluster) string {
	t.Helper()
	return cluster.Create(t, `{apiVersion: v1, kind: Namespace, metadata: {name: %s,
		labels: {pod-security.kubernetes.io/enforce: restricted}}}`,
		testenv.Unique("sandbox")).Name
}

// PathWithTofu is this machine's PATH, with the tests' OpenTofu first.
func PathWithTofu() (string, error) {
	tofu, err := controlplane.Tool("tofu")
	return filepath.Dir(tofu) + string(os.PathListSeparator) + os.Getenv("PATH"), err
}

// RunPods stands in for a kubelet. It runs each Pod's command on this machine,
// with the Pod's environment and with directories in place of its volumes.
func RunPods(t testing.TB, cluster *testenv.Cluster, namespace string) {
	t.Helper()
	path, err := PathWithTofu()
	require.NoError(t, err)
	node := t.TempDir()
	control(t, cluster, podKind, namespace, func(ctx context.Context, object *kube.Object) (*corev1.PodStatus, error) {
		var pod corev1.Pod
		if err := object.Decode(&pod); err != nil {
			return nil, err
		}
		process := container{cluster: cluster, pod: pod, root: filepath.Join(node, pod.Name), env: []string{"PATH=" + path}}
		if err := process.prepare(ctx); err != nil {
			return nil, err
		}
		return process.run(ctx, t)
	})
}

type container struct {
	cluster *testenv.Cluster
	pod     corev1.Pod
	root    string
	env     []string
}

func (c *container) secret(ctx context.Context, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	object, err := c.cluster.Client.Get(ctx, kube.Secrets, c.pod.Namespace, name)
	if err == nil {
		err = object.Decode(&secret)
	}
	return secret.Data, err
}

func (c *container) prepare(ctx context.Context) error {
	spec := c.pod.Spec.Containers[0]
	for _, mount := range spec.VolumeMounts {
		for _, volume := range c.pod.Spec.Volumes {
			if volume.Name != mount.Name {
				continue
			}
			if err := c.mount(ctx, volume, c.root+mount.MountPath); err != nil {
				return err
			}
		}
	}
	for _, variable := range spec.Env {
		data, err := c.secret(ctx, variable.ValueFrom.SecretKeyRef.Name)
		if err != nil {
			return err
		}
		c.env = append(c.env, variable.Name+"="+string(data[variable.ValueFrom.SecretKeyRef.Key]))
	}
	return writeFile(c.root+spec.TerminationMessagePath, nil)
}

func (c *container) mount(ctx context.Context, volume corev1.Volume, dir string) error {
	if volume.Secret == nil {
		return os.MkdirAll(dir, 0o700)
	}
	data, err := c.secret(ctx, volume.Secret.SecretName)
	if err != nil {
		return err
	}
	for _, item := range volume.Secret.Items {
		if err := writeFile(filepath.Join(dir, item.Path), data[item.Key]); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, content []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
}

func (c *container) run(ctx context.Context, t testing.TB) (*corev1.PodStatus, error) {
	spec := c.pod.Spec.Containers[0]
	cmd := exec.CommandContext(ctx, spec.Command[0])
	for _, argument := range spec.Command[1:] {
		if strings.HasPrefix(argument, "/") {
			argument = c.root + argument
		}
		cmd.Args = append(cmd.Args, argument)
	}
	cmd.Env, cmd.Dir = c.env, c.root
	output, err := cmd.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		return nil, err
	}
	phase := corev1.PodSucceeded
	if err != nil {
		phase = corev1.PodFailed
		t.Logf("the log of Pod %s:\n%s", c.pod.Name, output)
	}
	message, err := os.ReadFile(c.root + spec.TerminationMessagePath)
	return &corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{
		Name: spec.Name, Image: spec.Image,
		State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: int32(cmd.ProcessState.ExitCode()), Message: string(message), FinishedAt: metav1.Now(),
		}},
	}}}, err
}
