package prune

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/related"
)

const workloads = "cronjobs daemonsets deployments horizontalpodautoscalers ingresses jobs " +
	"networkpolicies poddisruptionbudgets statefulsets"

// Permissions grant verbs on the everyday namespaced kinds, and on the API groups in the chart's deleteGroups.
func Permissions(verbs string, scope capability.Scope) []capability.Permission {
	return []capability.Permission{
		{Verbs: verbs, Groups: "core", Resources: "configmaps pods secrets serviceaccounts services", Scope: scope},
		{Verbs: verbs, Groups: "apps autoscaling batch networking.k8s.io policy", Resources: workloads, Scope: scope},
		{Verbs: verbs, Groups: "rbac.authorization.k8s.io", Resources: "rolebindings roles", Scope: scope},
		{Verbs: verbs, Groups: capability.FromValue, Resources: "*", Scope: scope, Value: "deleteGroups"},
	}
}

// ActAs forbids the objects on which the account that a controller impersonates may not use a verb.
func (c *Cleanup) ActAs(ctx context.Context, controller string, account related.Key, verb string, objects []*Object) error {
	name := "ServiceAccount " + account.Namespace + "/" + account.Name
	objects = slices.DeleteFunc(slices.Clone(objects), terminating)
	allowed, err := Each(ctx, objects, func(ctx context.Context, object *Object) (bool, error) {
		return c.Cluster.AllowedTo(ctx, account, verb, object.Raw)
	})
	if err != nil {
		return fmt.Errorf("ask what %s may %s: %w", name, verb, err)
	}
	for i, object := range objects {
		if !allowed[i] {
			c.Forbid(fmt.Sprintf("%s, which %s impersonates, may not %s it", name, controller, verb), object)
		}
	}
	return nil
}

// checkRights is for those of lastrites itself.
func (c *Cleanup) checkRights(ctx context.Context, objects []*Object) error {
	_, err := Each(ctx, objects, func(ctx context.Context, object *Object) (struct{}, error) {
		return struct{}{}, c.Cluster.CheckRight(ctx, "delete", object.Raw)
	})
	return err
}
