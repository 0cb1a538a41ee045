package explain

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
	"github.com/lastrites/lastrites/internal/view"
)

func TestCommandLine(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T, *scenario.Stage){
		"naming": testNaming, "formats": testFormats, "scan": testScan, "plugin": testPlugin, "catalog": testCatalog,
		"several": testSeveral, "hidden": testHidden,
	})
}

func testNaming(t *testing.T, s *scenario.Stage) {
	namespace, suffix := s.Namespace.Name, strings.TrimPrefix(s.Namespace.Name, "stage-")
	kind, plural, short := "Gizmo"+suffix, "gizmos"+suffix, "gz"+suffix
	var crds []*kube.Object
	for _, group := range []string{"a.example.com", "b.example.com"} {
		crds = append(crds, s.Define(group+"/v1", kind, plural))
		s.Delete(s.Add(group+"/v1", kind, "twin", heldBy, ""))
	}
	only := s.Delete(s.Add("b.example.com/v1", kind, "only", heldBy, ""))
	// This restarts each kind's storage, which refuses writes meanwhile.
	for _, crd := range crds {
		s.Kube.Patch(t, crd, "{spec: {names: {shortNames: [%s]}}}", short)
	}
	s.ConfigMap("live")
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := diagnoser(s.Kube).Target(t.Context(), short, namespace, "only")
		assert.ErrorContains(ct, err, "ambiguous")
	})

	for _, typeName := range []string{plural, kind, plural + ".b.example.com", kind + ".v1.b.example.com", short + ".b"} {
		found, err := diagnoser(s.Kube).Target(t.Context(), typeName, namespace, "only")
		require.NoError(t, err, typeName)
		assert.Equal(t, only.UID, found.UID)
	}
	both := plural + ".a.example.com or " + plural + ".b.example.com"
	for args, message := range map[string]string{
		"nonsense/live":  `the server doesn't have a resource type "nonsense"`,
		"cm/none":        `configmaps "none" not found in namespace "` + namespace + `"`,
		"configmap live": "ConfigMap " + namespace + "/live is not being deleted",
		short + "/only":  "is ambiguous: use " + both,
		plural + "/twin": "is ambiguous: use " + both,
		"cm/one two":     "name objects as",
	} {
		output := s.Kube.Lastrites(t, append([]string{"explain", "-n", namespace}, strings.Fields(args)...)...)
		assert.Equal(t, 1, output.ExitCode, args)
		assert.Contains(t, output.Stderr, message)
		assert.Empty(t, output.Stdout)
	}
}

func testFormats(t *testing.T, s *scenario.Stage) {
	c := scenario.DependentHoldsOwner(s)
	command := func(more ...string) *exec.Cmd {
		return s.Kube.Command(t, slices.Concat([]string{"explain"}, scenario.Args(c.Target), more)...)
	}

	explanation := decode[view.Explanation](t, testenv.Run(t, command("-o", "json", "--context=throwaway")))
	assert.Equal(t, c.Target.Reference(), explanation.Object)
	assert.Equal(t, c.Causes, named(explanation.RootCauses))
	assert.Contains(t, explanation.RootCauses[0].Remedy,
		"lastrites resolve configmaps/leaf --strip --namespace="+s.Namespace.Name+" --context=throwaway")
	assert.Equal(t, []int{0}, explanation.Tree.Children[0].Children[0].Causes)

	assert.Contains(t, testenv.Run(t, command("-o", "mermaid")).Stdout, "object3 -.-> cause1\n")

	piped := testenv.Run(t, command()).Stdout
	assert.Contains(t, piped, "\n   └─ owns ConfigMap leaf (terminating ")
	assert.NotContains(t, piped, "\x1b")
	coloured := command()
	coloured.Env = append(coloured.Env, "CLICOLOR_FORCE=1")
	assert.Contains(t, testenv.Run(t, coloured).Stdout, "\x1b[1;31m[1] FinalizerPending")
}

func testScan(t *testing.T, s *scenario.Stage) {
	scan := func(args ...string) testenv.Output {
		return s.Kube.Lastrites(t, append([]string{"scan", "-n", s.Namespace.Name}, args...)...)
	}
	s.ConfigMap("live", scenario.Finalizer)
	s.Kube.DeleteWith(t, s.Pod("graceful", s.Node("True").Name, ""), metav1.DeleteOptions{GracePeriodSeconds: new(int64(3600))})
	s.Crowd("stuck", 8, `"finalizers": ["`+scenario.Abandoned+`"]`, true)

	// A kind that another test is just defining cannot be listed yet, which is no all-clear.
	var young testenv.Output
	testenv.Until(t, func(ct *assert.CollectT) {
		young = scan("--exit-code", "--older-than=1h")
		assert.Zero(ct, young.ExitCode, young.Stderr)
	})
	assert.Empty(t, young.Stdout)
	assert.Contains(t, young.Stderr, "Not counted: 8 deleted within the last 60m")

	found := scan("--exit-code", "--older-than=0s")
	assert.Equal(t, 2, found.ExitCode)
	assert.Contains(t, found.Stdout, "8 stuck objects, 1 root cause\n")
	assert.Contains(t, found.Stdout, "and 5 more")

	assert.Equal(t, 8, decode[view.Scan](t, scan("--older-than=2d", "-o", "json")).Recent)
	assert.Contains(t, scan("--older-than=0s", "-o", "name").Stdout, "configmap/stuck-7\n")
	assert.Regexp(t, `(?s)Remedy.*\nNAMESPACE .*configmap/stuck-7 +ControllerMissing`, scan("--older-than=0s", "-o", "wide").Stdout)
	assert.Equal(t, 8, strings.Count(scan("--older-than=0s", "-o", "wide", "--no-headers").Stdout, "\n"))

	survey := decode[view.Scan](t, scan("--older-than=0s", "-o", "json"))
	require.Len(t, survey.Items, 8)
	assert.Equal(t, []string{scenario.Abandoned}, survey.Items[0].Finalizers)
	assert.Equal(t, []string{"ControllerMissing ConfigMap/stuck-0"}, named(survey.Items[0].RootCauses))
}

