package policycheck

import (
	"context"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
)

// cluster is what rules can match, whether or not it is being deleted.
type cluster struct {
	kube.Discovery
	// namespace is the only one that was looked at, or empty.
	namespace string
	// objects have finalizers, and no bodies.
	objects    []*kube.Object
	namespaces map[string]*kube.Object
	// partial is set if some kind could not be listed.
	partial bool
}

func survey(ctx context.Context, client *kube.Client, namespace string) (*cluster, error) {
	found, err := client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	inventory := found.Inventory(namespace, func(served kube.Served) ([]*kube.Object, error) {
		return client.ListStored(ctx, served, namespace)
	})
	all := inventory.Objects
	if namespace != "" {
		own, err := client.Get(ctx, kube.Namespaces, "", namespace)
		if err == nil {
			all = append(all, own)
		}
	}
	seen := &cluster{Discovery: found, namespace: namespace, namespaces: map[string]*kube.Object{}, partial: len(inventory.Gaps) > 0}
	for _, object := range all {
		isNamespace := object.Kind.Is(kube.Namespaces)
		if isNamespace {
			seen.namespaces[object.Name] = object
		}
		if isNamespace || len(object.Finalizers) > 0 {
			seen.objects = append(seen.objects, object)
		}
	}
	return seen, nil
}

// matches counts, by the rule's ID, the finalizers that each rule is the first to match.
func (c *cluster) matches(ctx context.Context, client *kube.Client, rules *policy.Set) map[string]int {
	counts := map[string]int{}
	count := func(object *kube.Object) {
		var labels map[string]string
		if namespace := c.namespaces[object.Namespace]; namespace != nil {
			labels = namespace.Labels
		}
		for _, finalizer := range object.AllFinalizers() {
			if rule, _ := rules.Match(object, labels, finalizer); rule != nil && finalizer != marks.GuardFinalizer {
				counts[rule.ID()]++
			}
		}
	}
	var unread []*kube.Object
	for _, object := range c.objects {
		if needsBody(object, rules) {
			unread = append(unread, object)
		} else {
			count(object)
		}
	}
	for _, reading := range client.Reread(ctx, unread) {
		if reading.Err == nil {
			count(reading.Object)
		}
	}
	return counts
}

// needsBody is true of a Namespace, whose own finalizer is in its spec.
func needsBody(object *kube.Object, rules *policy.Set) bool {
	for _, finalizer := range object.Finalizers {
		if _, certain := rules.Foresee(object.Kind, object.Namespace, finalizer); !certain {
			return true
		}
	}
	return object.Kind.Is(kube.Namespaces)
}
