// Package chart_test checks the chart with Helm and an API server. What needs Pods is in test/e2e/node.
package chart_test

import (
	"encoding/base64"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// layouts are values files that between them turn on every template.
var layouts = []string{"testdata/embedded.yaml", "testdata/external.yaml"}

func render(t *testing.T, values string) testenv.Output {
	return charttest.Helm(t, "", "template", "lastrites", charttest.Chart(), "--namespace", "lastrites", "--values", values)
}

func TestItLints(t *testing.T) {
	t.Parallel()
	for _, values := range append([]string{os.DevNull}, layouts...) {
		out := charttest.Helm(t, "", "lint", "--strict", charttest.Chart(), "--values", values)
		assert.Zero(t, out.ExitCode, out.Stdout+out.Stderr)
	}
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	out := testenv.Run(t, exec.Command(filepath.Join(controlplane.Root(), "hack", "manifests.sh"), dir))
	require.Zero(t, out.ExitCode, out.Stderr)

	fresh, committed, compared := os.DirFS(dir), os.DirFS(controlplane.Root()), 0
	require.NoError(t, fs.WalkDir(fresh, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		want, err := fs.ReadFile(fresh, path)
		got, _ := fs.ReadFile(committed, path)
		assert.Equal(t, string(want), string(got), "%s is stale: run `make manifests`", path)
		compared++
		return err
	}))
	assert.GreaterOrEqual(t, compared, 2)
}

func TestMistakesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, named := range map[string]string{
		"replicaCount: 2": "replicaCount",
		"rbac: {backends: {kung: {enabled: true}}}":                                      "rbac.backends.kung: unknown backend",
		"rbac: {backends: {openstack: {enable: true}}}":                                  "'enable'",
		"rbac: {release: [{apiGroups: [example.com], resources: [Widget]}]}":             "/rbac/release/0/resources/0",
		"rbac: {release: [{apiGroups: [core], resources: [pods], namespaces: []}]}":      "/rbac/release/0/namespaces",
		"watch: {namespaces: [team-*]}":                                                  "/watch/namespaces/0",
		"retention: {ledger: month}":                                                     "/retention/ledger",
		"roles: {workers: {replicas: 2}}":                                                "/roles/workers/replicas",
		"nats: {streamReplicas: 3}":                                                      "/nats/streamReplicas",
		"nats: {listener: {handlers: {buckets: short}}}":                                 "/nats/listener/handlers/buckets",
		"nats: {url: 'nats://n', listener: {usersSecret: users}}":                        "nats.listener is for the embedded store",
		"notifications: {routes: [{name: a, namespaceSelector: {}}]}":                    "/notifications/routes/0/namespaceSelector",
		"notifications: {routes: [{name: a, namespaceSelector: {matchLabels: {a: b}}}]}": "needs existingSecret or lists",
		"nats: {credsSecret: login}":                                                     "need nats.url",
		"rbac: {readSecrets: false}":                                                     "needs watch.groups",
		"rbac: {backends: {terraform: {enabled: true, sandbox: lastrites}}}":             "a namespace of its own",
		"policies: {p: {rules: [{name: r, match: {finalizers: [f], namespace: [a]}}]}}":  "policies.p.rules[0].match.namespace: unknown field",
	} {
		out := render(t, charttest.Values(t, "%s", values))
		assert.NotZero(t, out.ExitCode, values)
		assert.Contains(t, out.Stderr, named, values)
	}
}

// `run` ignores a variable that it does not know.
func TestEveryVariableIsASettingOfRun(t *testing.T) {
	t.Parallel()
	help := testenv.Run(t, exec.Command(testenv.Binary(t), "run", "--help")).Stdout
	for _, values := range layouts {
		variables := regexp.MustCompile(`name: LASTRITES_(\w+)`).FindAllStringSubmatch(render(t, values).Stdout, -1)
		require.NotEmpty(t, variables)
		for _, variable := range variables {
			assert.Contains(t, help, "--"+strings.ToLower(strings.ReplaceAll(variable[1], "_", "-"))+" ")
		}
	}
}

func TestARoutesURLsStayInSecrets(t *testing.T) {
	t.Parallel()
	out := render(t, charttest.Values(t, `notifications: {routes: [
  {name: red, namespaceSelector: {matchLabels: {team: red}}, slack: ["https://chat.example.com/hunter2"]},
  {name: blue, namespaceSelector: {matchLabels: {team: blue}}, existingSecret: blue-hooks}]}`))
	require.Zero(t, out.ExitCode, out.Stderr)
	assert.NotContains(t, out.Stdout, "hunter2")
	assert.Contains(t, out.Stdout, "mountPath: /etc/lastrites/route-1")
	assert.Regexp(t, `name: route-1\s+secret:\s+secretName: blue-hooks`, out.Stdout)

	routes, err := base64.StdEncoding.DecodeString(regexp.MustCompile(`routes.yaml: "(.*)"`).FindStringSubmatch(out.Stdout)[1])
	require.NoError(t, err)
	assert.YAMLEq(t, `routes: [
  {name: red, namespaceSelector: {matchLabels: {team: red}}, slack: ["https://chat.example.com/hunter2"]},
  {name: blue, namespaceSelector: {matchLabels: {team: blue}}, urlsFrom: /etc/lastrites/route-1}]`, string(routes))
}
