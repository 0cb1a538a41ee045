package prevent_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
	"github.com/lastrites/lastrites/internal/view"
)

// standIn finishes each Widget that is being deleted, in any namespace, for as long as the objects that it needs are there.
func (s site) standIn(widgets kube.Kind, needs func(widget *kube.Object) []*kube.Object) {
	client := s.Kube.Client
	finish := func(ctx context.Context, widget *kube.Object) {
		for _, needed := range needs(widget) {
			if _, err := client.Get(ctx, needed.Kind, needed.Namespace, needed.Name); err != nil {
				return
			}
		}
		_, _ = client.MergePatch(ctx, widget, map[string]map[string][]string{"metadata": {"finalizers": nil}})
	}
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(s.t.Context(), func(ctx context.Context) {
			objects, _ := client.List(ctx, widgets, kube.Query{})
			for _, widget := range objects {
				if widget.Terminating() && widget.Labels["slow"] == "" {
					finish(ctx, widget)
				}
			}
		}, 200*time.Millisecond)
	})
}

// finalize sets a finalizer as an operator would, under its name.
func (s site) finalize(widget *kube.Object, operator string) *kube.Object {
	said, err := s.Kube.Kubectl(s.t, "patch", widget.Kind.String(), widget.Name, "-n", widget.Namespace, "--type=merge",
		"--field-manager="+operator, "-p", `{"metadata": {"finalizers": ["`+scenario.Finalizer+`"]}}`)
	require.NoError(s.t, err, said)
	return s.Kube.Get(s.t, widget)
}

// operator starts a controller in another namespace, and returns its name.
func (s site) operator() string { return s.Controller(testenv.Unique("widgets"), 1, true).Name }

// server adds a Widget whose cleanup needs the Secret "login" beside it.
func (s site) server(stage *scenario.Stage, operator, metadata string) *kube.Object {
	return s.finalize(stage.Add(s.apiVersion, "Widget", "server", metadata, "spec: {secretRef: {name: login}}"), operator)
}

func login(widget *kube.Object) []*kube.Object {
	secret := &kube.Object{Kind: kube.Secrets}
	secret.Namespace, secret.Name = widget.Namespace, "login"
	return []*kube.Object{secret}
}

// userWith has some rules, cluster-wide.
func (s site) userWith(rules string) *testenv.Cluster {
	user := testenv.Unique("user")
	s.Kube.Create(s.t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s},
		rules: [%[2]s, {apiGroups: [probe.example.com], resources: [probes], verbs: [watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user, rules)
	limited := s.Kube.As(s.t, user)
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		bound, err := limited.Client.Allowed(s.t.Context(), kube.Access{Verb: "watch", Group: "probe.example.com", Resource: "probes"})
		assert.True(ct, bound, err)
	})
	return limited
}

func previewOf(t *testing.T, cluster *testenv.Cluster, exitCode int, args ...string) (p view.Preview) {
	t.Helper()
	out := cluster.Lastrites(t, append([]string{"preview", "-o", "json"}, args...)...)
	require.Equal(t, exitCode, out.ExitCode, "%s%s", out.Stdout, out.Stderr)
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &p))
	return p
}

// pasted is the arguments of the command with which a text ends.
func pasted(text string) []string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Fields(lines[len(lines)-1])[1:]
}

func TestPreviewForetellsWhatKubectlMeetsAndItsTeardownFinishes(t *testing.T) {
	s := newSite(t)
	operator := s.operator()
	twin := scenario.NewStage(t, s.Kube)
	s.Add("v1", "Secret", "login", "", "")
	twin.Add("v1", "Secret", "login", "", "")
	server := s.server(s.Stage, operator, "")
	// A namespace deletes its kinds in no order, so this one's controller is slower than that.
	slow := s.server(twin, operator, "labels: {slow: controller}")
	s.standIn(server.Kind, login)

	foretold := previewOf(t, s.Kube, 3, "namespace/"+twin.Namespace.Name)
	require.Len(t, foretold.Stuck, 1)
	assert.Equal(t, slow.Reference(), foretold.Stuck[0].Object)
	assert.Equal(t, diagnose.ReferenceMissing, foretold.Stuck[0].Reason)
	s.Kube.Delete(t, twin.Namespace)

	text := s.lastrites("preview namespace/" + s.Namespace.Name)
	assert.Equal(t, 3, text.ExitCode)
	assert.Equal(t, server.ResourceVersion, s.Kube.Get(t, server).ResourceVersion)
	command := append(pasted(text.Stdout), "--data-dir", s.dir)
	assert.Contains(t, s.lastrites("", command...).Stderr, "pass --yes")
	s.assertLive(server)
	s.must("", append(command, "--yes")...)
	_, err := s.Kube.Client.Get(t.Context(), kube.Namespaces, "", s.Namespace.Name)
	assert.ErrorIs(t, err, kube.ErrNotFound)

	s.Kube.AwaitGone(t, login(slow)...)
	twin.Await(slow, "deletionTimestamp")
	var found view.Explanation
	require.NoError(t, json.Unmarshal([]byte(s.must("explain -o json -n "+slow.Namespace+" "+s.crd.Name+"/server")), &found))
	require.Len(t, found.RootCauses, 1)
	assert.Equal(t, foretold.Stuck[0].Reason, found.RootCauses[0].Reason)
	assert.Equal(t, foretold.Stuck[0].Cause, found.RootCauses[0].Object)
}

