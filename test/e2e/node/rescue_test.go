//go:build e2e

package node_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
)

func TestAPodGoesOnUsingAClaimThatIsRescued(t *testing.T) {
	cluster := namedCluster(t)
	s := &site{Release: &charttest.Release{Kube: cluster}, tenant: cluster.Namespace(t), toolbox: setting(t, "E2E_TOOLBOX_IMAGE")}
	s.deleteAfterwards(t, s.tenant)
	in := func(pod, script string) string {
		return s.kubectl(t, "exec", "-n", s.tenant, pod, "--", "sh", "-c", script)
	}
	start := func(name string) *kube.Object {
		pod := cluster.Create(t, `
apiVersion: v1
kind: Pod
metadata: {namespace: %s, name: %s}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext: {runAsUser: 65532, fsGroup: 65532}
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
  containers: [{name: main, image: %q, command: [cat], stdin: true, volumeMounts: [{name: data, mountPath: /data}]}]
`, s.tenant, name, s.toolbox)
		s.kubectl(t, "wait", "-n", s.tenant, "pod/"+name, "--for=condition=Ready", "--timeout=3m")
		return cluster.Get(t, pod)
	}
	field := func(object *kube.Object, path string) string { return gjson.GetBytes(object.Body, path).String() }

	s.kubectl(t, "wait", "-n", s.tenant, "serviceaccount/default", "--for=create")
	claim := cluster.Create(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: data},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, s.tenant)
	pod := start("first")
	in("first", "echo before > /data/orders")
	volume, err := cluster.Client.Get(t.Context(), kube.Volumes, "", field(cluster.Get(t, claim), "spec.volumeName"))
	require.NoError(t, err)
	cluster.Patch(t, volume, "{spec: {persistentVolumeReclaimPolicy: Delete}}")

	cluster.Delete(t, claim)
	out := s.lastrites(t, "rescue", "pvc/data", "-n", s.tenant, "--yes", "--data-dir", t.TempDir())
	require.Zero(t, out.ExitCode, out.Stderr)
	t.Log(out.Stdout)

	rescued := cluster.Get(t, claim)
	volume = cluster.Get(t, volume)
	assert.NotEqual(t, claim.UID, rescued.UID)
	assert.False(t, rescued.Terminating())
	assert.EqualValues(t, rescued.UID, field(volume, "spec.claimRef.uid"))
	assert.Equal(t, "Delete", field(volume, "spec.persistentVolumeReclaimPolicy"))
	assert.Equal(t, "before\nafter\n", in("first", "echo after >> /data/orders && cat /data/orders"))

	// Another Pod's start shows that the kubelet has looked at the claim again.
	second := start("second")
	assert.Equal(t, "before\nafter\n", in("first", "cat /data/orders"))
	const container = "status.containerStatuses.0.containerID"
	assert.Equal(t, field(pod, container), field(cluster.Get(t, pod), container))

	// The original would have gone with its last Pod.
	cluster.Delete(t, pod, second)
	cluster.AwaitGone(t, pod, second)
	start("third")
	assert.Equal(t, "before\nafter\n", in("third", "cat /data/orders"))
}
