//go:build e2e

package node_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
)

func TestTheLifeOfAnInstallation(t *testing.T) {
	s := newSite(t)
	var object *kube.Object
	var letter testenv.Task
	var acts []ledger.Act

	step(t, "it installs with no values and passes helm test", func(t *testing.T) {
		assert.Contains(t, s.Apply(t, "{}"), "has no right to change them")
		assert.Contains(t, s.Helm(t, "test"), "Succeeded")
	})

	step(t, "a stuck object is dead-lettered and logged as JSON", func(t *testing.T) {
		s.Kube.Create(t, "{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: scratch}, spec: {rules: [%s]}}", s.rule())
		object = s.stuck(t, "first")
		letter = s.awaitDeadLetter(t, object, "UpdateRejected")

		var tasks []string
		for line := range strings.Lines(s.kubectl(t, "logs", "-n", s.Namespace, "deployment/lastrites")) {
			var entry struct{ Task string }
			require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
			tasks = append(tasks, entry.Task)
		}
		assert.Contains(t, tasks, letter.ID)
	})

	step(t, "the dead letter survives its Pod and an upgrade", func(t *testing.T) {
		s.replacePods(t)
		s.Apply(t, "nats: {listener: {handlers: {scratch: %s}, allowPlaintext: true}}", password)
		assert.Equal(t, []testenv.Task{letter}, s.deadLetters(t))
		// A re-list would make the same letter again, but not the events of the first.
		assert.Equal(t, 1, strings.Count(s.must(t, "events", "--type", "task.deadlettered", "-n", s.tenant, "-o", "json"), "\n"))
	})

	step(t, "a handler Pod cleans it and the missing right names its value", func(t *testing.T) {
		s.handler(t, "nats://scratch:"+password+"@lastrites:4222")
		s.inHandler(t, "mkdir", "/scratch/"+string(object.UID), "/scratch/neighbour")
		s.must(t, "dlq", "replay", letter.ID, "--yes")
		rejected := s.awaitDeadLetter(t, object, "UpdateRejected")
		assert.Contains(t, s.inHandler(t, "ls", "/scratch"), string(object.UID), "no cleanup starts without the right to release")

		named := regexp.MustCompile(`add (\{.*\}) to rbac\.release`).FindStringSubmatch(rejected.LastError)
		require.NotNil(t, named, rejected.LastError)
		// Rights alone do not replace the Pod, so the handler stays connected.
		s.Apply(t, "rbac: {release: [%s], operators: [{kind: User, name: on-call}]}", named[1])
		s.AwaitRight(t, s.tenant, "patch", "configmaps")
		s.must(t, "dlq", "replay", letter.ID, "--yes")
		s.Kube.AwaitGone(t, object)
	})

	step(t, "only operators reach the store", func(t *testing.T) {
		assert.Contains(t, s.must(t, "ledger", "list", "--as", "on-call"), "first")
		refused := s.lastrites(t, "dlq", "list", "--as", "someone-else")
		assert.Equal(t, 1, refused.ExitCode)
		assert.Contains(t, refused.Stderr, "forbidden")
	})

	stack := backendtest.NewStack(t, s.Kube)
	sandbox := backendtest.Sandbox(t, s.Kube)
	s.deleteAfterwards(t, stack.Namespace, sandbox)
	stack.Module = `resource "terraform_data" "db" {
  provisioner "local-exec" {
    when    = destroy
    command = "echo deleted with a key of $${#CLOUD_KEY} characters"
  }
}
`
	step(t, "a Terraform destroy Job runs", func(t *testing.T) {
		stack.Tofu("apply", "-auto-approve")
		s.Apply(t, `
rbac: {backends: {terraform: {enabled: true, sandbox: %[1]s}}}
policies:
  destroy:
    rules:
      - name: destroy
        match: {namespaces: [%[2]s], finalizers: [finalizer.tf.galleybytes.com]}
        after: 0s
        retry: {initial: 1s}
        handler: {name: terraform, config: {destroy: {moduleSources: [inline], job: {namespace: %[1]s, image: %[3]q}}}}
`, sandbox, stack.Namespace, s.toolbox)
		network := stack.Object("network", "")
		s.Kube.Delete(t, network)
		s.Kube.AwaitGone(t, network)
		assert.Contains(t, s.kubectl(t, "logs", "-n", sandbox, "--selector=job-name", "--tail=-1"), "deleted with a key of 25 characters")
		assert.Empty(t, stack.Tofu("state", "list"))
	})

	step(t, "resolve writes to the installation's ledger", func(t *testing.T) {
		s.Kube.Delete(t, s.Kube.Create(t,
			"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: by-hand, finalizers: [e2e.lastrites.dev/other]}}", s.tenant))
		s.must(t, "resolve", "configmap/by-hand", "-n", s.tenant, "--strip", "--yes")
		acts = s.ledger(t)
		for name, action := range map[string]ledger.Action{"first": ledger.Release, "network": ledger.Release, "by-hand": ledger.Strip} {
			assert.True(t, slices.ContainsFunc(acts, func(act ledger.Act) bool {
				return act.Object.Name == name && act.Action == action && act.Outcome == ledger.Done
			}), "%s of %s is not in %+v", action, name, acts)
		}
	})

	step(t, "an installation that is down is an error", func(t *testing.T) {
		s.kubectl(t, "scale", "-n", s.Namespace, "deployment/lastrites", "--replicas=0")
		s.kubectl(t, "wait", "-n", s.Namespace, "pods", servicePods, "--for=delete", "--timeout=2m")
		down := s.lastrites(t, "dlq", "list")
		assert.Equal(t, 1, down.ExitCode)
		assert.Contains(t, down.Stderr, "it has no running Pod")
	})

	step(t, "uninstalling keeps the ledger for the next install", func(t *testing.T) {
		s.Helm(t, "uninstall", "--wait")
		left := s.kubectl(t, "get", "-A", "-o", "name", "--selector=app.kubernetes.io/name=lastrites",
			"all,configmaps,secrets,serviceaccounts,persistentvolumeclaims,networkpolicies,roles,rolebindings,clusterroles,clusterrolebindings")
		assert.Equal(t, "persistentvolumeclaim/lastrites\n", left)
		assert.Contains(t, s.lastrites(t, "dlq", "list").Stderr, "Using the store in ")

		s.Apply(t, "{}")
		assert.Equal(t, acts, s.ledger(t))
	})

	step(t, "on an external NATS each role has its own Pods", func(t *testing.T) {
		s.kubectl(t, "delete", "pod", "-n", s.Namespace, "handler")
		s.toolboxPod(t, "nats", "Server is ready",
			"command: [nats-server, --jetstream, --store_dir, /scratch, --user, lastrites, --pass, %s]", password)
		s.kubectl(t, "expose", "-n", s.Namespace, "pod/nats", "--port=4222")
		url := "nats://lastrites:" + password + "@nats:4222"
		s.Apply(t, `{nats: {url: %q}, roles: {workers: {replicas: 1}, deadletter: {replicas: 1}},
			rbac: {release: [{apiGroups: [core], resources: [configmaps]}]}}`, url)

		second := s.stuck(t, "second")
		letter := s.awaitDeadLetter(t, second, "HandlerUnavailable")
		logs := s.kubectl(t, "logs", "-n", s.Namespace, "--selector=app.kubernetes.io/component=watcher", "--tail=-1")
		assert.Equal(t, 2, strings.Count(logs, `"msg":"watching"`))
		assert.Equal(t, 1, strings.Count(logs, `"leading":true`)-strings.Count(logs, `"leading":false`))

		s.handler(t, url)
		s.must(t, "dlq", "replay", letter.ID, "--yes")
		s.Kube.AwaitGone(t, second)
	})

	step(t, "uninstalling takes the credential guard off", func(t *testing.T) {
		s.Apply(t, `
guard: {credentials: true}
policies:
  guard:
    rules:
      - name: guard
        match: {apiGroups: [""], resources: [configmaps], namespaces: [%s], finalizers: [e2e.lastrites.dev/user]}
        guard: {credentials: true, secrets: [data.login]}
`, s.tenant)
		secret := s.Kube.Create(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: login}}", s.tenant)
		user := s.Kube.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: user, finalizers: "+
			"[e2e.lastrites.dev/user]}, data: {login: login}}", s.tenant)
		testenv.Until(t, func(ct *assert.CollectT) { assert.Contains(ct, s.Kube.Get(t, secret).Finalizers, marks.GuardFinalizer) })

		s.Helm(t, "uninstall", "--wait")
		assert.Empty(t, s.Kube.Get(t, secret).Finalizers)
		s.Kube.Patch(t, user, "{metadata: {finalizers: null}}")
	})
}
