// Package clusterapi passes a deletion down Cluster API's tree of objects, as
// its controllers would, and answers once the children are gone.
//
// It touches no infrastructure and no workload cluster. Servers are deleted by
// the handler of the provider's own finalizer. It cannot drain a Node, so it
// refuses a Machine that still needs that.
package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const (
	providerGroups = capi.InfrastructureGroup + " bootstrap." + capi.Group + " " + controlPlaneGroup
	// providerResources are what a Cluster, a Machine or a MachinePool refers to, in the
	// common providers. No template or identity is among them.
	providerResources = `kubeadmconfigs kubeadmcontrolplanes rke2configs rke2controlplanes talosconfigs taloscontrolplanes
		awsclusters awsmachines awsmachinepools awsmanagedclusters awsmanagedcontrolplanes awsmanagedmachinepools eksconfigs
		azureclusters azuremachines azuremachinepools azuremanagedclusters azuremanagedcontrolplanes azuremanagedmachinepools
		gcpclusters gcpmachines gcpmanagedclusters gcpmanagedcontrolplanes gcpmanagedmachinepools
		dockerclusters dockermachines dockermachinepools metal3clusters metal3machines openstackclusters openstackmachines
		tinkerbellclusters tinkerbellmachines vsphereclusters vspheremachines`
)

// Backend declares the handler to lastrites and to its chart.
var Backend = capability.Backend{
	Name: "clusterapi",
	New:  func(capability.Options) workers.Handler { return New() },
	Permissions: []capability.Permission{
		{Verbs: "get list patch", Groups: capi.Group, Resources: "clusters"},
		{Verbs: "get list patch delete", Groups: capi.Group, Resources: "machinedeployments machinesets machinepools machines"},
		{Verbs: "patch", Groups: controlPlaneGroup, Resources: "kubeadmcontrolplanes"},
		{Verbs: "patch", Groups: addonsGroup, Resources: "clusterresourcesets"},
		{Verbs: "get patch delete", Groups: addonsGroup, Resources: "clusterresourcesetbindings"},
		{Verbs: "list", Groups: providerGroups, Resources: "*"},
		{Verbs: "delete", Groups: providerGroups, Resources: providerResources},
		{Verbs: "list", Groups: runtimeGroup, Resources: "extensionconfigs", Scope: capability.Everywhere},
		{Verbs: "delete", Groups: providerGroups, Resources: capability.FromValue, Value: "providerResources"},
		{Verbs: "list delete", Groups: capability.FromValue, Resources: "*", Value: "providerGroups"},
	},
}

// New returns the handler. It is also a [capability.ConfigChecker] and a
// [capability.Planner].
func New() workers.Handler { return handler{} }

type handler struct {
	backend.Configured[config, *config]
}

type config struct {
	// ProviderGroups are API groups, besides *.cluster.x-k8s.io, that a
	// reference may point into.
	ProviderGroups []string `json:"providerGroups"`
	// SkipDrain deletes the server of a Machine whose Node may still run Pods.
	SkipDrain bool `json:"skipDrain"`
}

func (c *config) Complete() error {
	for i, group := range c.ProviderGroups {
		if len(validation.IsDNS1123Subdomain(group)) > 0 || !strings.Contains(group, ".") {
			return fmt.Errorf(`field "providerGroups[%d]" must be an API group such as rke.cattle.io, not %q`, i, group)
		}
	}
	return nil
}

func (handler) Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error) {
	t, err := survey(ctx, req)
	if err != nil {
		return nil, err
	}
	doomed := slices.DeleteFunc(slices.Concat(t.stages...), func(c child) bool { return !c.ours || c.DeletionTimestamp != nil })
	return backend.Resources(doomed, child.resource), nil
}

func (handler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	t, err := survey(ctx, req)
	result := workers.Result{Remaining: t.remaining}
	switch {
	case err != nil:
		return result, err
	case capi.Orphaning(t.owner):
		return backend.Wait(result, "the garbage collector to orphan the dependents of %s", t.owner), nil
	case t.hook != "":
		return backend.Wait(result, "%s", t.hook), nil
	}

	err = t.unbind(ctx)
	if errors.Is(err, related.ErrHeld) {
		return backend.Wait(result, "a hold to be lifted: %v", err), nil
	}
	if err != nil {
		return result, err
	}
	for _, stage := range t.stages {
		for _, child := range stage {
			if err := t.dismiss(ctx, child, &result); err != nil {
				return result, err
			}
		}
		if len(stage) > 0 {
			return backend.Wait(result, "%s", backend.Some(stage)), nil
		}
	}
	return workers.Result{Outcome: workers.Cleaned, Message: t.evidence}, nil
}

// survey works out a teardown and changes nothing. It never returns nil.
func survey(ctx context.Context, req workers.Request) (*teardown, error) {
	t := &teardown{kubernetes: req.Kubernetes}
	var err error
	t.config, err = backend.Config[config](req)
	if err != nil {
		return t, err
	}
	t.owner, err = backend.Decode[fields](req.Body)
	if err != nil {
		return t, err
	}
	// Another controller's finalizer on the same object guards something else.
	order, known := orders[req.Finalizer]
	if !known || t.owner.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: order.group, Kind: order.kind}) {
		return t, backend.RefuseUnknown("clusterapi", req)
	}
	return t, order.survey(t, ctx)
}
