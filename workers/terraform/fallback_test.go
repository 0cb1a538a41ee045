package terraform_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers"
)

const lostLogin = "credentials: [{secretNameRef: {name: lost}}]"

// lending is a rule's settings that lend another namespace's login, with further fields.
func (s *stack) lending(fields string) string {
	return fmt.Sprintf("%s, fallbackCredentials: [{namespaces: [%s], secret: {namespace: %s, name: cloud-login}, %s}]",
		inlineModules, s.Namespace, anotherStack(s.t).Namespace, fields)
}

func (s *stack) jobVariables() (names []string) {
	for _, variable := range s.jobPod().Containers[0].Env {
		names = append(names, variable.Name)
	}
	return names
}

func TestALentLoginGoesOnlyWithVariablesThatTheRuleAllows(t *testing.T) {
	s := applied(t)
	var env []string
	for name := range strings.FieldsSeq(`HTTPS_PROXY SSL_CERT_FILE AWS_ENDPOINT_URL AWS_CONFIG_FILE OS_AUTH_URL KUBECONFIG NODE_OPTIONS
		PYTHONPATH TF_HTTP_ADDRESS TF_CLOUD_HOSTNAME TF_ENCRYPTION AWS_REGION TF_VAR_cloud`) {
		env = append(env, fmt.Sprintf("{name: %s, value: theirs}", name))
	}
	rule := s.jobRule(s.lending("variables: [AWS_REGION]"))
	requirePending(t, s.delete(rule, `%s, taskOptions: [{for: ["*"], env: [%s]}]`, lostLogin, strings.Join(env, ",")), "Job")
	assert.Equal(t, []string{"AWS_REGION", "CLOUD_KEY", "TF_VAR_cloud"}, s.jobVariables())
}

func remoteBackend(header, settings string) string {
	return fmt.Sprintf("terraform {\n %s {\n %s\n }\n}", header, strings.ReplaceAll(settings, ";", "\n"))
}

func TestALentLoginOpensOnlyBackendsThatTheRuleAllows(t *testing.T) {
	t.Parallel()
	const (
		allowed = `backends: [{type: http, settings: {address: "https://states.example/a/*", retry_max: "*"}}]`
		http    = `backend "http"`
		ours    = `address = "https://states.example/a/network"`
	)
	for name, c := range map[string]struct {
		rule, backend, workspace string
		starts                   bool
	}{
		"an allowed one":            {rule: allowed, backend: remoteBackend(http, ours+"; retry_max = 2"), starts: true},
		"none is allowed":           {backend: remoteBackend(http, `address = "https://states.example/a/other"`)},
		"another server":            {rule: allowed, backend: remoteBackend(http, `address = "https://theirs.example/a/network"`)},
		"another type":              {rule: allowed, backend: remoteBackend(`backend "consul"`, ours)},
		"a further setting":         {rule: allowed, backend: remoteBackend(http, ours+`; lock_address = "https://theirs.example"`)},
		"a further block":           {rule: allowed, backend: remoteBackend(http, ours+`; proxy {; url = "x"; }`)},
		"a setting that is omitted": {rule: allowed, backend: remoteBackend(http, "")},
		"an expression":             {rule: allowed, backend: remoteBackend(http, ours+"; retry_max = var.x")},
		"a path that climbs":        {rule: allowed, backend: remoteBackend(http, `address = "https://states.example/a/..%2fb"`)},
		"a deeper path":             {rule: allowed, backend: remoteBackend(http, `address = "https://states.example/a/b/c"`)},
		"another workspace":         {rule: allowed, backend: remoteBackend(http, ours), workspace: "prod"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			// Each case has a state of its own.
			s.Backend = strings.ReplaceAll(c.backend, "network", s.Namespace)
			request := s.delete(s.jobRule(s.lending(c.rule)), `%s, taskOptions: [{for: ["*"], env: [{name: TF_WORKSPACE, value: %q}]}]`,
				lostLogin, c.workspace)
			if c.starts {
				requirePending(t, request, "Job")
				return
			}
			requireFailure(t, request, workers.Refused, "fallbackCredentials.backends")
			assert.Empty(t, s.inSandbox(kube.Secrets))
		})
	}
}

func TestAnObjectThatLogsInAsItsServiceAccount(t *testing.T) {
	s := applied(t)
	object := s.Object("network", "serviceAccount: deployer, credentials: null")
	requireFailure(t, backendtest.Delete(t, s.Kube, object, s.jobRule(inlineModules)), workers.CredentialsMissing, "ServiceAccount")
	assert.Empty(t, s.inSandbox(jobs))

	request := backendtest.Delete(t, s.Kube, object, s.jobRule(s.lending("")))
	backendtest.RunPods(t, s.Kube, s.sandbox)
	s.requireDestroyed(request)
}

func TestWhichRemoteStatesAreShared(t *testing.T) {
	t.Parallel()
	hcp := func(header, workspaces string) string {
		return remoteBackend(header, `organization = "UNIQUE"; workspaces {; `+workspaces+"; }")
	}
	const address = `address = "https://states.example/UNIQUE"`
	for name, c := range map[string]struct {
		ours, theirs string
		shared       bool
	}{
		"two workspaces":         {hcp("cloud", `name = "a"`), hcp("cloud", `name = "b"`), false},
		"two prefixes":           {hcp(`backend "remote"`, `prefix = "a-"`), hcp(`backend "remote"`, `prefix = "b-"`), false},
		"one workspace":          {hcp("cloud", `name = "a"`), hcp("cloud", `name = "a"`), true},
		"one workspace two ways": {hcp("cloud", `name = "a"`), hcp(`backend "remote"`, `name = "a"`), true},
		"one address two ways":   {remoteBackend(`backend "http"`, address), remoteBackend(`backend "http"`, address+"; retry_max = 1"), true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			s.Backend = strings.ReplaceAll(c.theirs, "UNIQUE", s.Namespace)
			s.Object("other", "")
			s.Backend = strings.ReplaceAll(c.ours, "UNIQUE", s.Namespace)
			_, err := handler.(capability.Planner).Plan(t.Context(), s.delete(s.jobRule(inlineModules), ""))
			if c.shared {
				require.ErrorContains(t, err, "also uses")
				return
			}
			require.NoError(t, err)
		})
	}
}