func TestPreviewNeedsOnlyToListAndTeardownStopsAtWhatItCannot(t *testing.T) {
	s := newSite(t)
	controller := s.Controller(testenv.Unique("widgets"), 1, true)
	widget := s.finalize(s.Add(s.apiVersion, "Widget", "a", "", "spec: {size: 1}"), controller.Name)
	namespace := "namespace/" + s.Namespace.Name

	reader := s.userWith(`{apiGroups: ["*"], resources: ["*"], verbs: [list]}`)
	assert.Empty(t, previewOf(t, reader, 0, namespace).Stuck)
	// Its one binding is cluster-wide.
	stuck := previewOf(t, reader, 3, namespace, "clusterrolebinding/"+controller.Namespace).Stuck
	require.Len(t, stuck, 1)
	assert.Equal(t, diagnose.ControllerForbidden, stuck[0].Reason)

	refusal := reader.Lastrites(t, "teardown", namespace, "--yes", "--data-dir", s.dir).Stderr
	assert.Contains(t, refusal, "you may not delete "+widget.String())

	blind := s.userWith(`{apiGroups: [""], resources: ["*"], verbs: ["*"]}`)
	assert.Contains(t, strings.Join(previewOf(t, blind, 1, namespace).Warnings, "\n"), "could not list")
	out := blind.Lastrites(t, "teardown", namespace, "--yes", "--anyway", "--data-dir", s.dir)
	assert.Contains(t, out.Stderr, "cannot see all that it would delete")
	assert.Contains(t, blind.Lastrites(t, "teardown", namespace, "--dry-run").Stderr, "it would refuse")
	s.assertLive(s.Namespace, widget)
}

func TestTeardownOrdersSiblingsThatTheCollectorWouldTakeTogether(t *testing.T) {
	s := newSite(t)
	owner := s.ConfigMap("owner")
	secret := s.Add("v1", "Secret", "login", scenario.OwnedBy(owner), "")
	notes := s.Add("v1", "ConfigMap", "notes", scenario.OwnedBy(owner), "")
	server := s.server(s.Stage, s.operator(), scenario.OwnedBy(owner))
	s.standIn(server.Kind, login)
	s.AwaitCollector()

	assert.Regexp(t, `(?s)wave 1:\s+ConfigMap \S+/owner\s+goes without its dependents.*wave 2:\s+Widget.*wave 3:.*/login`,
		s.must("teardown configmap/owner --yes -n "+s.Namespace.Name, "--data-dir", s.dir))
	s.Kube.AwaitGone(t, owner, server, secret, notes)
}

func TestATeardownThatStopsNamesWhatItHasOrphaned(t *testing.T) {
	s := newSite(t)
	owner := s.ConfigMap("owner")
	secret := s.Add("v1", "Secret", "login", scenario.OwnedBy(owner), "")
	server := s.server(s.Stage, s.operator(), "labels: {slow: controller}, "+scenario.OwnedBy(owner))
	s.standIn(server.Kind, login)
	s.AwaitCollector()

	done := make(chan testenv.Output, 1)
	go func() {
		done <- s.lastrites("teardown configmap/owner --yes -n "+s.Namespace.Name, "--data-dir", s.dir)
	}()
	s.Await(server, "deletionTimestamp")
	s.Kube.Patch(t, secret, "{metadata: {annotations: {lastrites.dev/hold: audit}}}")
	s.Kube.Patch(t, server, "{metadata: {labels: null}}")
	assert.Contains(t, (<-done).Stderr, "name them all in the next teardown: "+secret.String()+"\n")
	s.assertLive(secret)
	assert.Regexp(t, "without its dependents: .*/login, .*/server", s.must("ledger list -o json --data-dir", s.dir))
}

func TestTeardownKeepsADependentThatItsOwnerRetains(t *testing.T) {
	s := newSite(t)
	operator := s.operator()
	account := s.Add(s.apiVersion, "Widget", "account", "", "")
	owner := s.finalize(s.Add(s.apiVersion, "Widget", "owner", "labels: {slow: controller}", ""), operator)
	data := s.finalize(s.Add(s.apiVersion, "Widget", "data", scenario.OwnedBy(owner), "spec: {widgetRef: {name: account}}"), operator)
	s.standIn(owner.Kind, func(*kube.Object) []*kube.Object { return nil })

	done := make(chan testenv.Output, 1)
	go func() {
		done <- s.lastrites("teardown --yes -n "+s.Namespace.Name, s.crd.Name+"/owner", s.crd.Name+"/account", "--data-dir", s.dir)
	}()
	s.Await(owner, "deletionTimestamp")
	s.Kube.Patch(t, data, "{metadata: {ownerReferences: null}}")
	s.Kube.Patch(t, owner, "{metadata: {labels: null}}")
	out := <-done
	assert.Contains(t, out.Stdout, "its owner has let go of it", out.Stderr)
	s.Kube.AwaitGone(t, owner, account)
	s.assertLive(data)
}

