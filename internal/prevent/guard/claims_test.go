package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
)

func TestAnObservingRuleEndsNoClaimBeforeItsUserLetsGo(t *testing.T) {
	widgets := kube.Kind{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}
	cluster := memcluster.New(t, widgets)
	user := cluster.Add(widgets, "{metadata: {name: w, namespace: team, finalizers: [example.com/cleanup]}}")
	secret := cluster.Add(kube.Secrets, "{metadata: {name: login, namespace: team}}")
	claim := marks.GuardClaim{
		GuardUser: marks.GuardUser{Group: widgets.Group, Kind: widgets.Kind, Name: user.Name, Finalizer: "example.com/cleanup"},
		Keeper:    marks.Keeper{Account: "us"},
	}
	stands := func(mode string) bool {
		policies, err := policy.Parse("test", []byte(`{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p},
			spec: {mode: `+mode+`, rules: [{name: r, match: {finalizers: [example.com/cleanup]}}]}}`), policy.Options{})
		require.NoError(t, err)
		l := &look{
			client: cluster.Client, keeper: claim.Keeper, rules: policy.NewSet(policies...), namespace: "team", watched: true,
			listings: map[schema.GroupKind]func() ([]*kube.Object, error){},
		}
		return l.stands(t.Context(), secret, claim, false)
	}
	assert.False(t, stands("Enforce"))
	assert.True(t, stands("Observe"))
	cluster.Patch(user, "{metadata: {finalizers: null}}")
	assert.False(t, stands("Observe"))
}
