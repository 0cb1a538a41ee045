package diagnose

import (
	"cmp"
	"path"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// grant is one way in which RBAC gives a right.
type grant struct{ binding, role *kube.Object }

// binding is a RoleBinding or a ClusterRoleBinding.
type binding struct {
	object   *kube.Object
	Subjects []rbacv1.Subject `json:"subjects"`
	RoleRef  rbacv1.RoleRef   `json:"roleRef"`
}

// grantsOf lists the grants of one right. There may be more unless it is complete.
func (w *walk) grantsOf(account kube.Account, access kube.Access) (grants []grant, complete bool) {
	bindings, err := w.bindingsIn("ClusterRoleBinding", "")
	if access.Namespace != "" {
		local, localErr := w.bindingsIn("RoleBinding", access.Namespace)
		bindings = slices.Concat(bindings, local)
		err = cmp.Or(err, localErr)
	}
	complete = err == nil
	for _, b := range bindings {
		if !b.names(account) {
			continue
		}
		object, err := w.find(schema.GroupKind{Group: rbacv1.GroupName, Kind: b.RoleRef.Kind}, b.object.Namespace, b.RoleRef.Name)
		w.couldNot("read the rights in", b.RoleRef.Kind+"s", err)
		complete = complete && (err == nil || kube.Absent(err))
		var role rbacv1.Role
		allows := func(rule rbacv1.PolicyRule) bool { return ruleAllows(rule, access) }
		if err == nil && object.Decode(&role) == nil && slices.ContainsFunc(role.Rules, allows) {
			grants = append(grants, grant{b.object, object})
		}
	}
	return grants, complete
}

func (w *walk) bindingsIn(kind, namespace string) ([]binding, error) {
	return w.bindings.Get(namespace, func() (all []binding, err error) {
		list := w.listKind(schema.GroupKind{Group: rbacv1.GroupName, Kind: kind}, namespace, true)
		w.couldNot("read the rights in", kind+"s", list.err)
		for _, object := range list.objects {
			b := binding{object: object}
			err = cmp.Or(err, object.Decode(&b))
			all = append(all, b)
		}
		return all, cmp.Or(list.err, err)
	})
}

func (b binding) names(account kube.Account) bool {
	groups := []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + account.Namespace}
	return slices.ContainsFunc(b.Subjects, func(subject rbacv1.Subject) bool {
		switch subject.Kind {
		case rbacv1.GroupKind:
			return slices.Contains(groups, subject.Name)
		case rbacv1.UserKind:
			return subject.Name == "system:serviceaccount:"+account.Namespace+":"+account.Name
		}
		return subject.Name == account.Name && cmp.Or(subject.Namespace, b.object.Namespace) == account.Namespace
	})
}

func ruleAllows(rule rbacv1.PolicyRule, access kube.Access) bool {
	ofAnyResource := access.Subresource != "" && slices.Contains(rule.Resources, "*/"+access.Subresource)
	inResource := ofAnyResource || listed(rule.Resources, path.Join(access.Resource, access.Subresource))
	byName := len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, access.Name)
	return inResource && byName && listed(rule.Verbs, access.Verb) && listed(rule.APIGroups, access.Group)
}
