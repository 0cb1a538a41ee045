package console

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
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
