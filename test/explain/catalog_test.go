package explain

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
)

func TestAShownEntryIsAFileToStartFrom(t *testing.T) {
	t.Parallel()
	const finalizer = "strimzi.io/topic-operator"
	cluster := testenv.SharedCluster(t)
	assert.Contains(t, cluster.Lastrites(t, "catalog", "list").Stdout, finalizer)
	assert.Equal(t, 1, cluster.Lastrites(t, "catalog", "show", "example.com/unknown").ExitCode)

	shown := cluster.Lastrites(t, "catalog", "show", finalizer).Stdout
	check := func(topic string) testenv.Output {
		path := filepath.Join(t.TempDir(), "ours.yaml")
		require.NoError(t, os.WriteFile(path, []byte(shown+`samples:
- name: ours
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaTopic, metadata: {name: clicks, finalizers: [`+finalizer+`]}}
  leftBehind: [{type: kafka/topic, id: `+topic+`}]
`), 0o600))
		return cluster.Lastrites(t, "catalog", "check", path)
	}
	right := check("clicks")
	assert.Zero(t, right.ExitCode, right.Stdout+right.Stderr)
	wrong := check("views")
	assert.Equal(t, 1, wrong.ExitCode)
	assert.Contains(t, wrong.Stdout, `sample "ours"`)
}
