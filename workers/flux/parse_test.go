package flux

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

func TestAnIDIsReadAsFluxReadsIt(t *testing.T) {
	for id, want := range map[string]related.Key{
		"shop_web_apps_Deployment": {Namespace: "shop", Name: "web", Group: "apps", Kind: "Deployment"},
		"_shop__Namespace":         {Name: "shop", Kind: "Namespace"},
		"_a__b_c_rbac_ClusterRole": {Name: "a:b_c", Group: "rbac", Kind: "ClusterRole"},
	} {
		key, ok := parseID(id)
		assert.True(t, ok, id)
		assert.Equal(t, want, key)
	}
	for _, id := range []string{"", "a_b_c", "shop___Secret", "shop_web_apps_"} {
		_, ok := parseID(id)
		assert.False(t, ok, id)
	}
}

func TestAKustomizationsTimeoutFollowsItsInterval(t *testing.T) {
	spec := kustomizationSpec{Interval: metav1.Duration{Duration: time.Hour}}
	assert.Equal(t, time.Hour-30*time.Second, spec.timeout())
	spec.Timeout = &metav1.Duration{Duration: time.Second}
	assert.Equal(t, 30*time.Second, spec.timeout())
	assert.Equal(t, 30*time.Second, kustomizationSpec{}.timeout())
}

func TestTheStatusNamesTheReleaseBeforeTheSpecDoes(t *testing.T) {
	long := strings.Repeat("a", 54)
	for fields, want := range map[string]releaseRef{
		`"status": {"storageNamespace": "s", "history": [{"name": "old", "version": 9}, {"name": "new", "version": 10}]}`: {"s", "new", true},

		`"spec": {"storageNamespace": "s"}, "status": {"history": [{"name": "x"}]}`:    {"s", "x", false},
		`"spec": {"targetNamespace": "shop"}, "status": {"storageNamespace": "s"}`:     {"s", "shop-web", false},
		`"status": {"lastReleaseRevision": 3}`:                                         {"home", "web", false},
		`"spec": {"releaseName": "` + long + `"}, "status": {"storageNamespace": "s"}`: {"s", long[:40] + "-a3f01b693925", false},
	} {
		object, err := backend.Decode[helmRelease]([]byte(`{"metadata": {"namespace": "home", "name": "web"}, ` + fields + `}`))
		require.NoError(t, err)
		ref, begun := releaseOf(object)
		assert.True(t, begun, fields)
		assert.Equal(t, want, ref, fields)
	}
}
