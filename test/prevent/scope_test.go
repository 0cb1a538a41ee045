package prevent_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestTeardownCoversOnlyTheContextsNamespace(t *testing.T) {
	s := newSite(t)
	own := s.Add(s.apiVersion, "Widget", "own", "", "")
	theirs := scenario.NewStage(t, s.Kube).Add(s.apiVersion, "Widget", "theirs", "", "")
	config, err := clientcmd.LoadFromFile(s.Kube.Kubeconfig)
	require.NoError(t, err)
	config.Contexts[config.CurrentContext].Namespace = s.Namespace.Name
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, kubeconfig))

	s.must("teardown --yes --crds --group "+s.group, "--data-dir", s.dir, "--kubeconfig", kubeconfig)
	s.Kube.AwaitGone(t, own)
	s.assertLive(theirs, s.crd)

	s.must("teardown --yes -A --group "+s.group, "--data-dir", s.dir, "--kubeconfig", kubeconfig)
	s.Kube.AwaitGone(t, theirs)
}

func TestACommandThatChangesAnythingRefusesAnUnclearScope(t *testing.T) {
	t.Parallel()
	// With no cluster configured, a command that is let through fails for that reason.
	for _, c := range []struct{ variable, words, want string }{
		{"", "dlq strip --all --yes --namespace=", "--namespace is empty"},
		{"", "dlq strip --all --yes --finalizer=", "--finalizer is empty"},
		{"", "dlq replay --all --yes --kind=", "--kind is empty"},
		{"", "dlq discard --all --yes --cluster-id=", "--cluster-id is empty"},
		{"", "dlq strip --all --yes -n a -A", "not both"},
		{"", "dlq strip --all --yes -A=false", "needs -n"},
		{"", "dlq strip --all --yes --since 0s", "--since must be more than zero"},
		{"", "ledger prune --older-than 1h --yes -n a", "covers every namespace"},
		{"", "resolve --all --strip -n a -A", "not both"},
		{"", "resolve --all --policy=", "--policy is empty"},
		{"", "--context= resolve --all", "--context is empty"},
		{"", "teardown --group a.example -n a -A", "not both"},
		{"", "teardown --group a.example --group=", "--group is empty"},
		{"", "guard release --all --yes --namespace=", "--namespace is empty"},
		{"", "unpin crd/a --by job --kubeconfig=", "--kubeconfig is empty"},
		{"", "orphans retry 1 --installation=", "--installation is empty"},
		{"", "run --exclude-namespaces=kube-system,", "--exclude-namespaces is empty"},
		{"LASTRITES_INCLUDE_NAMESPACES=", "run", "LASTRITES_INCLUDE_NAMESPACES is empty"},
		{"LASTRITES_CONTEXT=", "run", "LASTRITES_CONTEXT is empty"},
		{"LASTRITES_CATALOG=", "resolve --all", "LASTRITES_CATALOG is empty"},

		{"LASTRITES_INCLUDE_NAMESPACES=", "run --include-namespaces a", "no cluster is configured"},
		{"LASTRITES_NOTIFY_SLACK=", "run --http-addr=", "no cluster is configured"},
		{"", "guard list --namespace=", "no cluster is configured"},
	} {
		cmd := exec.Command(testenv.Binary(t), strings.Fields(c.words)...)
		cmd.Env = append(strings.Fields(c.variable), "HOME="+t.TempDir())
		out := testenv.Run(t, cmd)
		assert.Equal(t, 1, out.ExitCode, c.words)
		assert.Contains(t, out.Stderr, c.want, c.words)
	}
}
