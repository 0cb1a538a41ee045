package argocd_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers"
)

func TestAForgedApplicationDeletesNothingOfAnyoneElses(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	s.settings("application.resourceTrackingMethod: annotation")
	const id = "annotations: {argocd.argoproj.io/tracking-id: '%s:/ConfigMap:%s/%s'%s}"
	theirs := s.cluster.Namespace(t)
	victims := []*kube.Object{
		s.ConfigMap("unmarked", ""),
		s.ConfigMap("labelled", "labels: {app.kubernetes.io/instance: %s}", s.Instance),
		s.ConfigMap("another", id, s.Instance+"-2", s.Target, "another", ""),
		s.ConfigMap("copy", id, s.Instance, s.Target, "member", ""),
		s.ConfigMap("mirror", id, s.Instance, theirs, "mirror", ""),
		s.ConfigMap("installation", id, s.Instance, s.Target, "installation", ", argocd.argoproj.io/installation-id: other"),
		s.Track(s.configMapIn(theirs)),
		s.Track(s.clusterRole()),
	}
	member := s.Member("member", "")
	// A project of its own making, where its status says that Argo CD is.
	s.cluster.Create(t, "{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {namespace: %s, name: %s}, spec: {%s}}",
		theirs, s.Instance, anything)
	app := s.cluster.Patch(t, s.Application(background, victims...),
		"{spec: {destination: {namespace: %s}}, status: {controllerNamespace: %[1]s}}", theirs)

	s.cleaned(s.request(app, ""))
	s.gone(member)
	s.live(victims...)
}

func TestAnApplicationInAnotherNamespaceHasItsOwnNameAndNeedsTheProjectsWord(t *testing.T) {
	s := newSite(t)
	project := s.OwnProject()
	namesakes := s.Member("namesakes", "")
	app := s.ApplicationIn(s.Target, s.Instance, background, namesakes)
	s.Instance = s.Target + "_" + s.Instance
	member := s.Member("member", "")

	s.refused(s.request(app, ""), "do not admit an Application in "+s.Target)
	s.cluster.Patch(t, project, "spec: {sourceNamespaces: ['/^%s$/']}", s.Target)
	s.refused(s.request(app, "applicationNamespaces: ['team-*']"), "applicationNamespaces lacks")
	s.live(member)
	s.cleaned(s.request(app, ""))
	s.gone(member)
	s.live(namesakes)
}

func TestOnlyThisClusterIsReached(t *testing.T) {
	s := newSite(t)
	s.Project("destinations: [{name: hub, namespace: '*'}]")
	s.register("name: in-cluster, server: 'https://edge.example.com'")
	s.register("name: hub, %s, namespaces: '%s, spare'", backendtest.ArgoLocal, s.Target)
	member, unseen := s.Member("member", ""), s.Track(s.configMapIn(s.Home))
	app := s.Application(background, member)
	to := func(destination string) workers.Request {
		return s.request(s.cluster.Patch(t, app, "spec: {destination: {%s}}", destination), "")
	}

	left := s.refused(to("server: 'https://edge.example.com'"), "not known to be this cluster").Remaining
	assert.Equal(t, []workers.Resource{{Type: "ConfigMap", ID: s.Target + "/member", Location: "the cluster https://edge.example.com"}}, left)
	left = s.refused(to("server: null, name: in-cluster"), "not known to be this cluster").Remaining
	assert.Equal(t, "the cluster in-cluster", left[0].Location)
	s.refused(to("name: hub, "+backendtest.ArgoLocal), "one of name and server")
	s.live(member)

	s.cleaned(to("server: null, name: hub"))
	s.gone(member)
	s.live(unseen)
}

func TestAGlobalProjectAddsItsLimits(t *testing.T) {
	s := newSite(t)
	s.Project("")
	s.settings("globalProjects: '[{projectName: global, labelSelector: {matchLabels: {tier: team}}}]'")
	member, denied := s.Member("member", ""), s.Workload("Deployment", "web", "")
	req := s.request(s.Application(background), "")
	s.refused(req, "the global project global")

	s.cluster.Create(t, "{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {namespace: %s, name: global},"+
		" spec: {%s, namespaceResourceBlacklist: [{group: apps, kind: '*'}]}}", s.Home, anything)
	s.cleaned(req)
	s.gone(member)
	s.live(denied)
}

func TestLabelTrackingIsAChoiceAndIsNeverMistakenForNothingLeft(t *testing.T) {
	t.Parallel()
	for label, config := range map[string]string{
		"app.kubernetes.io/instance": "", "argocd.argoproj.io/instance": ", instanceLabelKey: argocd.argoproj.io/instance",
	} {
		t.Run(label, func(t *testing.T) {
			s := newSite(t)
			s.OwnProject()
			member := s.ConfigMap("member", "labels: {%s: %s}", label, s.Instance)
			app := s.Application(background, member)
			s.refused(s.request(app, ""), "set the config's trackingMethod")
			if config != "" {
				s.refused(s.request(app, "trackingMethod: label"), "set the config's instanceLabelKey")
			}
			s.cleaned(s.request(app, "trackingMethod: annotation"))
			s.live(member)
			s.cleaned(s.request(app, "trackingMethod: label"+config))
			s.gone(member)
		})
	}
}

func TestTheConfigHasToAgreeWithArgoCDsSettings(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	member, unnumbered := s.Member("member", "annotations: {argocd.argoproj.io/installation-id: blue}"), s.Member("unnumbered", "")
	app := s.Application(background, member)
	s.refused(s.request(app, ""), "set the config's installationID")

	s.settings("installationID: blue, application.resourceTrackingMethod: annotation+label")
	s.refused(s.request(app, ""), `argocd-cm has the installationID "blue"`)
	s.refused(s.request(app, "trackingMethod: label"), `argocd-cm has the trackingMethod "annotation+label"`)
	s.cleaned(s.request(app, "installationID: blue"))
	s.gone(member)
	s.live(unnumbered)
}

func TestAnImpersonatedAccountsRightsBoundTheCascade(t *testing.T) {
	s := newSite(t)
	project := s.OwnProject()
	s.settings("application.sync.impersonation.enabled: 'true'")
	member := s.Member("member", "")
	req := s.request(s.Application(background), "")
	s.refused(req, "name no account")

	s.cluster.Patch(t, project, "spec: {destinationServiceAccounts: [{server: '*', namespace: '*', defaultServiceAccount: deployer}]}")
	s.refused(req, "ServiceAccount "+s.Target+"/deployer, which Argo CD impersonates, may not delete it")
	s.live(member)

	for _, command := range [][]string{
		{"role", "deployer", "--verb=delete", "--resource=configmaps"},
		{"rolebinding", "deployer", "--role=deployer", "--serviceaccount=" + s.Target + ":deployer"},
	} {
		_, err := s.cluster.Kubectl(t, append([]string{"-n", s.Target, "create"}, command...)...)
		require.NoError(t, err)
	}
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := handler.Clean(t.Context(), req)
		assert.NoError(ct, err)
	})
	s.gone(member)
}
