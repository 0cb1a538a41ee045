//go:build e2e

package openstack_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/openstack"
)

func TestTheRealServicesAnswerAsTheGuardsExpect(t *testing.T) {
	s := newSite(t)
	secret := s.Credentials(logIn(t, "neighbour").auth.cloudsYAML())
	use := func(l login) { s.Kube.Patch(t, secret, "stringData: {clouds.yaml: %q}", l.cloudsYAML()) }
	m := s.provision(nil, s.privateNetwork())
	task := s.Delete(m.serverObject, openstack.New(), "")

	task.ExpectFailure(workers.Refused, "may mean gone, or the wrong credentials")
	use(logIn(t, "admin").auth)
	task.ExpectFailure(workers.Refused, "which is not in project")

	use(s.auth)
	require.NoError(t, s.call(http.MethodPost, m.server.url+"/action", "lock: null", nil))
	task.ExpectFailure(workers.Refused, "is locked")
	requireKept(t, m.server, m.port)

	require.NoError(t, s.call(http.MethodPost, m.server.url+"/action", "unlock: null", nil))
	testenv.Until(t, func(ct *assert.CollectT) {
		result, err := task.Attempt()
		assert.NoError(ct, err)
		assert.Equal(ct, workers.Cleaned, result.Outcome)
	})
	requireGone(t, m.server, m.port)
}
