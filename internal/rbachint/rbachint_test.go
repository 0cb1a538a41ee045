package rbachint_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/rbachint"
)

// test/chart has the refusals of a real API server, and follows their advice.
func TestOnlyRBACsRefusalOfAServiceAccountGetsAdvice(t *testing.T) {
	refusal := func(user string) *apierrors.StatusError {
		return apierrors.NewForbidden(kube.Namespaces.GVR().GroupResource(), "a",
			fmt.Errorf(`User %q cannot update resource "namespaces/finalize" in API group "" in the namespace "a"`, user))
	}
	const account = "system:serviceaccount:ops:lastrites"
	explained := rbachint.Explain(fmt.Errorf("wrapped: %w", refusal(account)), kube.Namespaces, "")
	assert.ErrorContains(t, explained, "add {apiGroups: [core], resources: [namespaces]} to rbac.release")
	assert.True(t, apierrors.IsForbidden(explained))

	webhook := refusal(account)
	webhook.ErrStatus.Message = `admission webhook "w" denied the request: ` + webhook.ErrStatus.Message
	for name, err := range map[string]error{"a person": refusal("on-call"), "a webhook": webhook,
		"a handler's text": errors.New(refusal(account).Error())} {
		assert.Equal(t, err, rbachint.Explain(err, kube.Namespaces, ""), name)
	}
}

func TestReleasingABackendsOwnKindNamesItsValue(t *testing.T) {
	assert.Contains(t, rbachint.ToRelease(kube.Kind{Group: "tinkerbell.org", Resource: "hardware"}), "rbac.backends.tinkerbell.enabled")
	for _, kind := range []kube.Kind{{Group: "example.com", Resource: "widgets"}, {Resource: "services"}} {
		assert.NotContains(t, rbachint.ToRelease(kind), "rbac.backends")
	}
}

func TestARightThatIsOptInNamesItsValue(t *testing.T) {
	advice := func(handler, verb, group, resource string) error {
		refusal := fmt.Errorf(`User "system:serviceaccount:ops:lastrites" cannot %s resource %q in API group %q`, verb, resource, group)
		return rbachint.Explain(apierrors.NewForbidden(schema.GroupResource{Group: group, Resource: resource}, "a", refusal), kube.Kind{},
			handler)
	}
	assert.ErrorContains(t, advice("terraform", "patch", "", "secrets"), "rbac.backends.terraform.gitSecrets")
	assert.ErrorContains(t, advice("terraform", "create", "batch", "jobs"), "rbac.backends.terraform.sandbox")
	assert.ErrorContains(t, advice("kong", "list", "platform.koli.io", "domains"), "set rbac.backends.kong.enabled")
	assert.NotContains(t, advice("kong", "get", "", "secrets").Error(), "rbac.backends", "its token is wherever the rule says")
	assert.ErrorContains(t, advice("clusterapi", "delete", "infrastructure.cluster.x-k8s.io", "hcloudmachines"),
		"add hcloudmachines to rbac.backends.clusterapi.providerResources")
}
