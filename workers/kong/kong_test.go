package kong_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/kong"
	"github.com/lastrites/lastrites/workers/workertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type (
	entry   = backendtest.KongEntry
	options = backendtest.KongOptions
)

var (
	handler = kong.New()
	retrier = handler.(capability.Retrier)
)

// site is a Domain for acme.example, and a Kong.
type site struct {
	*backendtest.Kong
	t       *testing.T
	cluster *testenv.Cluster
	domain  *kube.Object
	// others are the entries that must survive.
	others []string
}

func newSite(t *testing.T, options options) *site {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	s := &site{Kong: backendtest.NewKong(t, options), t: t, cluster: cluster}
	s.domain = backendtest.Domain(t, cluster, cluster.Namespace(t), "acme", "primary: acme.example")
	return s
}

// stocked gives the Domain three entries, each after some that only look like its own.
func stocked(t *testing.T, options options) *site {
	s := newSite(t, options)
	if options.Legacy {
		s.others = []string{
			s.api("notacme.example", "1"), s.api("acmeXexample", "1"), s.api("www.acme.example", "1"), s.api("acme.example.org", "1"),
			"acme.example~elsewhere~300030", "acme.example",
		}
		s.AddAPIs(slices.Concat(s.others[:3], []string{s.api("acme.example", "300030")}, s.others[3:],
			[]string{s.api("acme.example", "a1"), s.api("acme.example", "b2")})...)
		return s
	}
	own, other := []string{"managed-by-ingress-controller", "k8s-uid:" + string(s.domain.UID)}, []string{"k8s-name:acme",
		"k8s-uid:" + string(s.domain.UID) + "0"}
	s.others = []string{"other-upstream", "other-service", "other-route", "untagged-route"}
	s.Add(
		entry{Collection: "upstreams", Name: "other-upstream", Tags: other},
		entry{Collection: "services", Name: "other-service", Tags: other, Host: "other-upstream"},
		entry{Collection: "routes", Name: "other-route", Tags: other, Service: "other-service"},
		entry{Collection: "routes", Name: "untagged-route"},
		entry{Collection: "upstreams", Name: "upstream", Tags: own},
		entry{Collection: "services", Name: "service", Tags: own, Host: "upstream"},
		entry{Collection: "routes", Name: "route", Tags: own, Service: "service"},
	)
	return s
}

func (s *site) api(host, hash string) string { return host + "~" + s.domain.Namespace + "~" + hash }

func (s *site) delete(config string) workers.Request {
	return backendtest.Delete(s.t, s.cluster, s.domain, fmt.Sprintf("{url: %q, %s}", s.URL, config))
}

func (s *site) requireFailure(request workers.Request, reason workers.Reason, text string) workers.Result {
	s.t.Helper()
	result, err := handler.Clean(s.t.Context(), request)
	capitest.RequireFailure(s.t, err, reason, text)
	return result
}

func names(resources []workers.Resource) (names []string) {
	for _, resource := range resources {
		names = append(names, resource.Name)
	}
	return names
}

func eachVersion(t *testing.T, test func(*testing.T, options)) {
	t.Parallel()
	t.Run("0.11", func(t *testing.T) { test(t, options{Legacy: true}) })
	t.Run("3.x", func(t *testing.T) { test(t, options{}) })
}

func TestOwnEntriesGoAsPlannedAndLookAlikesStay(t *testing.T) {
	eachVersion(t, func(t *testing.T, version options) {
		s := stocked(t, version)
		request, before := s.delete(""), s.Names()

		plan, err := handler.(capability.Planner).Plan(t.Context(), request)
		require.NoError(t, err)
		assert.Len(t, plan, 3)
		assert.Equal(t, before, s.Names())

		assert.Equal(t, plan, backendtest.RequireCleaned(t, handler, request, "listed 3").Deleted)
		assert.Equal(t, s.others, s.Names())
	})
}

func TestContract(t *testing.T) {
	eachVersion(t, func(t *testing.T, version options) {
		t.Parallel()
		workertest.Run(t, func(t *testing.T) workertest.Fixture {
			s := stocked(t, version)
			return workertest.Fixture{
				Handler: handler, Request: s.delete(""),
				Exists: func() bool { return len(s.Names()) > len(s.others) },
				Remove: func() {
					s.Edit(func(all []entry) []entry {
						return slices.DeleteFunc(all, func(e entry) bool { return !slices.Contains(s.others, e.Name) })
					})
				},
				Verify: func() error {
					assert.Equal(t, s.others, s.Names())
					return nil
				},
			}
		})
	})
}

func TestEveryDeletionsAnswerIsLost(t *testing.T) {
	eachVersion(t, func(t *testing.T, version options) {
		version.Intercept = func(w http.ResponseWriter, r *http.Request, kong http.Handler) bool {
			if r.Method == http.MethodDelete {
				kong.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusBadGateway)
			}
			return r.Method == http.MethodDelete
		}
		s := stocked(t, version)
		request := s.delete("")
		for left := 3; left > 0; left-- {
			assert.Len(t, s.requireFailure(request, workers.CleanupFailed, "502").Remaining, left)
		}
		backendtest.RequireCleaned(t, handler, request, "listed 0")
		assert.Equal(t, s.others, s.Names())
	})
}