func testHidden(t *testing.T, s *scenario.Stage) {
	s.Kube.Patch(t, s.Namespace, "{metadata: {labels: {team: shop}}}")
	s.Stuck("ours", scenario.Finalizer)
	s.Delete(s.Add("v1", "ConfigMap", "theirs", heldBy+", labels: {team: data}", ""))
	scan := func(namespace string, args ...string) testenv.Output {
		return s.Kube.Lastrites(t, append([]string{"scan", "--older-than=0s", "--exit-code", "-o=name", "-n", namespace}, args...)...)
	}

	selected := scan(s.Namespace.Name, "-l", "team=shop")
	assert.Equal(t, "configmap/ours\n", selected.Stdout)
	assert.Contains(t, selected.Stderr, "The selector hides 1 of 2 stuck objects.")

	s.Add("rbac.authorization.k8s.io/v1", "Role", "look", "", `rules: [{apiGroups: [""], resources: [services], verbs: [list]}]`)
	s.Add("rbac.authorization.k8s.io/v1", "RoleBinding", "look", "",
		"roleRef: {kind: Role, name: look}, subjects: [{kind: User, name: guest}]")
	testenv.Until(t, func(ct *assert.CollectT) {
		for _, blind := range []testenv.Output{scan("no-such-namespace"), scan(s.Namespace.Name, "--as=guest")} {
			assert.Equal(ct, 1, blind.ExitCode)
			assert.Regexp(ct, `^warning: could not (?s).*could not tell`, blind.Stderr)
			assert.NotContains(ct, blind.Stderr, "Found nothing")
		}
	})
}

func testSeveral(t *testing.T, s *scenario.Stage) {
	one, two := s.Stuck("one", scenario.Finalizer), s.Stuck("two", scenario.Finalizer)
	explain := func(manifests string, args ...string) testenv.Output {
		cmd := s.Kube.Command(t, append([]string{"explain", "-n", s.Namespace.Name}, args...)...)
		cmd.Stdin = strings.NewReader(manifests)
		return testenv.Run(t, cmd)
	}
	const names = "-o=jsonpath={.items[*].object.name}"
	assert.Equal(t, "one two", explain("", "cm", "one", "two", "one", names).Stdout)
	assert.Equal(t, "two one", explain(string(two.Body)+string(one.Body), "-f", "-", names).Stdout)

	partly := explain("", "cm/none", "cm/two")
	assert.Equal(t, 1, partly.ExitCode)
	assert.Contains(t, partly.Stdout, "=== "+two.String())
	assert.Contains(t, partly.Stderr, `"none" not found`)

	for manifest, message := range map[string]string{
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: one, uid: earlier}":     "another has its name",
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: one, namespace: other}": "leave out -n",
		"# nothing": "there is no object",
	} {
		assert.Contains(t, explain(manifest, "-f", "-").Stderr, message)
	}
}

func testPlugin(t *testing.T, s *scenario.Stage) {
	s.Stuck("stuck", scenario.Finalizer)
	s.ConfigMap("still-live")
	plugins := t.TempDir()
	for _, name := range []string{"kubectl-lastrites", "kubectl_complete-lastrites"} {
		require.NoError(t, os.Symlink(testenv.Binary(t), filepath.Join(plugins, name)))
	}
	path, err := controlplane.Tool("kubectl")
	require.NoError(t, err)
	kubectl := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), path, args...)
		cmd.Env = append(s.Kube.Command(t).Env, "PATH="+plugins)
		output := testenv.Run(t, cmd)
		require.Zero(t, output.ExitCode, output.Stderr)
		return output.Stdout
	}

	assert.Contains(t, kubectl("lastrites", "explain", "--help"), "kubectl lastrites explain (TYPE/NAME")
	assert.Contains(t, kubectl("lastrites", "explain", "cm", "stuck", "-n", s.Namespace.Name), "kubectl lastrites resolve configmaps/stuck")
	assert.Contains(t, kubectl("__complete", "lastrites", "expl"), "explain\t")
	// Completion gives up on a slow server.
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.Equal(ct, "cm/stuck\n:4\n", kubectl("__complete", "lastrites", "explain", "-n", s.Namespace.Name, "cm/st"))
	})
}

func testCatalog(t *testing.T, s *scenario.Stage) {
	file := filepath.Join(t.TempDir(), "our catalog.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`
entries:
  - finalizers: [example.com/dns]
    controllers: [{name: the DNS operator, workloads: [dns-operator]}]
    risk: Leaks
    forcing: the record stays
`), 0o600))
	stuck := s.Stuck("record", "example.com/dns")
	output := s.Kube.Lastrites(t, append([]string{"explain", "-o=json", "--catalog", file}, scenario.Args(stuck)...)...)
	causes := decode[view.Explanation](t, output).RootCauses
	require.Equal(t, []string{"ControllerMissing ConfigMap/record"}, named(causes))
	assert.Contains(t, causes[0].Forcing, "Stripping example.com/dns leaks: the record stays.")
	assert.Contains(t, causes[0].Remedy, "'--catalog="+file+"'")
}
