package terraform_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
)

const s3 = "terraform {\n backend \"s3\" {\n bucket = \"states\"\n key = \"network\"\n secret_key = \"" + backendtest.CloudKey + "\"\n }\n}"

// rewritten is a request whose object has other top-level fields, given as JSON.
func rewritten(t *testing.T, request workers.Request, fields string) workers.Request {
	var object map[string]any
	require.NoError(t, json.Unmarshal(request.Body, &object))
	require.NoError(t, json.Unmarshal([]byte(fields), &object))
	body, err := json.Marshal(object)
	require.NoError(t, err)
	request.Body, request.Finalizer = body, "finalizer."+strings.Split(object["apiVersion"].(string), "/")[0]
	return request
}

func TestLiveStateIsListedAndLeft(t *testing.T) {
	s := newStack(t)
	s.Apply()
	result := requireFailure(t, s.delete("", ""), workers.Refused, "holds 2 resources: terraform_data.db (")
	assert.Equal(t, bothAddresses, capitest.IDs(result.Remaining))
	assert.Equal(t, bothServers, s.Servers())

	s.Tofu("destroy", "-auto-approve")
	request := backendtest.Delete(t, s.Kube, s.Object("emptied", ""), "")
	backendtest.RequireCleaned(t, handler, request, "is unlocked and holds no resources")
}

func TestIgnoreDeleteLeavesEverything(t *testing.T) {
	s := applied(t)
	backendtest.RequireCleaned(t, handler, s.delete(s.jobRule("moduleSources: [inline]"), "ignoreDelete: true"), "ignoreDelete")
	assert.Equal(t, bothServers, s.Servers())
	assert.Empty(t, s.inSandbox(jobs))
}

func TestWhatStatusProves(t *testing.T) {
	s := newStack(t)
	s.Backend = s3
	request := s.delete("", "")
	const created = `{"podType": "setup", "reason": "TF_RESOURCE_CREATED"}`
	for status, evidence := range map[string]string{
		`"phase": "deleted"`:                                                         "operator's own destroy",
		`"podNamePrefix": ""`:                                                        "",
		`"phase": "completed", "podNamePrefix": ""`:                                  "",
		`"stage": {"generation": 1, "podType": "init"}`:                              "no further than init",
		`"stage": {"generation": 1, "podType": "plan"}`:                              "",
		`"stage": {"generation": 2, "podType": "init"}`:                              "",
		`"stage": {"generation": 2, "podType": "init-delete"}`:                       "",
		`"stage": {"generation": 1, "podType": "init"}, "retryEventReason": "again"`: "",
		`"stages": [` + created + `, {"podType": "init-delete"}]`:                    "has no apply",
		`"stages": [` + created + `, {"podType": "apply"}]`:                          "",
		`"stages": [` + created + `], "stage": ` + created:                           "has no apply",
		`"stages": [` + created + `], "stage": {"podType": "init-delete"}`:           "",
		`"stages": [{"podType": "setup", "reason": "GENERATION_CHANGE"}]`:            "",
	} {
		t.Run(status, func(t *testing.T) {
			request := rewritten(t, request, `{"status": {"podNamePrefix": "network-x7k2", `+status+`}}`)
			if evidence != "" {
				backendtest.RequireCleaned(t, handler, request, evidence)
				return
			}
			result := requireFailure(t, request, workers.Refused, "is unknown")
			assert.Equal(t, []string{"s3 state bucket=states key=network"}, capitest.IDs(result.Remaining))
		})
	}
}

func TestWhatPodsProve(t *testing.T) {
	t.Parallel()
	t.Run("a failed init of the only generation means no apply", func(t *testing.T) {
		s := newStack(t)
		object := s.Object("network", "")
		s.Pod(object, "init", "Failed")
		backendtest.RequireCleaned(t, handler, backendtest.Delete(t, s.Kube, object, ""), "its only run failed at init")
	})
	t.Run("a later generation may have applied", func(t *testing.T) {
		s := newStack(t)
		object := s.Object("network", "terraformVersion: 1.6.0")
		s.Pod(object, "init", "Failed")
		requireFailure(t, backendtest.Delete(t, s.Kube, object, ""), workers.Refused, "is unknown")
	})
	t.Run("another object's Pod says nothing", func(t *testing.T) {
		s := newStack(t)
		object := s.Object("network", "")
		s.Kube.Patch(t, s.Pod(object, "init", "Failed"), "metadata: {ownerReferences: null}")
		requireFailure(t, backendtest.Delete(t, s.Kube, object, ""), workers.Refused, "is unknown")
	})
	t.Run("a running apply is waited for", func(t *testing.T) {
		s := newStack(t)
		s.putState(stateName, compress(t, stateOf(0)))
		object := s.Object("network", "")
		s.Pod(object, "apply", "Running")
		requirePending(t, backendtest.Delete(t, s.Kube, object, ""), "still running")
	})
}

