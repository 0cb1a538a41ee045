package terraform_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/terraform"
	"github.com/lastrites/lastrites/workers/workertest"
)

const inlineModules = "moduleSources: [inline]"

func TestDestroyLeavesAStateThatTofuCanUseAgain(t *testing.T) {
	eachRunner(t, func(t *testing.T, rule runner) {
		s := newStack(t)
		s.Apply()
		request := s.delete(rule(s, inlineModules), "")

		plan, err := handler.(capability.Planner).Plan(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, bothAddresses, capitest.IDs(plan))
		assert.Equal(t, bothServers, s.Servers())

		assert.Equal(t, plan, s.requireDestroyed(request).Deleted)
		s.Apply()
	})
}

func TestContract(t *testing.T) {
	eachRunner(t, func(t *testing.T, rule runner) {
		t.Parallel()
		workertest.Run(t, func(t *testing.T) workertest.Fixture {
			s := applied(t)
			return workertest.Fixture{
				Handler: handler, Request: s.delete(rule(s, inlineModules), ""),
				Exists: func() bool { return len(s.Servers()) > 0 },
				Remove: func() {
					require.NoError(t, os.RemoveAll(s.Cloud))
					s.replaceState(stateOf(4))
				},
				Verify: func() error {
					assert.Empty(t, s.lockHolder())
					return nil
				},
			}
		})
	})
}

func TestAFailedDestroyIsTriedAgain(t *testing.T) {
	eachRunner(t, func(t *testing.T, rule runner) {
		s := applied(t)
		s.touch("db.stuck")
		request := s.delete(rule(s, inlineModules), "")
		result := requireFailure(t, request, workers.CleanupFailed, "local-exec provisioner error")
		assert.Contains(t, capitest.IDs(result.Remaining), "terraform_data.db")
		assert.Equal(t, []string{"db"}, s.Servers())
		assert.Empty(t, s.lockHolder())

		require.NoError(t, os.Remove(filepath.Join(s.Cloud, "db.stuck")))
		assert.ElementsMatch(t, bothAddresses, capitest.IDs(append(result.Deleted, s.requireDestroyed(request).Deleted...)))
	})
}

func TestAnInterruptedLocalDestroyKeepsItsProgressAndUnlocks(t *testing.T) {
	s := applied(t)
	s.Module = strings.Replace(s.Module, "echo using $CLOUD_KEY;", "touch ${self.input}.begun; exec sleep 600;", 1)
	request := s.delete(locally, "")
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		assert.Eventually(t, func() bool {
			_, err := os.Stat(filepath.Join(s.Cloud, "db.begun"))
			return err == nil
		}, testenv.Patience, 20*time.Millisecond)
	}()
	result, err := handler.Clean(ctx, request)
	require.ErrorContains(t, err, "destroy was interrupted")
	assert.Equal(t, bothAddresses[1:], capitest.IDs(result.Deleted))
	assert.Empty(t, s.lockHolder())

	request.Config = nil
	requireFailure(t, request, workers.Refused, "holds 1 resource: terraform_data.db")
}

func TestTheJobGetsNothingOfOurs(t *testing.T) {
	s := applied(t)
	request := s.delete(s.jobRule(inlineModules+", program: terraform"), "serviceAccount: admin, images: {terraform: {image: theirs}}")
	requirePending(t, request, "to destroy what state Secret")
	assert.Contains(t, s.lockHolder(), "lastrites")

	var job batchv1.Job
	stored := s.inSandbox(jobs)[0]
	require.NoError(t, stored.Decode(&job))
	pod := job.Spec.Template.Spec
	assert.False(t, *pod.AutomountServiceAccountToken)
	assert.Empty(t, pod.ServiceAccountName)
	assert.Equal(t, "tofu", pod.Containers[0].Image)
	assert.Contains(t, pod.Containers[0].Command, "terraform")
	for _, private := range []string{backendtest.CloudKey, s.Cloud} {
		assert.NotContains(t, string(stored.Body), private)
	}
	assert.Equal(t, job.UID, s.inSandbox(kube.Secrets)[0].OwnerReferences[0].UID)

	s.Tofu("force-unlock", "-force", s.lockHolder())
	assert.Empty(t, s.lockHolder())
}

func TestACrashAfterEveryStepOfAJob(t *testing.T) {
	s := applied(t)
	request := s.delete(s.jobRule(inlineModules), "")
	backendtest.RunPods(t, s.Kube, s.sandbox)
	assert.Equal(t, 6, backendtest.CleanWithCrashes(t, handler, request))
	assert.Empty(t, s.Servers())
	assert.Empty(t, s.lockHolder())
	assert.Len(t, s.inSandbox(jobs), 1)
	assert.Empty(t, s.inSandbox(kube.Secrets))
}

func TestAMissingSandboxLeavesTheStateUnlocked(t *testing.T) {
	s := applied(t)
	requireFailure(t, s.delete("destroy: {job: {namespace: absent, image: tofu}, "+inlineModules+"}", ""), workers.CleanupFailed,
		`"absent" not found`)
	assert.Empty(t, s.lockHolder())
}