func TestTheChartHookNeedsOnlyItsDocumentedRights(t *testing.T) {
	s := newSite(t)
	secret := s.Add("v1", "Secret", "login", "", "")
	server := s.server(s.Stage, s.operator(), "")
	s.standIn(server.Kind, login)
	hook := s.userWith(`{apiGroups: [` + s.group + `], resources: ["*"], verbs: [get, list, delete]},
		{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list]},
		{apiGroups: [""], resources: [namespaces], verbs: [get]},
		{apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list]}`)

	out := hook.Lastrites(t, "teardown", "--group="+s.group, "-A", "--yes", "--data-dir", s.dir)
	require.Zero(t, out.ExitCode, "%s%s", out.Stdout, out.Stderr)
	s.Kube.AwaitGone(t, server)
	s.assertLive(secret)
}

func TestTeardownOfANamespaceDeletesNothingThatWouldStickOrIsHeld(t *testing.T) {
	s := newSite(t)
	teardown := func() testenv.Output {
		return s.lastrites("teardown --yes namespace/"+s.Namespace.Name, "--data-dir", s.dir)
	}
	server := s.server(s.Stage, s.operator(), "")
	assert.Contains(t, teardown().Stderr, "would stick in any order")
	secret := s.Add("v1", "Secret", "login", "annotations: {lastrites.dev/hold: audit}", "")
	assert.Contains(t, teardown().Stderr, "has the annotation lastrites.dev/hold")
	s.assertLive(s.Namespace, server, secret)

	for flags, refusal := range map[string]string{
		"": "give one of", "namespace/a --group b": "give one of", "namespace/a -l b=c": "only with --group",
		"namespace/a --helm-release b": "either objects or --helm-release", "namespace/default": "never deletes",
	} {
		assert.Contains(t, s.lastrites("teardown --dry-run "+flags).Stderr, refusal)
	}
}

func TestTeardownKeepsTheCredentialsWhenTheirUserIsMadeAgain(t *testing.T) {
	s := newSite(t)
	secret := s.Add("v1", "Secret", "login", "", "")
	operator := s.operator()
	server := s.server(s.Stage, operator, "")
	// This keeps the first wave open until the server is back.
	gate := s.finalize(s.Add(s.apiVersion, "Widget", "gate", "labels: {slow: controller}", ""), operator)
	s.standIn(server.Kind, login)

	done := make(chan testenv.Output, 1)
	go func() { done <- s.lastrites("teardown --yes namespace/"+s.Namespace.Name, "--data-dir", s.dir) }()
	s.Kube.AwaitGone(t, server)
	again := s.server(s.Stage, operator, "")
	s.Kube.Patch(t, gate, "{metadata: {labels: null}}")
	assert.Contains(t, (<-done).Stderr, "server was created after the plan was made")
	s.assertLive(s.Namespace, secret, again)
}

func TestTeardownClearsTheWayForHelmUninstall(t *testing.T) {
	s := newSite(t)
	helm := func(args ...string) {
		path, err := controlplane.Tool("helm")
		require.NoError(t, err)
		cmd := exec.CommandContext(t.Context(), path, append(args, "--kubeconfig", s.Kube.Kubeconfig)...)
		said, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", said)
	}
	chart := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	for name, text := range map[string]string{
		"Chart.yaml":            "{apiVersion: v2, name: web, version: 1.0.0}",
		"templates/login.yaml":  "apiVersion: v1\nkind: Secret\nmetadata: {name: login}",
		"templates/server.yaml": "apiVersion: " + s.apiVersion + "\nkind: Widget\nmetadata: {name: server}\nspec: {secretRef: {name: login}}",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(chart, name), []byte(text), 0o600))
	}
	helm("install", "web", chart, "-n", s.Namespace.Name)
	operator := s.operator()
	theirs := s.finalize(s.Add(s.apiVersion, "Widget", "theirs", "", "spec: {secretRef: {name: login}}"), operator)
	server := *theirs
	server.Name = "server"
	s.finalize(&server, operator)
	s.standIn(server.Kind, login)

	release := []string{"--helm-release", "web", "-n", s.Namespace.Name}
	assert.Contains(t, strings.Join(previewOf(t, s.Kube, 3, release...).Warnings, "\n"), "/theirs would need it later")
	text := s.must("teardown --yes --data-dir "+s.dir, release...)
	s.Kube.AwaitGone(t, &server)
	s.assertLive(theirs, login(theirs)[0])
	previewOf(t, s.Kube, 0, release...)
	helm(pasted(text)...)
	s.Kube.AwaitGone(t, login(theirs)...)
}
