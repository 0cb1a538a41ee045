package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

func TestAFileWaivesNoBuiltInUseAndFreesNoFinalizer(t *testing.T) {
	const finalizer = "kubernetes.io/pvc-protection"
	known, err := load(t, `
entries:
- finalizers: [`+finalizer+`]
  kinds: [PersistentVolumeClaim]
  usedBy: [{kind: Pod, when: "true", drainedBy: aws}]
  alsoRemoves: [example.com/other]`)
	require.NoError(t, err)

	claim := &kube.Object{Kind: kube.Kind{Version: "v1", Kind: "PersistentVolumeClaim"}}
	builtin := catalog.Builtin().UsesOf(claim, finalizer)
	require.NotEmpty(t, builtin)
	assert.Subset(t, known.UsesOf(claim, finalizer), builtin)
	assert.Empty(t, known.Lookup(claim.Kind, finalizer).AlsoRemoves)
}
