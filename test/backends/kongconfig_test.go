package backends_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/view"
)

// stuckDomain is a gateway whose Domain has been deleted. Its Kong rejects each deletion while locked.
type stuckDomain struct {
	gateway
	store
	locked *atomic.Bool
}

func newStuckDomain(t *testing.T, cluster *testenv.Cluster) stuckDomain {
	locked := &atomic.Bool{}
	g := newGateway(t, cluster, backendtest.KongOptions{Intercept: func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		rejects := r.Method == http.MethodDelete && locked.Load()
		if rejects {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return rejects
	}})
	cluster.Delete(t, g.domain)
	return stuckDomain{g, newStore(t, cluster), locked}
}

func (d stuckDomain) plannedStep(flags ...string) *resolve.Step {
	var plan view.Plan
	out := d.resolve(d.domain, "", append(flags, "--dry-run", "-o", "json")...)
	require.NoError(d.t, json.Unmarshal([]byte(succeeded(d.t, out)), &plan))
	return plan.Items[0].Steps[0]
}

func (d stuckDomain) orphan() testenv.Orphan {
	orphans := testenv.Items[testenv.Orphan](d.t, d.must("orphans", "list", "-o", "json"))
	require.Len(d.t, orphans, 1)
	return orphans[0]
}

func (d stuckDomain) retry(flags ...string) testenv.Output {
	return d.cluster.Lastrites(d.t, slices.Concat([]string{"orphans", "retry", d.orphan().ID, "--yes"}, flags, d.flags)...)
}

func refused(t *testing.T, out testenv.Output, why string) {
	t.Helper()
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stderr, why)
}

// Another test deletes the Domains' CRD, so this one is not parallel and leaves no Domain.
func TestKongsConfigFromTheCommandLine(t *testing.T) {
	cluster := testenv.SharedCluster(t)

	t.Run("the plan says what it lacks", func(t *testing.T) {
		d := newStuckDomain(t, cluster)
		defer backendtest.Strip(t, cluster, d.domain)
		text := succeeded(t, d.resolve(d.domain, "", "--dry-run"))
		assert.NotContains(t, text, "clean with kong")
		for _, said := range []string{"lacks the config url", "--handler-config url=VALUE", "--kong-server", "--strip", "shop.example"} {
			assert.Contains(t, text, said)
		}

		step := d.plannedStep()
		assert.Equal(t, resolve.Leave, step.Action)
		require.Len(t, step.MissingConfig, 1)
		assert.Equal(t, "url", step.MissingConfig[0].Key)
		assert.Contains(t, step.MissingConfig[0].FoundIn, "--kong-server")

		stripping := d.plannedStep("--strip")
		assert.Equal(t, resolve.Strip, stripping.Action)
		assert.Equal(t, step.MissingConfig, stripping.MissingConfig)

		configured := d.plannedStep("--handler-config", "url="+d.URL)
		assert.Equal(t, resolve.Clean, configured.Action)
		assert.Equal(t, []string{"url"}, configured.GivenConfig)
		assert.Empty(t, configured.MissingConfig)
		assert.Len(t, configured.Deletes, len(d.own))

		cluster.Patch(t, d.domain, `metadata: {annotations: {lastrites.dev/hold: ""}}`)
		assert.Nil(t, d.plannedStep().WaysOut, "neither way gets past a hold")
	})

	t.Run("a setting that is of no use stops even a strip", func(t *testing.T) {
		d := newStuckDomain(t, cluster)
		defer backendtest.Strip(t, cluster, d.domain)
		strip := func(policy, pair string) testenv.Output {
			return d.resolve(d.domain, policy, "--strip", "--yes", "--handler-config", pair)
		}
		refused(t, strip("", d.URL), "is not KEY=VALUE")
		refused(t, strip("", "url=kong-admin:8001"), `field "url" must be a URL`)
		refused(t, strip("", "skipDrain=true"), "no handler in the plan has that key; it uses kong")
		refused(t, strip(d.policy, "url="+d.URL+"/other"), "rule kong/domains-and-services sets that key itself")

		assert.NotEmpty(t, cluster.Get(t, d.domain).Finalizers)
		assert.Subset(t, d.Names(), d.own)
		assert.Empty(t, d.must("ledger", "export"))
	})

	t.Run("a policy file may leave the address to the flag", func(t *testing.T) {
		d := newStuckDomain(t, cluster)
		policy := strings.Replace(d.policy, "url: "+d.URL, "timeout: 20s", 1)
		refused(t, d.resolve(d.domain, policy, "--yes"), `"url" is required`)
		succeeded(t, d.resolve(d.domain, policy, "--yes", "--handler-config", "url="+d.URL))
		assert.Equal(t, d.lookAlikes, d.Names())
	})

	t.Run("a rejected login has two ways out, and no output has the password", func(t *testing.T) {
		d := newStuckDomain(t, cluster)
		d.locked.Store(true)
		login := "--handler-config=url=" + strings.Replace(d.URL, "//", "//admin:hunter2@", 1)

		stopped := d.resolve(d.domain, "", "--yes", login)
		assert.Equal(t, 1, stopped.ExitCode)
		for _, said := range []string{"CredentialsRejected", "correct the login, and run this command again", "Or add --strip", d.own[0]} {
			assert.Contains(t, stopped.Stdout, said)
		}
		var result view.Result
		asJSON := d.resolve(d.domain, "", "--yes", "-o", "json", login)
		require.NoError(t, json.Unmarshal([]byte(asJSON.Stdout), &result))
		ways := result.Left[0].Steps[0].WaysOut
		require.NotNil(t, ways)
		letters := d.must("dlq", "list", "-o", "json")

		stripped := d.resolve(d.domain, "", "--yes", "--strip", login)
		assert.NotContains(t, succeeded(t, stripped), "add --strip")
		assert.Equal(t, d.orphan().Resources, ways.Leaves)
		assert.NotContains(t, strings.Join([]string{
			stopped.Stdout, stopped.Stderr, asJSON.Stdout, letters, stripped.Stdout, stripped.Stderr,
			d.must("ledger", "list", "-o", "json"), d.must("orphans", "show", d.orphan().ID, "-o", "json"),
		}, ""), "hunter2")

		d.locked.Store(false)
		succeeded(t, d.retry())
		assert.Equal(t, d.lookAlikes, d.Names())
	})

	t.Run("a strip with no address names the host, and a retry deletes nothing by that", func(t *testing.T) {
		d := newStuckDomain(t, cluster)
		succeeded(t, d.resolve(d.domain, "", "--strip", "--yes"))
		cluster.AwaitGone(t, d.domain)
		assert.Contains(t, d.orphan().Resources[0].ID, "shop.example")
		assert.Contains(t, d.must("orphans", "list"), "shop.example")

		policy := filepath.Join(t.TempDir(), "policy.yaml")
		require.NoError(t, os.WriteFile(policy, []byte(d.policy), 0o600))
		refused(t, d.retry(), "--handler-config url=URL")
		refused(t, d.retry("--policy", policy), d.own[0])
		refused(t, d.retry("--handler-config", "url="+d.URL), d.own[0])
		assert.Subset(t, d.Names(), d.own)

		d.Edit(func(entries []backendtest.KongEntry) []backendtest.KongEntry { return entries[:len(d.lookAlikes)] })
		succeeded(t, d.retry("--policy", policy))
	})
}
