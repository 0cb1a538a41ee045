package resolve

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

const bucketFinalizer = "example.com/bucket"

var buckets = kube.Kind{Group: "example.com", Version: "v1", Kind: "Bucket", Resource: "buckets", Namespaced: true}

func bucketCatalog(t *testing.T) *catalog.Catalog {
	path := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`entries:
- finalizers: [example.com/bucket]
  optionalHandler: {name: cloud}
  configFoundIn: {region: the console}
  nothingToClean: [{when: "false", reason: never}]`), 0o600))
	known, err := catalog.Load(path)
	require.NoError(t, err)
	return known
}

func TestAnOptionalHandlerIsUsedOnlyIfChosenAndNoRuleSaysOtherwise(t *testing.T) {
	r := rules{known: bucketCatalog(t), strip: true}
	assert.Equal(t, catalog.Inspect, r.builtin(nil, buckets, bucketFinalizer).HandlerName())

	r.chosen, r.onlyPolicies = []string{"cloud"}, true
	assert.Nil(t, r.builtin(nil, buckets, "example.com/other"))
	for _, rule := range []*policy.Rule{nil, {}, {Handler: &policy.Handler{Name: catalog.Inspect}}} {
		assert.Equal(t, "cloud", r.builtin(rule, buckets, bucketFinalizer).HandlerName())
	}
	for _, rule := range []*policy.Rule{{Ignore: true}, {Observe: true}, {Err: errors.New("bad")}, {Handler: &policy.Handler{Name: "http"}}} {
		assert.Nil(t, r.builtin(rule, buckets, bucketFinalizer), "%+v", rule)
	}
}

func TestAnOfferNamesItsObjectsAsShellWords(t *testing.T) {
	s := &Session{Config: Config{
		Catalog: bucketCatalog(t), CarriedFlags: []string{"--data-dir=/my store"},
		Diagnoser: diagnose.Diagnoser{Command: "kubectl lastrites", Flags: []string{"--context=prod"}},
	}}
	item := func(namespace, name string, action Action) *Item {
		object := &kube.Object{Kind: buckets, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, DeletionTimestamp: &metav1.Time{}}}
		return &Item{Object: object, Steps: []*Step{{Finalizer: bucketFinalizer, Action: action, OptionalHandler: "cloud"}}}
	}
	held := item("a", "held", Leave)
	held.leave("it is held")
	items := []*Item{item("a", "$(id)", Leave), item("a", "awaited", Await), held, item("a", "stripped", Strip)}
	for i := range namesPerCommand + 1 {
		items = append(items, item("b", fmt.Sprint(i), Leave))
	}

	offers := s.offers(items)
	require.Len(t, offers, 3)
	assert.Equal(t, "kubectl lastrites resolve 'buckets.example.com/$(id)' buckets.example.com/stripped --namespace=a"+
		" --handler cloud --handler-config region=VALUE '--data-dir=/my store' --context=prod", offers[0].Command)
	assert.Equal(t, []MissingKey{{"region", "the console"}}, offers[0].MissingConfig)
}