func TestARestoredObjectHasNoHistory(t *testing.T) {
	s := newStack(t)
	object := s.Kube.Patch(t, s.Object("network", ""), "metadata: {labels: {velero.io/restore-name: monday}}")
	requireFailure(t, rewritten(t, backendtest.Delete(t, s.Kube, object, ""), `{"status": {}}`), workers.Refused, "is unknown")
}

func TestAnObjectThatNeverAppliedDestroysNobodysState(t *testing.T) {
	s := applied(t)
	request := backendtest.Delete(t, s.Kube, s.Stage(s.Object("network", ""), 1, "init"), locally)
	requireFailure(t, request, workers.Refused, "may be an earlier object's")
	assert.Equal(t, bothServers, s.Servers())
}

func TestAStateThatCannotBeReadIsUnknown(t *testing.T) {
	t.Parallel()
	empty := compress(t, stateOf(5))
	for text, secrets := range map[string]map[string][]byte{
		"there is no state Secret":    {},
		"is not whole gzip data":      {stateName: empty[:len(empty)-4]},
		"is encrypted":                {stateName: compress(t, `{"serial": 5, "lineage": "one", "encrypted_data": "AAAA"}`)},
		"not of format 4":             {stateName: compress(t, `{"version": 3, "modules": [{"resources": {"a.b": {}}}]}`)},
		`also has a workspace "prod"`: {stateName: empty, "tfstate-prod-network": empty},
	} {
		t.Run(text, func(t *testing.T) {
			s := newStack(t)
			for name, data := range secrets {
				s.putState(name, data)
			}
			requireFailure(t, s.delete(locally, ""), workers.Refused, text)
		})
	}
}

func TestAnEmptyStateMadeAfterTheDeletionIsUnknown(t *testing.T) {
	s := newStack(t)
	request := s.delete("", "")
	// Timestamps count whole seconds.
	deleted := time.Now()
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Greater(ct, time.Now().Unix(), deleted.Unix()) })
	s.Tofu("version")
	requireFailure(t, request, workers.Refused, "made after the deletion began")
}

func TestAddressesAndIDs(t *testing.T) {
	s := newStack(t)
	compressed := compress(t, stateOf(2,
		`{"mode": "data", "type": "aws_ami", "name": "base", "instances": [{"attributes": {"id": "ami-1"}}]}`,
		`{"mode": "managed", "module": "module.net", "type": "aws_subnet", "name": "zone", "instances": [
			{"index_key": "a", "attributes": {"id": "subnet-1"}}, {"index_key": "a", "deposed": "00ff", "attributes": {"id": 7}}]}`,
		`{"mode": "managed", "type": "random_string", "name": "password", "instances": [{"index_key": 0, "attributes": {"id": "hunter2"}}]}`,
		`{"mode": "managed", "type": "vault_token", "name": "ci", "instances": [{"attributes": {"id": "s.1"},
			"sensitive_attributes": [[{"type": "get_attr", "value": "id"}]]}]}`))
	s.putState(stateName, compressed[:40])
	s.putState(stateName+"-part-1", compressed[40:])

	var listed []string
	for _, resource := range requireFailure(t, s.delete(locally, ""), workers.Refused, "split over several Secrets").Remaining {
		listed = append(listed, strings.TrimPrefix(resource.String(), "terraform/resource "))
	}
	assert.Equal(t, []string{`module.net.aws_subnet.zone["a"] (subnet-1)`, `module.net.aws_subnet.zone["a"] deposed 00ff`,
		"random_string.password[0]", "vault_token.ci"}, listed)
}

func TestALockIsNeverBroken(t *testing.T) {
	s := applied(t)
	s.Kube.Create(t, `{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: theirs},
		metadata: {namespace: %s, name: lock-%s, annotations: {app.terraform.io/lock-info: '{"Who": "ops@laptop"}'}}}`, s.Namespace, stateName)
	request := s.delete(locally, "")
	assert.Len(t, requireFailure(t, request, workers.CleanupFailed, `is locked by "ops@laptop"`).Remaining, 2)

	s.replaceState(stateOf(4))
	requireFailure(t, request, workers.CleanupFailed, "is locked")
	assert.Equal(t, "theirs", s.lockHolder())
	assert.Equal(t, bothServers, s.Servers())
}

