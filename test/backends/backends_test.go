// Package backends_test runs the real binary, with the policies in deploy/ or
// with none, on deletions that Cluster API, Tinkerbell, Terraform and Kong leave stuck.
package backends_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var headStart = regexp.MustCompile(`after: \w+`)

// shipped is a policy from deploy/ with no head start, and with pairs of old and new text.
func shipped(t *testing.T, name string, replacements ...string) string {
	text, err := os.ReadFile(filepath.Join(controlplane.Root(), "deploy", "policies", name+".yaml"))
	require.NoError(t, err)
	return strings.NewReplacer(replacements...).Replace(headStart.ReplaceAllString(string(text), "after: 0s"))
}

// store is a data directory that a person's commands share.
type store struct {
	t       *testing.T
	cluster *testenv.Cluster
	flags   []string
}

func newStore(t *testing.T, cluster *testenv.Cluster) store {
	return store{t: t, cluster: cluster, flags: []string{"--data-dir", t.TempDir()}}
}

// resolve takes a policy, or none if it is empty.
func (s store) resolve(target *kube.Object, policy string, flags ...string) testenv.Output {
	args := []string{"resolve", target.Kind.Resource + "." + target.Kind.Group + "/" + target.Name, "--timeout", testenv.Patience.String()}
	if target.Namespace != "" {
		args = append(args, "-n", target.Namespace)
	}
	if policy != "" {
		file := filepath.Join(s.t.TempDir(), "policy.yaml")
		require.NoError(s.t, os.WriteFile(file, []byte(policy), 0o600))
		args = append(args, "--policy", file)
	}
	path, err := backendtest.PathWithTofu()
	require.NoError(s.t, err)
	cmd := s.cluster.Command(s.t, slices.Concat(args, flags, s.flags)...)
	cmd.Env = append(cmd.Env, "PATH="+path)
	return testenv.Run(s.t, cmd)
}

func (s store) must(args ...string) string {
	s.t.Helper()
	return succeeded(s.t, s.cluster.Lastrites(s.t, append(args, s.flags...)...))
}

func succeeded(t *testing.T, out testenv.Output) string {
	t.Helper()
	require.Zero(t, out.ExitCode, out.Stdout+out.Stderr)
	return out.Stdout
}

// release is the ledger's record of an object's release.
func (s store) release(object *kube.Object) ledger.Act {
	s.t.Helper()
	acts := testenv.Items[ledger.Act](s.t, s.must("ledger", "list", "-o", "json"))
	i := slices.IndexFunc(acts, func(act ledger.Act) bool { return act.Action == ledger.Release && act.Object.UID == string(object.UID) })
	require.GreaterOrEqual(s.t, i, 0, "%s was not released: %+v", object, acts)
	return acts[i]
}

func (s store) orphans() []json.RawMessage {
	s.t.Helper()
	return testenv.Items[json.RawMessage](s.t, s.must("orphans", "list", "-o", "json"))
}

// finisher sees a deleted object off, and returns where that is recorded.
type finisher func(cluster *testenv.Cluster, target *kube.Object, policy string) store

// bothWays runs a story through run with its policy, and through resolve with none.
func bothWays(t *testing.T, story func(*testing.T, finisher)) {
	t.Parallel()
	t.Run("run", func(t *testing.T) {
		t.Parallel()
		story(t, func(cluster *testenv.Cluster, target *kube.Object, policy string) store {
			service := cluster.Serve(t, policy, "-n", target.Namespace)
			cluster.AwaitGone(t, target)
			return store{t: t, cluster: cluster, flags: service.Store}
		})
	})
	t.Run("resolve", func(t *testing.T) {
		t.Parallel()
		story(t, func(cluster *testenv.Cluster, target *kube.Object, _ string) store {
			s := newStore(t, cluster)
			succeeded(t, s.resolve(target, "", "--yes"))
			return s
		})
	})
}
