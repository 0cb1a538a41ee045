package console

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// unreachable is a cluster of which nothing can be read.
type unreachable struct {
	Cluster
	err error
}

func (unreachable) Name() string                   { return "far" }
func (u unreachable) Connect() (Connection, error) { return Connection{}, u.err }

func (u unreachable) OpenRecords(context.Context, store.Access, Note) (*Records, error) {
	return nil, u.err
}

func TestAPageThatCannotSeeSaysWhyAsText(t *testing.T) {
	far, err := newSite(unreachable{err: errors.New("<b>down</b>\u202e\x1b[2J")}, false)
	require.NoError(t, err)
	pages := (&Server{sites: []*site{far}, life: t.Context()}).routes()
	paths := []string{"/", "/objects/pod/a/b", "/dead-letters", "/dead-letters/1", "/orphans", "/orphans/1", "/ledger", "/ledger/1"}
	for _, path := range paths {
		answer := httptest.NewRecorder()
		pages.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		assert.Contains(t, answer.Body.String(), "Cannot see", path)
		assert.Contains(t, answer.Body.String(), `&lt;b&gt;down&lt;/b&gt;\u202e\x1b[2J`, path)
	}
}

// withStore is a cluster that cannot be scanned, beside a store that can be read.
type withStore struct {
	unreachable
	store *store.Store
	// reached means that it has said which records are its own.
	reached bool
}

func (u withStore) OpenRecords(context.Context, store.Access, Note) (*Records, error) {
	records := &Records{Store: u.store, Cluster: "c", Remote: true}
	records.Editor.Ledger = ledger.New(u.store, "c")
	if u.reached {
		records.Editor.Client = &kube.Client{}
	}
	return records, nil
}

func pageOf(t *testing.T, path string, clusters ...Cluster) string {
	server := &Server{life: t.Context(), catalog: catalog.Builtin()}
	for _, cluster := range clusters {
		s, err := newSite(cluster, len(clusters) > 1)
		require.NoError(t, err)
		server.sites = append(server.sites, s)
	}
	answer := httptest.NewRecorder()
	server.routes().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	for _, s := range server.sites {
		s.reader.close()
	}
	return answer.Body.String()
}

func TestAnEmptyPageGivesNoAllClearForWhatItHasNotSeen(t *testing.T) {
	down := unreachable{err: errors.New("down")}
	beside := func(reached bool) Cluster {
		opened, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir(), Cluster: "c"})
		require.NoError(t, err)
		return withStore{down, opened, reached}
	}
	assert.Contains(t, pageOf(t, "/", down, down), "No cluster has answered")
	for _, path := range []string{"/dead-letters", "/orphans", "/ledger"} {
		page := pageOf(t, path, beside(false))
		assert.Contains(t, page, "may be another cluster", path)
		assert.Contains(t, page, "Not everything could be read", path)
	}
	assert.Contains(t, pageOf(t, "/orphans", beside(true)), "No orphan is open")
	assert.Contains(t, pageOf(t, "/orphans?view=aws", beside(true)), "Nothing matches")
}

func TestAnEvictionStandsOutAsADeletionDoes(t *testing.T) {
	assert.Equal(t, tone(ledger.Delete), tone(ledger.Evict))
}
