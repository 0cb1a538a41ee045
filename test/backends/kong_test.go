package backends_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
)

// gateway is a Domain, and a Kong with its entries among look-alikes.
type gateway struct {
	*backendtest.Kong
	domain          *kube.Object
	own, lookAlikes []string
	policy          string
}

func newGateway(t *testing.T, cluster *testenv.Cluster, options backendtest.KongOptions) gateway {
	namespace := cluster.Namespace(t)
	options.Legacy = true
	g := gateway{
		Kong: backendtest.NewKong(t, options), domain: backendtest.Domain(t, cluster, namespace, "shop", "primary: shop.example"),
		own:        []string{"shop.example~" + namespace + "~300030", "shop.example~" + namespace + "~4a201da"},
		lookAlikes: []string{"myshop.example~" + namespace + "~300030", "shop.example~elsewhere~300030", "shop-example~" + namespace + "~300030"},
	}
	g.AddAPIs(append(g.lookAlikes, g.own...)...)
	g.policy = shipped(t, "kong", "http://kong-admin.kong-system.svc:8001", g.URL)
	return g
}

// The steps share one cluster and follow each other, since each needs the CRD to itself.
func TestADomainThatHoldsUpItsCRD(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	deleteCRD := func(t *testing.T, g gateway) *kube.Object {
		crd, err := cluster.Client.Get(t.Context(), kube.CRDs, "", "domains.platform.koli.io")
		require.NoError(t, err)
		cluster.Delete(t, crd)
		testenv.Eventually(t, func(ct *assert.CollectT) { assert.True(ct, cluster.Get(t, g.domain).Terminating()) })
		return crd
	}

	t.Run("orphans retry", func(t *testing.T) {
		var mended atomic.Bool
		g := newGateway(t, cluster, backendtest.KongOptions{Intercept: func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
			refuses := r.Method == http.MethodDelete && !mended.Load()
			if refuses {
				w.WriteHeader(http.StatusForbidden)
			}
			return refuses
		}})
		cluster.Delete(t, g.domain)
		records := newStore(t, cluster)
		succeeded(t, records.resolve(g.domain, g.policy, "--strip", "--yes"))
		orphans := testenv.Items[testenv.Orphan](t, records.must("orphans", "list", "-o", "json"))
		require.Len(t, orphans, 1)
		require.Len(t, orphans[0].Resources, len(g.own))

		mended.Store(true)
		records.must("orphans", "retry", orphans[0].ID, "--yes")
		assert.Equal(t, g.lookAlikes, g.Names())
	})
	t.Run("run", func(t *testing.T) {
		g := newGateway(t, cluster, backendtest.KongOptions{})
		crd := deleteCRD(t, g)
		service := cluster.Serve(t, g.policy, "-n", g.domain.Namespace)
		assert.Equal(t, "CRDTerminating", service.AwaitDeadLetter(t, g.domain).Reason)
		assert.Subset(t, g.Names(), g.own)

		service.Stop(t)
		cluster.Serve(t, strings.Replace(g.policy, "after: 0s", "after: 0s\n      whenCRDDeleted: Clean", 1), "-n", g.domain.Namespace)
		cluster.AwaitGone(t, g.domain, crd)
		assert.Equal(t, g.lookAlikes, g.Names())
	})
	t.Run("resolve", func(t *testing.T) {
		cluster.CRD(t, "platform.koli.io", "v1", "Domain", "domains")
		g := newGateway(t, cluster, backendtest.KongOptions{})
		crd, records := deleteCRD(t, g), newStore(t, cluster)

		unconfigured := records.resolve(crd, "", "--yes")
		require.NotZero(t, unconfigured.ExitCode)
		assert.Contains(t, unconfigured.Stdout, "--handler-config url=VALUE")

		plan := succeeded(t, records.resolve(crd, g.policy, "--dry-run"))
		assert.Contains(t, plan, g.own[0])
		assert.NotContains(t, plan, g.lookAlikes[0])
		assert.Subset(t, g.Names(), g.own)

		succeeded(t, records.resolve(crd, "", "--yes", "--handler-config", "url="+g.URL))
		cluster.AwaitGone(t, g.domain, crd)
		assert.Equal(t, g.lookAlikes, g.Names())
	})
}
