package chart_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
)

func TestArgoCDsValueAndPolicyAreAllThatItsHandlerNeeds(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	argo := backendtest.NewArgo(t, cluster, cluster.Namespace(t))
	argo.OwnProject()
	web, member := argo.Workload("Deployment", "web", ""), argo.Member("member", "")
	app := argo.Application(backendtest.ArgoCascade)
	cluster.Delete(t, app)

	release, serve := narrowed(t, argo.Home, "argoproj.io", "backends: {argocd: {enabled: true, deleteGroups: [example.com]}}")
	release.AwaitRight(t, argo.Target, "delete", "deployments.apps")
	serve(shipped(t, "argocd", "# config: {namespace: openshift-gitops", "config: {namespace: "+argo.Home))
	cluster.AwaitGone(t, app, web, member)

	assert.True(t, may(t, cluster, release.Account(), argo.Target, "delete", "example.com", "widgets"))
	for _, right := range [][2]string{
		{"delete", "persistentvolumeclaims"}, {"delete", "namespaces"}, {"patch", "configmaps"}, {"create", "pods"}, {"get", "pods/exec"},
	} {
		assert.False(t, may(t, cluster, release.Account(), argo.Target, right[0], "", right[1]), right)
	}
}