func TestAServiceLosesTheAPIsThatProxyToIt(t *testing.T) {
	s := newSite(t, options{Legacy: true})
	namespace := s.domain.Namespace
	service := s.cluster.Create(t, "{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: shop, finalizers: "+
		"[kolihub.io/kong]}, spec: {ports: [{port: 80}]}}", namespace)
	for i, upstream := range []string{"http://shop.%s.svc.cluster.local:80", "https://shop.%s.svc.cluster.local:443",
		"http://myshop.%s.svc.cluster.local:80", "http://shop.%s.svcs.example:80"} {
		s.Add(entry{Collection: "apis", Name: s.api("acme.example", fmt.Sprint(i)), UpstreamURL: fmt.Sprintf(upstream, namespace)})
	}
	backendtest.RequireCleaned(t, handler, backendtest.Delete(t, s.cluster, service, "url: "+s.URL), "listed 2")
	assert.Equal(t, []string{s.api("acme.example", "2"), s.api("acme.example", "3")}, s.Names())
}

func TestARouteThatWasCarriedOverFromAnAPIGoes(t *testing.T) {
	s := newSite(t, options{})
	s.Add(entry{Collection: "routes", Name: s.api("acme.example", "300030")})
	backendtest.RequireCleaned(t, handler, s.delete(""), "listed 1")
	assert.Empty(t, s.Names())
}

func TestAHostileDomainGainsNothing(t *testing.T) {
	s := stocked(t, options{Legacy: true})
	before, attacker := s.Names(), s.cluster.Namespace(t)
	for i, spec := range []string{"primary: acme.example", `primary: ".*"`, fmt.Sprintf(`primary: "acme.example~%s"`, s.domain.Namespace),
		`primary: ""`, `primary: "../apis"`} {
		hostile := backendtest.Domain(t, s.cluster, attacker, fmt.Sprint("d", i), spec)
		backendtest.RequireCleaned(t, handler, backendtest.Delete(t, s.cluster, hostile, "url: "+s.URL), "listed 0")
	}
	assert.Equal(t, before, s.Names())
}

func TestADuplicateLeavesTheEntriesToTheDomainThatStays(t *testing.T) {
	s := stocked(t, options{Legacy: true})
	before := s.Names()
	duplicate := backendtest.Domain(t, s.cluster, s.domain.Namespace, "duplicate", "primary: example, sub: acme")
	request := backendtest.Delete(t, s.cluster, duplicate, "url: "+s.URL)
	backendtest.RequireCleaned(t, handler, request, "/acme claims the same entries")
	assert.Equal(t, before, s.Names())

	backendtest.RequireCleaned(t, handler, s.delete(""), "listed 3")
}

func TestWhatOthersStillUseStays(t *testing.T) {
	t.Parallel()
	for text, user := range map[string]entry{
		"still has routes": {Collection: "routes", Name: "guest", Service: "service"},
		"still serves":     {Collection: "services", Name: "guest", Host: "upstream"},
	} {
		t.Run(text, func(t *testing.T) {
			s := stocked(t, options{})
			s.Add(user)
			result := s.requireFailure(s.delete(""), workers.CleanupFailed, text)
			assert.Contains(t, names(result.Deleted), "route")
			assert.Contains(t, names(result.Remaining), "upstream")
			assert.Subset(t, s.Names(), []string{"guest", "upstream"})
		})
	}
}

func TestNoAnswerButKongsOwnCountsAsGone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// on is part of the requests that get the answer.
		on, body string
		status   int
		reason   workers.Reason
		text     string
	}{
		"the proxy port":          {"GET", `{"message": "no Route matched"}`, 404, workers.Refused, "not its proxy"},
		"a web page":              {"GET", "<html>", 200, workers.CleanupFailed, "not a page"},
		"another JSON API":        {"GET", "{}", 200, workers.CleanupFailed, "not a page"},
		"a redirect":              {"GET", "", 302, workers.Refused, "302"},
		"a forbidden list":        {"GET /routes", "", 403, workers.CredentialsRejected, "403"},
		"a failing second page":   {"offset=", "", 500, workers.CleanupFailed, "500"},
		"a missing second page":   {"offset=", "", 404, workers.CleanupFailed, "404"},
		"pages that never end":    {"GET /routes", `{"data": [], "offset": "a", "next": "/routes"}`, 200, workers.CleanupFailed, "no new offset"},
		"a deletion that is lost": {"DELETE", "", 204, workers.CleanupFailed, "still in Kong"},
		"a DB-less workspace":     {"DELETE", "cannot remove 'routes' entities when not using a database", 405, workers.Refused, "DB-less"},
	} {
		t.Run(name, func(t *testing.T) {
			s := stocked(t, options{Intercept: func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				if !strings.Contains(r.Method+" "+r.RequestURI, c.on) {
					return false
				}
				w.Header().Set("Location", "/moved")
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
				return true
			}})
			before := s.Names()
			assert.NotEmpty(t, s.requireFailure(s.delete(""), c.reason, c.text).Remaining)
			assert.Equal(t, before, s.Names())
		})
	}
}

