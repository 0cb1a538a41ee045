package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

func TestAnOptionalHandlerIsOfferedWhereItCanHelpAndIsNoDefault(t *testing.T) {
	kind := kube.Kind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"}
	entry := catalog.Builtin().Lookup(kind, "resources-finalizer.argocd.argoproj.io")
	assert.Empty(t, entry.DefaultHandler())
	for destination, want := range map[string]string{
		`{"server": "https://kubernetes.default.svc"}`: "argocd", `{"name": "hub"}`: "argocd", `{"server": "https://edge"}`: "",
	} {
		app, err := kube.NewObject(kind, []byte(`{"kind": "Application", "metadata": {"name": "a"}, "spec": {"destination": `+destination+`}}`))
		require.NoError(t, err)
		assert.Equal(t, want, entry.Offers(app), destination)
	}
}

func TestAMalformedOptionalHandlerIsRefused(t *testing.T) {
	for fields, text := range map[string]string{
		`optionalHandler: {when: "true"}`:           "name is required",
		`optionalHandler: {name: a, when: "1 +"}`:   "optionalHandler: ",
		`optionalHandler: {name: a}, handler: kong`: "not both",
	} {
		_, err := load(t, "entries: [{finalizers: [example.com/a], "+fields+"}]")
		assert.ErrorContains(t, err, text)
	}
}
