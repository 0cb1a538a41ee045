//go:build e2e

package openstack_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/testenv"
)

func TestANamespaceIsDeletedWithAServerAndItsCredentials(t *testing.T) {
	s := newSite(t)
	login := s.Credentials(s.auth.cloudsYAML())
	m := s.provision(nil, s.privateNetwork())
	s.serve(guardingCredentials...)
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Contains(ct, s.Kube.Get(t, login).Finalizers, marks.GuardFinalizer) })

	namespace, err := s.Kube.Client.Get(t.Context(), kube.Namespaces, "", s.Namespace)
	require.NoError(t, err)
	s.Kube.Delete(t, namespace)
	s.Kube.AwaitGone(t, namespace)
	requireGone(t, m.server, m.port)
	assert.Empty(t, list[testenv.Orphan](s, "orphans"))
}
