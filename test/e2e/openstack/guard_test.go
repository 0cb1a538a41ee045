//go:build e2e

package openstack_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/guarded"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testkit"
)

func TestANamespaceIsDeletedWithAServerAndItsCredentials(t *testing.T) {
	s := newSite(t)
	login := s.Credentials(s.auth.cloudsYAML())
	m := s.provision(nil, s.privateNetwork())
	s.serve(guardingCredentials...)
	testkit.Eventually(t, func(ct *assert.CollectT) { assert.Contains(ct, s.Kube.Get(t, login).Finalizers, guarded.Finalizer) })

	namespace, err := s.Kube.Client.Get(t.Context(), kube.Namespaces, "", s.Namespace)
	require.NoError(t, err)
	s.Kube.Delete(t, namespace)
	s.Kube.AwaitGone(t, namespace)
	requireGone(t, m.server, m.port)
	assert.Empty(t, list[testkit.Orphan](s, "orphans"))
}
