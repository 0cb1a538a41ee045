package kube_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

func TestRereadingTakesOnlyProofForAbsence(t *testing.T) {
	cluster := testenv.SharedCluster(t)
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: reread-%d, namespace: default}, data: {a: b}}"
	var objects []*kube.Object
	for i := range 12 {
		objects = append(objects, cluster.Create(t, configMap, i))
	}
	cluster.Delete(t, objects[0], objects[1])
	cluster.Create(t, configMap, 1)
	nobody := cluster.As(t, "nobody").Client

	for how, objects := range map[string][]*kube.Object{"by name": objects[:3], "by list": objects} {
		for _, reread := range []func(*kube.Client, context.Context, []*kube.Object) []kube.Reading{
			(*kube.Client).Reread, (*kube.Client).RereadMetadata,
		} {
			readings := reread(cluster.Client, t.Context(), objects)
			assert.True(t, kube.Absent(readings[0].Err), how)
			assert.True(t, kube.Absent(readings[1].Err), "%s: its namesake is another object", how)
			require.NoError(t, readings[2].Err, how)
			assert.Equal(t, objects[2].UID, readings[2].Object.UID, how)

			for _, reading := range reread(nobody, t.Context(), objects) {
				assert.ErrorContains(t, reading.Err, "forbidden", how)
				assert.False(t, kube.Absent(reading.Err), how)
			}
		}
		assert.Contains(t, string(cluster.Client.Reread(t.Context(), objects)[2].Object.Body), `"a":"b"`, how)
	}
}