func TestAStateThatChangedUnderAJobIsNotOverwritten(t *testing.T) {
	s := applied(t)
	request := s.delete(s.jobRule(inlineModules), "")
	requirePending(t, request, "Job")
	s.replaceState(stateOf(9, `{"mode": "managed", "type": "terraform_data", "name": "late",
		"provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [{"attributes": {"id": "late"}}]}`))
	backendtest.RunPods(t, s.Kube, s.sandbox)
	assert.Equal(t, []string{"terraform_data.late"}, capitest.IDs(s.requireDestroyed(request).Deleted))
	assert.Len(t, s.inSandbox(jobs), 2)
}

// terminate deletes the stack's namespace, and waits until its Secrets are gone.
func (s *stack) terminate() {
	namespace, err := s.Kube.Client.Get(s.t.Context(), kube.Namespaces, "", s.Namespace)
	require.NoError(s.t, err)
	s.Kube.Delete(s.t, namespace)
	s.Kube.AwaitGone(s.t, s.Login)
}

func TestInATerminatingNamespace(t *testing.T) {
	t.Parallel()
	// Each wait for the namespace controller is long, so the cases share one.
	late, early := anotherStack(t).pretendApplied(), anotherStack(t).pretendApplied()
	late.Kube.Patch(t, late.get(kube.Secrets, stateName), "metadata: {finalizers: [example.com/keep]}")
	lateObject, earlyState := late.Object("network", ""), early.get(kube.Secrets, stateName)
	earlyRequest := early.delete(early.jobRule(inlineModules), "")
	requirePending(t, earlyRequest, "Job")
	var terminating sync.WaitGroup
	terminating.Go(late.terminate)
	early.terminate()
	terminating.Wait()
	early.Kube.AwaitGone(t, earlyState)

	backendtest.RunPods(t, early.Kube, early.sandbox)
	assert.Equal(t, bothAddresses, capitest.IDs(early.requireDestroyed(earlyRequest).Deleted), "a Job that has its input needs nothing more")
	early.requireDestroyed(earlyRequest)

	fallback := func(namespace string) workers.Request {
		return backendtest.Delete(t, late.Kube, lateObject, late.jobRule(fmt.Sprintf(
			"%s, fallbackCredentials: [{namespaces: [%q], secret: {namespace: %s, name: cloud-login}}]", inlineModules, namespace,
			anotherStack(t).Namespace)))
	}
	requireFailure(t, fallback("other-*"), workers.CredentialsMissing, "there is no Secret")
	request := fallback("test-*")
	backendtest.RunPods(t, late.Kube, late.sandbox)
	late.requireDestroyed(request)
}

