// Package rbachint turns RBAC's refusal of the service into the chart value that grants the right.
package rbachint

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
)

// refusal is anchored because a webhook's 403 can say anything after its own prefix.
var refusal = regexp.MustCompile(`^[\w.-]+(?: "[^"]*")? is forbidden: User "system:serviceaccount:[^"]+" ` +
	`cannot (\w+) resource "([\w/-]+)" in API group "([\w.-]*)"(?: in the namespace "([\w-]+)")?`)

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
	if m.group == "" && m.resource == kube.Secrets.Resource && m.verb == "get" {
		single = fmt.Sprintf("add {namespace: %s, name: %q} to rbac.secrets", m.namespace, m.name)
	}
	for _, backend := range builtin.Backends {
		if backend.Name == handler {
			return m.remedyIn(backend, single)
		}
	}
	return single
}

// remedyIn names the backend's values that grant the right. Single grants it alone.
func (m *Missing) remedyIn(backend capability.Backend, single string) string {
	prefix := "rbac.backends." + backend.Name + "."
	var further []string
	for _, permission := range backend.Permissions {
		switch {
		case !m.grantedBy(permission):
		case permission.Value == "":
			return fmt.Sprintf("set %senabled; if it is set, %s", prefix, single)
		case permission.Resources == capability.FromValue:
			return fmt.Sprintf("set %senabled, and add %s to %[1]s%[3]s", prefix, m.resource, permission.Value)
		case permission.Groups == capability.FromValue:
			return fmt.Sprintf("set %senabled, and add %s to %[1]s%[3]s", prefix, m.group, permission.Value)
		case !slices.Contains(further, prefix+permission.Value):
			further = append(further, prefix+permission.Value)
		}
	}
	if len(further) == 0 {
		return single
	}
	return fmt.Sprintf("set %senabled, and %s; if they are set, %s", prefix, strings.Join(further, " or "), single)
}

func (m *Missing) grantedBy(permission capability.Permission) bool {
	has := func(list, word string) bool {
		return list == "*" || list == capability.FromValue || slices.Contains(strings.Fields(list), word)
	}
	// A list of groups cannot hold the core group.
	if permission.Groups == capability.FromValue && m.group == "" {
		return false
	}
	return has(permission.Verbs, m.verb) && has(permission.Groups, cmp.Or(m.group, "core")) && has(permission.Resources, m.resource)
}

// ToRelease is the change to the chart's values that lets the service remove a kind's finalizers.
// For a backend's own kind it also names the value that covers the handler's other rights.
func ToRelease(kind kube.Kind) string {
	change := fmt.Sprintf("add {apiGroups: [%s], resources: [%s]} to rbac.release", cmp.Or(kind.Group, "core"), kind.Resource)
	patch := Missing{verb: "patch", group: kind.Group, resource: kind.Resource}
	for _, backend := range builtin.Backends {
		if kind.Group != "" && slices.ContainsFunc(backend.Permissions, patch.grantedBy) {
			return fmt.Sprintf("set rbac.backends.%s.enabled for that handler, or %s", backend.Name, change)
		}
	}
	return change
}
