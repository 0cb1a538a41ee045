package openstack_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/openstack"
)

var planner = openstack.New().(capability.Planner)

func (s *site) loginWith(auth string) string {
	return fmt.Sprintf("clouds: {main: {auth: {auth_url: %q, %s}}}", s.URL+"/identity", auth)
}

func TestACloudsYAMLIsReadAsPeopleSaveIt(t *testing.T) {
	s := newSite(t)
	n, clean := s.node(""), s.login(tenant)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	task := s.task(n.object)

	for name, text := range map[string]string{
		"on Windows":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"by PowerShell": utf16,
		"with a slash":  strings.Replace(clean, "/v3", "/v3/", 1),
		"from Horizon": s.loginWith("username: tenant, password: " + password + ", project_id: tenant, project_name: tenant, " +
			"user_domain_name: Default"),
		"with a credential": s.loginWith("application_credential_id: tenant, application_credential_secret: " + password + ", " +
			"project_id: tenant"),
		"among other clouds":  clean + "  other: {profile: vexxhost}\n",
		"with the old naming": clean + "    endpoint_type: publicURL\n    region_name: one\n    identity_api_version: 3\n",
	} {
		s.setLogin(text)
		plan, err := planner.Plan(t.Context(), task.Request())
		require.NoError(t, err, name)
		assert.Equal(t, ids(n.server, n.port), capitest.IDs(plan), name)
	}
}

func TestALoginThatFailsSaysWhyAndQuotesNoSecret(t *testing.T) {
	s := newSite(t)
	n, clean := s.node(""), s.login(tenant)
	task := s.task(n.object)

	for _, c := range []struct {
		login  string
		reason workers.Reason
		text   string
	}{
		{strings.Replace(clean, password, password+"x", 1), workers.CredentialsRejected, "status 401"},
		{s.loginWith("application_credential_id: deleted, application_credential_secret: " + password), workers.CredentialsRejected,
			"status 404"},
		{strings.Replace(clean, "project_name", "unread", 1), workers.CredentialsRejected, "not a token for a project"},
		{strings.Replace(clean, "main", "other", 1), workers.CredentialsMissing, `no cloud "main"`},
		{strings.Replace(clean, "password", "unread", 1), workers.CredentialsMissing, "incomplete login"},
		{"clouds:\n  main: " + password, workers.CredentialsMissing, "does not parse (line 2)"},
		{clean + "    region_name: two\n", workers.Refused, `Nova is not in the catalog`},
	} {
		s.setLogin(c.login)
		result, err := task.Attempt()
		capitest.RequireFailure(t, err, c.reason, c.text)
		assert.NotContains(t, err.Error(), password[:7])
		assert.Equal(t, ids(n.server, n.port), capitest.IDs(result.Remaining))
	}
	s.Force(s.secret)
	task.ExpectFailure(workers.CredentialsMissing, "there is no Secret")
	s.requireUnchanged()
}

func TestARejectedLoginDoesNotProveThatNoServerExists(t *testing.T) {
	s := newSite(t)
	s.setLogin(strings.Replace(s.login(tenant), password, "wrong", 1))
	s.task(s.OpenStackServer(testenv.Unique("node"), nil, capitest.Identity, "")).ExpectFailure(workers.CredentialsRejected,
		"that none exists could not be verified")
}

func TestOnlySilenceIsUnreachableAndNoFailureIsGone(t *testing.T) {
	s := newSite(t)
	n := s.node("")
	task := s.task(n.object)

	for _, c := range []struct {
		request string
		status  int
		body    string
		reason  workers.Reason
		text    string
	}{
		{"POST /identity", 503, "", workers.CleanupFailed, "status 503"},
		{"GET /nova", 404, "<html>no such page</html>", workers.CleanupFailed, "status 404"},
		{"GET /nova", 200, "<html>sign in</html>", workers.CleanupFailed, "unreadable reply"},
		{"GET /nova", 200, "{}", workers.CleanupFailed, "not that server"},
		{"GET /nova", 401, "", workers.CredentialsRejected, "status 401"},
		{"GET /neutron/v2.0/ports/", 404, `{"NeutronError": {"type": "HTTPNotFound", "message": "no"}}`, workers.CleanupFailed, "status 404"},
		{"GET /neutron/v2.0/trunks", 200, "{}", workers.CleanupFailed, "not such a list"},
		{"DELETE /nova", 403, `{"forbidden": {"message": "Policy does not allow it"}}`, workers.Refused, "Policy does not allow it"},
		{"DELETE /nova", 429, "", workers.CleanupFailed, "status 429"},
	} {
		s.fail(c.request, c.status, c.body)
		assert.Equal(t, ids(n.server, n.port), capitest.IDs(task.ExpectFailure(c.reason, c.text).Remaining))
	}

	s.with(func() { s.intercept = func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) } })
	assert.Equal(t, ids(n.server, n.port), capitest.IDs(task.ExpectFailure(workers.Unreachable, "log in at").Remaining))
	s.requireUnchanged()
}