func TestModuleVariablesAndWorkspace(t *testing.T) {
	eachRunner(t, func(t *testing.T, rule runner) {
		s := newStack(t)
		s.putState("tfstate-prod-network", compress(t, s.liveState()))
		s.putState(stateName, compress(t, stateOf(0)))
		s.Kube.Create(t, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: module},
			data: {main.tf: %q, terraform.tfvars: 'tier = "file"', checks.tf: %q}}`,
			s.Namespace, s.Module, `
variable "zones" { type = list(string) }
variable "tier" {}
variable "note" {
  validation {
    condition     = var.note == "b \"$${x}\" $(cloud)" && var.zones[1] == "b" && var.tier == "file" && terraform.workspace == "prod"
    error_message = "Wrong input."
  }
}`)
		s.Kube.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: settings}, data: {cloud: b, tier: env, "+
			"undeclared: x}}", s.Namespace)
		s.requireDestroyed(s.delete(rule(s, "moduleSources: [configMap]"), `credentials: null,
			terraformModule: {inline: null, configMapSelector: {name: module}},
			taskOptions: [{for: ["*"], envFrom: [{prefix: TF_VAR_, configMapRef: {name: settings}},
				{secretRef: {name: absent, optional: true}}], env: [
				{name: TF_WORKSPACE, value: prod}, {name: PATH, value: /nowhere}, {name: TF_VAR_zones, value: '["a", "b"]'},
				{name: TF_VAR_note, value: '$(TF_VAR_cloud) "${x}" $$(cloud)'},
				{name: CLOUD_KEY, valueFrom: {secretKeyRef: {name: cloud-login, key: CLOUD_KEY}}}]},
				{for: [apply], env: [{name: CLOUD_KEY, value: wrong}]}]`))
	})
}

// repository serves the stack's module in the directory "network" to a token.
func (s *stack) repository(token string) string {
	dir := s.t.TempDir()
	require.NoError(s.t, os.MkdirAll(filepath.Join(dir, "network"), 0o700))
	require.NoError(s.t, os.WriteFile(filepath.Join(dir, "network", "main.tf"), []byte(s.Module), 0o600))
	git := exec.Command("sh", "-ec",
		"git init -q -b stable; git add .; git -c user.name=test -c user.email=test@example.com commit -qm module; git update-server-info")
	git.Dir, git.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	output, err := git.CombinedOutput()
	require.NoError(s.t, err, "%s", output)

	files := http.StripPrefix("/acme/modules.git", http.FileServer(http.Dir(filepath.Join(dir, ".git"))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		files.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAModuleInAPrivateRepository(t *testing.T) {
	eachRunner(t, func(t *testing.T, rule runner) {
		s := applied(t)
		host := s.repository(backendtest.CloudKey)
		s.requireDestroyed(s.delete(rule(s, fmt.Sprintf(`moduleSources: ["http://%s/acme/*"]`, host)),
			`terraformModule: {inline: null, source: "http://%s/acme/modules.git//network?ref=stable"},
			scmAuthMethods: [{host: %[1]q, git: {https: {tokenSecretRef: {name: cloud-login, key: CLOUD_KEY}}}}]`, host))
	})
}

// remoteState is a server for the http backend.
type remoteState struct {
	mu     sync.Mutex
	state  string
	locked bool
}

func (s *stack) useRemote(remote *remoteState) {
	server := httptest.NewServer(remote)
	s.t.Cleanup(server.Close)
	s.Backend = fmt.Sprintf("terraform {\n backend \"http\" {\n address = %q\n lock_address = %[1]q\n unlock_address = %[1]q\n }\n}",
		server.URL)
}

func (s *remoteState) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch body, _ := io.ReadAll(r.Body); {
	case r.Method == "LOCK" && s.locked:
		w.WriteHeader(http.StatusLocked)
		fmt.Fprint(w, `{"ID": "theirs"}`)
	case r.Method == "LOCK", r.Method == "UNLOCK":
		s.locked = r.Method == "LOCK"
	case r.Method == http.MethodPost:
		s.state = string(body)
	case s.state == "":
		w.WriteHeader(http.StatusNotFound)
	default:
		fmt.Fprint(w, s.state)
	}
}

func TestARemoteState(t *testing.T) {
	eachRunner(t, func(t *testing.T, rule runner) {
		t.Parallel()
		t.Run("is destroyed", func(t *testing.T) {
			s := newStack(t)
			s.useRemote(&remoteState{state: s.liveState()})
			request := s.delete(rule(s, inlineModules), "")
			s.requireDestroyed(request)
			s.requireDestroyed(request)
		})
		t.Run("is left while it is locked", func(t *testing.T) {
			s := newStack(t)
			s.useRemote(&remoteState{state: s.liveState(), locked: true})
			requireFailure(t, s.delete(rule(s, inlineModules), ""), workers.CleanupFailed, "acquiring the state lock")
			assert.Equal(t, bothServers, s.Servers())
		})
		for name, state := range map[string]string{"missing": "", "new": stateOf(1)} {
			t.Run("proves nothing when it is "+name, func(t *testing.T) {
				s := newStack(t)
				s.useRemote(&remoteState{state: state})
				requireFailure(t, s.delete(rule(s, inlineModules), ""), workers.Refused, "is unknown")
			})
		}
	})
}

func TestTheServiceRunsNoLocalProgram(t *testing.T) {
	s := applied(t)
	_, err := terraform.New(capability.Options{}).Clean(t.Context(), s.delete(locally, ""))
	capitest.RequireFailure(t, err, workers.Refused, "use lastrites resolve")
	assert.Equal(t, bothServers, s.Servers())
}

func TestAHeldStateIsLeft(t *testing.T) {
	s := applied(t)
	s.Kube.Patch(t, s.get(kube.Secrets, stateName), "metadata: {annotations: {lastrites.dev/hold: audit}}")
	_, err := handler.Clean(t.Context(), s.delete(locally, ""))
	require.ErrorIs(t, err, related.ErrHeld)
	assert.Equal(t, bothServers, s.Servers())
}

func TestRetry(t *testing.T) {
	s := applied(t)
	object := s.Object("network", "")
	request := backendtest.Delete(t, s.Kube, object, locally)
	orphans, err := handler.(capability.Planner).Plan(t.Context(), request)
	require.NoError(t, err)
	backendtest.Strip(t, s.Kube, object)
	retrier := handler.(capability.Retrier)

	_, err = retrier.Retry(t.Context(), request, orphans[:1])
	capitest.RequireFailure(t, err, workers.Refused, "terraform_data.web (id-web), which is not on the orphan record")

	successor := s.Object("network", "")
	result, err := retrier.Retry(t.Context(), request, orphans)
	capitest.RequireFailure(t, err, workers.Refused, "also uses state Secret")
	assert.Equal(t, orphans, result.Remaining)
	assert.Equal(t, bothServers, s.Servers())

	s.Kube.Delete(t, successor)
	backendtest.Strip(t, s.Kube, successor)
	result, err = retrier.Retry(t.Context(), request, orphans)
	require.NoError(t, err)
	assert.Equal(t, orphans, result.Deleted)
	assert.Empty(t, s.Servers())
}
