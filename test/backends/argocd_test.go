package backends_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/view"
)

var offered = regexp.MustCompile(`would have, run:\n  (.*)\n`)

func TestAnApplicationInTheUsualLayout(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	home := cluster.Create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}").Name
	newArgo := func(t *testing.T) *backendtest.Argo {
		t.Parallel()
		return backendtest.NewArgo(t, cluster, home)
	}

	t.Run("resolve leaves it, and prints the command that finishes it", func(t *testing.T) {
		argo, records := newArgo(t), newStore(t, cluster)
		argo.OwnProject()
		web, neighbour := argo.Workload("Deployment", "web", ""), argo.ConfigMap("neighbour", "")
		app := argo.Application(backendtest.ArgoCascade, web, neighbour)
		cluster.Delete(t, app)

		assert.Contains(t, cluster.Lastrites(t, "explain", "application/"+app.Name, "-n", home).Stdout, "--handler argocd")
		assert.Contains(t, succeeded(t, records.resolve(app, "", "--dry-run", "--strip")), "To clean up instead, add --handler argocd.")
		assert.Contains(t, succeeded(t, records.resolve(app, "", "--dry-run", "--handler", "argocd")), argo.Target+"/web)")
		left := records.resolve(app, "", "--yes")
		require.Equal(t, 1, left.ExitCode)
		assert.True(t, backendtest.Exists(t, cluster, web))

		command := offered.FindStringSubmatch(left.Stdout)
		require.NotNil(t, command, left.Stdout)
		assert.NotContains(t, command[1], "--yes")
		shell := exec.CommandContext(t.Context(), "sh", "-c", command[1]+" --yes")
		shell.Env = append(cluster.Command(t).Env, "PATH="+filepath.Dir(testenv.Binary(t)))
		succeeded(t, testenv.Run(t, shell))
		cluster.AwaitGone(t, app, web)
		assert.Len(t, records.release(app).Deleted, 1)
		assert.True(t, backendtest.Exists(t, cluster, neighbour))
	})

	t.Run("an Application of Applications", func(t *testing.T) {
		const background = backendtest.ArgoCascade + "/background"
		argo, records := newArgo(t), newStore(t, cluster)
		argo.Project("destinations: [{server: '*', namespace: '*'}], namespaceResourceWhitelist: [{group: '', kind: '*'}, " +
			"{group: argoproj.io, kind: '*'}]")
		child := argo.Track(argo.ApplicationIn(home, argo.Instance+"-child", background))
		root := argo.Application(background, child)
		argo.Instance = child.Name
		member := argo.Member("member", "")
		cluster.Delete(t, root)

		succeeded(t, records.resolve(root, "", "--yes", "--handler", "argocd"))
		cluster.AwaitGone(t, root, child, member)
	})

	t.Run("resolve names a member that stays, and stops", func(t *testing.T) {
		argo, records := newArgo(t), newStore(t, cluster)
		argo.OwnProject()
		member := argo.Member("member", "finalizers: [kolihub.io/kong]")
		app := argo.Application(backendtest.ArgoCascade + "/background")
		cluster.Delete(t, app)

		left := records.resolve(app, "", "--yes", "--handler", "argocd")
		assert.Contains(t, left.Stdout, "it waits for "+member.String())
		assert.Contains(t, left.Stderr, "the deletion is not finished")
	})

	t.Run("a refusal is stripped, and retried with more config", func(t *testing.T) {
		argo, records := newArgo(t), newStore(t, cluster)
		argo.OwnProject()
		claim := argo.Claim("data")
		app := argo.Application(backendtest.ArgoCascade)
		cluster.Delete(t, app)

		succeeded(t, records.resolve(app, "", "--yes", "--handler", "argocd", "--strip"))
		assert.True(t, backendtest.Exists(t, cluster, claim))
		orphans := testenv.Items[view.Orphan](t, records.must("orphans", "list", "-o", "json"))
		require.Len(t, orphans, 1)
		records.must("orphans", "retry", orphans[0].ID, "--yes", "--handler-config", "allowKinds=PersistentVolumeClaim")
		cluster.AwaitGone(t, claim)
		assert.Empty(t, records.orphans())
	})

	t.Run("resolve does not wait for hooks that nothing runs", func(t *testing.T) {
		argo, records := newArgo(t), newStore(t, cluster)
		argo.OwnProject()
		member := argo.Member("member", "")
		app := argo.Application(backendtest.ArgoCascade + ", pre-delete-finalizer.argocd.argoproj.io")
		cluster.Delete(t, app)

		left := records.resolve(app, "", "--yes", "--handler", "argocd")
		assert.Contains(t, left.Stderr, "the deletion is not finished")
		assert.True(t, backendtest.Exists(t, cluster, member))
		succeeded(t, records.resolve(app, "", "--yes", "--handler", "argocd", "--strip"))
		cluster.AwaitGone(t, member)
	})

	t.Run("a name that --handler does not take", func(t *testing.T) {
		out := cluster.Lastrites(t, strings.Fields("resolve --all --dry-run --handler argo")...)
		assert.Contains(t, out.Stderr, `--handler "argo": choose from argocd`)
	})
}
