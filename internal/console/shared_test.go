package console

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
)

// scannable is a cluster in memory, with no store.
type scannable struct {
	unreachable
	client *kube.Client
}

func (s scannable) Connect() (Connection, error) {
	return Connection{Client: s.client, Diagnoser: diagnose.Diagnoser{Client: s.client, Catalog: catalog.Builtin()}}, nil
}

// The race detector fails this if drawing a page changes what it draws.
func TestManyPagesShareOneLook(t *testing.T) {
	cluster := memcluster.New(t)
	team := cluster.Add(kube.Namespaces, "{metadata: {name: team}, spec: {finalizers: [kubernetes]}}")
	for i := range 15 {
		cluster.Delete(cluster.Add(kube.Secrets, "{metadata: {namespace: team, name: login-%d, finalizers: [example.com/f%d]}}", i, i%2))
	}
	cluster.Delete(team)
	only, err := newSite(scannable{unreachable{err: store.ErrNoStore}, cluster.Client}, false)
	require.NoError(t, err)
	pages := (&Server{sites: []*site{only}, life: t.Context(), catalog: catalog.Builtin()}).routes()

	var visits sync.WaitGroup
	for range 4 {
		for _, path := range []string{"/", "/?kind=Secret", "/objects/namespace/team", "/objects/namespace/team?tree=whole"} {
			visits.Go(func() {
				answer := httptest.NewRecorder()
				pages.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
				assert.Contains(t, answer.Body.String(), "login-", path)
			})
		}
	}
	visits.Wait()
}