func TestACloudWithoutTrunksHasNone(t *testing.T) {
	s := newSite(t)
	n := s.node("")
	s.fail("GET /neutron/v2.0/trunks", 404, `{"NeutronError": {"type": "HTTPNotFound", "message": "The resource could not be found."}}`)
	s.finish(s.task(n.object))
	s.requireGone(n.server, n.port)
}

func TestAnotherProjects404IsNotGone(t *testing.T) {
	s := newSite(t)
	n := s.node("")
	s.setLogin(s.login(neighbour))
	task := s.task(n.object)
	task.ExpectFailure(workers.Refused, "may mean gone, or the wrong credentials")

	// Nor is it once the Secret has changed in the middle of a cleanup.
	s.setLogin(s.login(tenant))
	task.Expect(workers.Pending)
	s.setLogin(s.login(neighbour))
	task.ExpectFailure(workers.Refused, `says "tenant"`)
	s.requireKept(n.port)
}

func TestA404IsGoneOnceSomethingShowsTheProject(t *testing.T) {
	s := newSite(t)
	n := s.node("")
	s.destroy(n.server, n.port)
	task := s.task(n.object)
	task.Expect(workers.Cleaned)

	s.with(func() { s.archived = true })
	task.ExpectFailure(workers.Refused, projectAnnotation+"="+tenant)

	const planned = "resolved: {ports: [{name: a, description: a, networkID: %s}]}"
	s.Status(n.object, planned, s.add("networks", thing{}).ID)
	task.Expect(workers.Cleaned)

	s.Status(n.object, planned, s.add("networks", thing{project: neighbour}).ID)
	task.ExpectFailure(workers.Refused, projectAnnotation)
	s.Kube.Patch(t, n.object, "metadata: {annotations: {%s: %s}}", projectAnnotation, tenant)
	task.Expect(workers.Cleaned)
}

func TestTLSTrustsTheSecretsCertificate(t *testing.T) {
	t.Parallel()
	s := siteOn(t, newCloud(t, httptest.NewTLSServer))
	task := s.task(s.node("").object)
	task.ExpectFailure(workers.CleanupFailed, "certificate")

	s.setLogin(s.login(tenant) + "    verify: false\n")
	assert.Len(t, task.Plan(), 2)

	s.setLogin(s.login(tenant))
	s.Kube.Patch(t, s.secret, "stringData: {cacert: %q}", s.certificate())
	assert.Len(t, task.Plan(), 2)
}

func (c *cloud) certificate() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate().Raw})
}

// lending is a config that lends the site's Secret to namespaces.
func (s *site) lending(namespaces string) string {
	return fmt.Sprintf("fallbackCredentials: [{namespaces: [%q], secret: {namespace: %s, name: cloud-login}, cloudName: main}]",
		namespaces, s.Namespace)
}

func TestFallbackCredentialsServeOnlyTheirNamespacesAndOnlyInPlaceOfNone(t *testing.T) {
	s := newSite(t)
	operators, n := siteOn(t, s.cloud), s.node("")
	bound := s.Delete(n.object, openstack.New(), operators.lending(s.Namespace[:len(s.Namespace)-1]+"*"))

	s.setLogin(strings.Replace(s.login(tenant), password, "wrong", 1))
	bound.ExpectFailure(workers.CredentialsRejected, "status 401")

	s.Force(s.secret)
	s.Delete(n.object, openstack.New(), operators.lending("team-*")).ExpectFailure(workers.CredentialsMissing, "there is no Secret")
	s.requireUnchanged()

	assert.Contains(t, s.finish(bound).Message, "fall-back credentials")
	s.requireGone(n.server, n.port)
}

func TestAClusterIdentityServesOnlyTheNamespacesThatItAdmits(t *testing.T) {
	s := newSite(t)
	operators, n := siteOn(t, s.cloud), s.boot(testenv.Unique("node"))
	s.Force(s.secret)
	shared := s.Add("OpenStackClusterIdentity", testenv.Unique("shared"), nil,
		"secretRef: {namespace: %s, name: cloud-login}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: elsewhere}}",
		operators.Namespace)
	task := s.task(s.record(s.OpenStackServer(n.server.Name, nil, "{type: ClusterIdentity, cloudName: main, name: "+shared.Name+"}", ""), n))
	task.ExpectFailure(workers.Refused, "does not admit namespace")
	s.requireUnchanged()

	s.Kube.Patch(t, shared, "spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}", s.Namespace)
	s.finish(task)
	s.requireGone(n.server, n.port)
}

func TestCheckConfigNamesTheFieldAtFault(t *testing.T) {
	checker := openstack.New().(capability.ConfigChecker)
	require.NoError(t, checker.CheckConfig(nil))
	for config, field := range map[string]string{
		`{"authUrls": []}`:             "authUrls",
		`{"authURLs": ["keystone"]}`:   "authURLs[0]",
		`{"timeout": "soon"}`:          "timeout",
		`{"fallbackCredentials":[{}]}`: "fallbackCredentials[0]",
		`{"fallbackCredentials": [{"namespaces": ["["], "secret": {"namespace": "a", "name": "b"},
			"cloudName": "c"}]}`: "fallbackCredentials[0].namespaces",
	} {
		assert.ErrorContains(t, checker.CheckConfig([]byte(config)), field)
	}
}