func TestDBLessIsRefused(t *testing.T) {
	s := stocked(t, options{DBLess: true})
	s.requireFailure(s.delete(""), workers.Refused, "is DB-less")
}

func TestSilenceIsUnreachableAndSaysWhatToLookFor(t *testing.T) {
	s := stocked(t, options{Intercept: func(http.ResponseWriter, *http.Request, http.Handler) bool { panic(http.ErrAbortHandler) }})
	result := s.requireFailure(s.delete(""), workers.Unreachable, s.URL)
	assert.Contains(t, result.Remaining[0].ID, "named "+s.api("acme.example", "*"))
}

func TestTokenAndCA(t *testing.T) {
	s := stocked(t, options{TLS: true, Token: "right-token"})
	token := fmt.Sprintf("tokenSecret: {namespace: %s, name: kong, key: token}", s.domain.Namespace)
	request := s.delete(fmt.Sprintf("%s, ca: %q", token, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	s.requireFailure(request, workers.CredentialsMissing, "there is no Secret")

	secret := s.cluster.Create(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: kong}, stringData: {token: "+
		"wrong-token}}", s.domain.Namespace)
	s.requireFailure(request, workers.CredentialsRejected, "Invalid credentials: [redacted]")

	s.cluster.Patch(t, secret, `stringData: {token: "right-token\r\n"}`)
	s.requireFailure(s.delete(token), workers.CleanupFailed, "certificate")
	backendtest.RequireCleaned(t, handler, request, "listed 3")
}

// stripped returns the request and the record of a Domain that Kong would not delete for.
func stripped(t *testing.T, failing string) (*site, workers.Request, []workers.Resource) {
	var mended atomic.Bool
	s := stocked(t, options{Legacy: true, Intercept: func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		fails := r.Method == failing && !mended.Load()
		if fails {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return fails
	}})
	request := s.delete("")
	orphans := s.requireFailure(request, workers.CleanupFailed, "503").Remaining
	backendtest.Strip(t, s.cluster, s.domain)
	mended.Store(true)
	return s, request, orphans
}

func TestRetry(t *testing.T) {
	t.Parallel()
	t.Run("deletes the recorded IDs and no newer entry", func(t *testing.T) {
		s, request, orphans := stripped(t, http.MethodDelete)
		s.AddAPIs(s.api("acme.example", "c3"))
		for range 2 {
			result, err := retrier.Retry(t.Context(), request, orphans)
			require.NoError(t, err)
			assert.Equal(t, workers.Cleaned, result.Outcome)
			assert.Equal(t, append(s.others, s.api("acme.example", "c3")), s.Names())
		}
	})
	t.Run("leaves what a live Domain claims", func(t *testing.T) {
		s, request, orphans := stripped(t, http.MethodDelete)
		backendtest.Domain(t, s.cluster, s.domain.Namespace, "successor", "primary: acme.example")
		_, err := retrier.Retry(t.Context(), request, orphans)
		capitest.RequireFailure(t, err, workers.Refused, "successor now claims")
		assert.Len(t, s.Names(), len(s.others)+3)
	})
	t.Run("leaves an entry that was renamed", func(t *testing.T) {
		s, request, orphans := stripped(t, http.MethodDelete)
		s.Edit(func(all []entry) []entry {
			all[len(all)-1].Name = "adopted"
			return all
		})
		_, err := retrier.Retry(t.Context(), request, orphans)
		capitest.RequireFailure(t, err, workers.Refused, "no longer marked")
		assert.Len(t, s.Names(), len(s.others)+3)
	})
	t.Run("with no IDs names the entries, and closes once they are gone", func(t *testing.T) {
		s, request, orphans := stripped(t, http.MethodGet)
		_, err := retrier.Retry(t.Context(), request, orphans)
		capitest.RequireFailure(t, err, workers.Refused, s.api("acme.example", "a1"))
		assert.Len(t, s.Names(), len(s.others)+3)

		s.Edit(func([]entry) []entry { return nil })
		result, err := retrier.Retry(t.Context(), request, orphans)
		require.NoError(t, err)
		assert.Equal(t, workers.Cleaned, result.Outcome)
	})
}

func TestConfig(t *testing.T) {
	check := handler.(capability.ConfigChecker).CheckConfig
	require.NoError(t, check([]byte(`{"url": "http://kong-admin:8001", "clusterDNS": "svc.example"}`)))
	for config, text := range map[string]string{
		``:                                       `"url" is required`,
		`{"url": "kong-admin:8001"}`:             "http://",
		`{"url": "http://k", "token": "x"}`:      `"token"`,
		`{"url": "http://k", "clusterDNS": "A"}`: "clusterDNS",
	} {
		assert.ErrorContains(t, check([]byte(config)), text)
	}
}
