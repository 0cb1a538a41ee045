package backendtest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

// kongPage is far below any size asked for, so that every list has pages.
const kongPage = 2

// KongEntry is an API, a route, a service or an upstream.
type KongEntry struct {
	Collection  string   `json:"-"`
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Tags        []string `json:"tags"`
	UpstreamURL string   `json:"upstream_url,omitempty"`
	Host        string   `json:"host,omitempty"`
	// Service is the name of a route's service.
	Service string `json:"-"`
}

// KongOptions chooses which Kong to be. The zero value is 3.x with a database.
type KongOptions struct {
	// Legacy is 0.11, which has /apis and nothing else.
	Legacy, DBLess, TLS bool
	// Token is required in Kong-Admin-Token, if set.
	Token string
	// Intercept sees each request first, and reports whether it answered.
	Intercept func(w http.ResponseWriter, r *http.Request, kong http.Handler) bool
}

// Kong is an Admin API, written from Kong's source.
type Kong struct {
	*httptest.Server
	options KongOptions

	mu      sync.Mutex
	entries []KongEntry
	added   int
}

// NewKong serves on loopback until the test ends.
func NewKong(t testing.TB, options KongOptions) *Kong {
	k := &Kong{options: options}
	k.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if options.Intercept == nil || !options.Intercept(w, r, http.HandlerFunc(k.serve)) {
			k.serve(w, r)
		}
	}))
	if options.TLS {
		k.StartTLS()
	} else {
		k.Start()
	}
	t.Cleanup(k.Close)
	return k
}

// Add stores entries under new IDs.
func (k *Kong) Add(entries ...KongEntry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, entry := range entries {
		k.added++
		entry.ID = fmt.Sprintf("00000000-0000-4000-8000-%012d", k.added)
		k.entries = append(k.entries, entry)
	}
}

// AddAPIs stores legacy APIs by name.
func (k *Kong) AddAPIs(names ...string) {
	for _, name := range names {
		k.Add(KongEntry{Collection: "apis", Name: name})
	}
}

// Edit changes the entries behind the API's back.
func (k *Kong) Edit(change func([]KongEntry) []KongEntry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.entries = change(k.entries)
}

// Names lists what is stored, oldest first.
func (k *Kong) Names() (names []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, entry := range k.entries {
		names = append(names, entry.Name)
	}
	return names
}

func (k *Kong) serve(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	collection, id, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	served := []string{"routes", "services", "upstreams"}
	if k.options.Legacy {
		served = []string{"apis"}
	}
	i := slices.IndexFunc(k.entries, func(e KongEntry) bool { return e.Collection == collection && (e.ID == id || e.Name == id) })
	switch {
	case r.Header.Get("Kong-Admin-Token") != k.options.Token:
		kongError(w, http.StatusUnauthorized, "Invalid credentials: "+r.Header.Get("Kong-Admin-Token"))
	case collection == "" && k.options.DBLess:
		fmt.Fprint(w, `{"configuration": {"database": "off"}}`)
	case collection == "":
		fmt.Fprint(w, `{"configuration": {"database": "postgres"}}`)
	case !slices.Contains(served, collection):
		kongError(w, http.StatusNotFound, "Not found")
	case id == "":
		k.list(w, r, collection)
	case r.Method == http.MethodDelete:
		k.delete(w, collection, i)
	case i < 0:
		kongError(w, http.StatusNotFound, "Not found")
	default:
		_ = json.NewEncoder(w).Encode(k.entries[i])
	}
}

func (k *Kong) list(w http.ResponseWriter, r *http.Request, collection string) {
	query := r.URL.Query()
	after, err := base64.StdEncoding.DecodeString(query.Get("offset"))
	if size, _ := strconv.Atoi(query.Get("size")); err != nil || size > 1000 {
		kongError(w, http.StatusBadRequest, "invalid offset or size")
		return
	}
	var page struct {
		Data   any     `json:"data"`
		Offset string  `json:"offset,omitempty"`
		Next   *string `json:"next"`
	}
	found := slices.DeleteFunc(slices.Clone(k.entries), func(e KongEntry) bool {
		return e.Collection != collection || e.ID <= string(after) || (query.Has("tags") && !slices.Contains(e.Tags, query.Get("tags")))
	})
	if len(found) > kongPage {
		found = found[:kongPage]
		page.Offset = base64.StdEncoding.EncodeToString([]byte(found[kongPage-1].ID))
		page.Next = new("/" + collection + "?offset=" + url.QueryEscape(page.Offset))
	}
	page.Data = append([]KongEntry{}, found...)
	if len(found) == 0 && k.options.Legacy {
		page.Data = struct{}{}
	}
	_ = json.NewEncoder(w).Encode(page)
}

func (k *Kong) delete(w http.ResponseWriter, collection string, i int) {
	switch {
	case k.options.DBLess:
		kongError(w, http.StatusMethodNotAllowed, "cannot remove '"+collection+"' entities when not using a database")
	case i < 0 && k.options.Legacy:
		kongError(w, http.StatusNotFound, "Not found")
	case i < 0:
		w.WriteHeader(http.StatusNoContent)
	case collection == "services" && slices.ContainsFunc(k.entries, func(e KongEntry) bool { return e.Service == k.entries[i].Name }):
		kongError(w, http.StatusBadRequest, "an existing 'routes' entity references this 'services' entity")
	default:
		k.entries = slices.Delete(k.entries, i, i+1)
		w.WriteHeader(http.StatusNoContent)
	}
}

func kongError(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": message})
}

// Domain creates a koli Domain that the controller has accepted, with a YAML spec, and its CRD if need be.
func Domain(t testing.TB, cluster *testenv.Cluster, namespace, name, spec string) *kube.Object {
	t.Helper()
	define(t, cluster, "", "platform.koli.io", "v1", "Domain", "domains")
	domain := cluster.Create(t, `{apiVersion: platform.koli.io/v1, kind: Domain, status: {phase: OK},
		metadata: {namespace: %s, name: %s, finalizers: [kolihub.io/kong]}, spec: {%s}}`, namespace, name, spec)
	var stored struct {
		Status struct {
			Phase string `json:"phase"`
		} `json:"status"`
	}
	require.NoError(t, domain.Decode(&stored))
	// A CRD with a status subresource drops the status of a new object.
	if stored.Status.Phase == "" {
		return cluster.PatchStatus(t, domain, "status: {phase: OK}")
	}
	return domain
}
