// Package rbachint turns RBAC's refusal of the service into the chart value that grants the right.
package rbachint

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
)

// refusal is anchored because a webhook's 403 can say anything after its own prefix.
var refusal = regexp.MustCompile(`^[\w.-]+(?: "[^"]*")? is forbidden: User "system:serviceaccount:[^"]+" ` +
	`cannot (\w+) resource "([\w/-]+)" in API group "([\w.-]*)"(?: in the namespace "([\w-]+)")?`)

// backends are the handlers that the chart has rights for.
var backends = map[string]bool{"clusterapi": true, "openstack": true, "tinkerbell": true, "terraform": true, "kong": true}

// Missing is a right that the service's account lacks.
type Missing struct{ verb, resource, group, namespace, name string }

// MissingIn finds the right that err is about. It is nil for any other error,
// and for a person, whose rights the chart does not set.
func MissingIn(err error) *Missing {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsForbidden(status) || status.ErrStatus.Details == nil {
		return nil
	}
	match := refusal.FindStringSubmatch(status.ErrStatus.Message)
	if match == nil {
		return nil
	}
	return &Missing{verb: match[1], resource: match[2], group: match[3], namespace: match[4], name: status.ErrStatus.Details.Name}
}

// Explain adds the value to set to an error that is a missing right, for a task
// on an object of a kind. The handler is empty unless it met the error itself.
func Explain(err error, kind kube.Kind, handler string) error {
	missing := MissingIn(err)
	if missing == nil {
		return err
	}
	return fmt.Errorf("%w; in the Helm chart's values, %s", err, missing.remedy(kind, handler))
}

func (m *Missing) remedy(kind kube.Kind, handler string) string {
	own := m.group == kind.Group && strings.TrimSuffix(m.resource, "/finalize") == kind.Resource
	if handler == "" && own && (m.verb == "patch" || m.verb == "update") {
		return ToRelease(kind)
	}

	single := fmt.Sprintf("add {apiGroups: [%q], resources: [%s], verbs: [%s]} to rbac.extraRules", m.group, m.resource, m.verb)
	secret := m.group == "" && m.resource == kube.Secrets.Resource && m.verb == "get"
	if secret {
		single = fmt.Sprintf("add {namespace: %s, name: %q} to rbac.secrets", m.namespace, m.name)
	}
	switch {
	// Kong's value covers no Secret, since its token is wherever the rule says.
	case !backends[handler], secret && handler == "kong":
		return single
	case handler == "clusterapi" && m.verb == "delete" && strings.HasSuffix(m.group, ".cluster.x-k8s.io"):
		return fmt.Sprintf("set rbac.backends.clusterapi.enabled; if it is set, add %s to rbac.backends.clusterapi.providerResources", m.resource)
	case handler == "terraform" && m.group == "" && m.resource == kube.Secrets.Resource && m.verb == "patch":
		return "set rbac.backends.terraform.enabled, and rbac.backends.terraform.gitSecrets to unlock git Secrets " +
			"or rbac.backends.terraform.sandbox to destroy"
	case handler == "terraform":
		return "set rbac.backends.terraform.enabled and, to destroy, rbac.backends.terraform.sandbox; if they are set, " + single
	}
	return fmt.Sprintf("set rbac.backends.%s.enabled; if it is set, %s", handler, single)
}

// ToRelease is the change to the chart's values that lets the service remove a kind's finalizers.
func ToRelease(kind kube.Kind) string {
	return fmt.Sprintf("add {apiGroups: [%s], resources: [%s]} to rbac.release", cmp.Or(kind.Group, "core"), kind.Resource)
}