func TestTheOtherGenerations(t *testing.T) {
	t.Parallel()
	for apiVersion, fields := range map[string]string{
		"tf.isaaguilar.com/v1alpha1": `"kind": "Terraform", "spec": {"customBackend": %q, "terraformModule": "",
			"terraformModuleInline": %q, "env": %s, %s}`,
		"tf.isaaguilar.com/v1alpha2": `"kind": "Terraform", "spec": {"backend": %q, "terraformModule": {"inline": %q},
			"taskOptions": [{"for": ["*"], "env": %s}], %s}`,
		"infra3.galleybytes.com/v1": `"kind": "Tf", "spec": {"backend": %q, "tfModule": {"inline": %q},
			"taskOptions": [{"for": ["plan-delete"], "env": %s}], %s}`,
	} {
		t.Run(apiVersion, func(t *testing.T) {
			s := applied(t)
			fields := fmt.Sprintf(fields, s.Backend, s.Module, `[{"name": "TF_VAR_cloud", "value": "any"}]`,
				`"credentials": [{"secretNameRef": {"name": "cloud-login"}}]`)
			s.requireDestroyed(rewritten(t, s.delete(locally, ""), fmt.Sprintf(`{"apiVersion": %q, %s}`, apiVersion, fields)))
		})
	}
}

func TestAnotherControllersFinalizerIsRefused(t *testing.T) {
	request := newStack(t).delete("", "ignoreDelete: true")
	request.Finalizer = "example.com/backup"
	requireFailure(t, request, workers.Refused, "narrow the rule's match")
}

func TestLockedGitSecrets(t *testing.T) {
	s := newStack(t)
	const locked = "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: git, finalizers: [finalizer.tf.galleybytes.com/network]}}"
	own, foreign := s.Kube.Create(t, locked, s.Namespace), s.Kube.Create(t, locked, s.Kube.Namespace(t))
	object := s.Object("network", `ignoreDelete: true, scmAuthMethods: [
		{host: a, git: {https: {tokenSecretRef: {name: git}}}}, {host: b, git: {ssh: {sshKeySecretRef: {namespace: %s, name: git}}}}]`,
		foreign.Namespace)

	secretRequest := backendtest.Delete(t, s.Kube, foreign, "")
	requireFailure(t, secretRequest, workers.Refused, "needs this Secret")

	backendtest.RequireCleaned(t, handler, backendtest.Delete(t, s.Kube, object, ""), "ignoreDelete")
	assert.Empty(t, s.get(kube.Secrets, own.Name).Finalizers)
	assert.Len(t, s.Kube.Get(t, foreign).Finalizers, 1)
	requirePending(t, secretRequest, "needs this Secret")

	backendtest.Strip(t, s.Kube, object)
	backendtest.RequireCleaned(t, handler, secretRequest, "is gone")
}

func TestConfig(t *testing.T) {
	check := handler.(capability.ConfigChecker).CheckConfig
	require.NoError(t, check(nil))
	require.NoError(t, check([]byte(`{"destroy": {"local": true, "moduleSources": ["https://git.example/acme/*",
		"https://git.example/a.git"]}}`)))
	const inline = `"moduleSources": ["inline"]`
	for destroy, text := range map[string]string{
		inline:                                                               `either "job" or "local: true"`,
		inline + `, "local": true, "job": {}`:                                `either "job" or "local: true"`,
		inline + `, "job": {"namespace": "x"}`:                               "needs an image",
		inline + `, "local": true, "program": "/bin/sh"`:                     "tofu or terraform",
		inline + `, "local": true, "fallbackCredentials": [{}]`:              "needs namespaces",
		inline + `, "job": {"namespace": "x", "image": "y", "timeout": "1"}`: "positive duration",
		`"local": true`:                                                      `"destroy.moduleSources" is required`,
		`"local": true, "moduleSources": ["*"]`:                              `not "*"`,
		`"local": true, "moduleSources": ["https://git.example*"]`:           "may end in /*",
	} {
		assert.ErrorContains(t, check([]byte(`{"destroy": {`+destroy+`}}`)), text)
	}
}
