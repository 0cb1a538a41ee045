// Package clusterapi passes a deletion down Cluster API's tree of objects, as
// its controllers would, and answers once the children are gone.
//
// It touches no infrastructure and no workload cluster. Servers are deleted by
// the handler of the provider's own finalizer. It cannot drain a Node, so it
// refuses a Machine that still needs that.
package clusterapi

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

// New returns the handler. It is also a [capability.ConfigChecker] and a
// [capability.Planner].
func New() workers.Handler { return handler{} }

type handler struct{}

type config struct {
	// ProviderGroups are API groups, besides *.cluster.x-k8s.io, that a
	// reference may point into.
	ProviderGroups []string `json:"providerGroups"`
	// SkipDrain deletes the server of a Machine whose Node may still run Pods.
	SkipDrain bool `json:"skipDrain"`
}

func parseConfig(raw json.RawMessage) (config, error) {
	var parsed config
	if err := backend.DecodeConfig(raw, &parsed); err != nil {
		return parsed, err
	}
	for i, group := range parsed.ProviderGroups {
		if len(validation.IsDNS1123Subdomain(group)) > 0 || !strings.Contains(group, ".") {
			return parsed, fmt.Errorf(`field "providerGroups[%d]" must be an API group such as rke.cattle.io, not %q`, i, group)
		}
	}
	return parsed, nil
}

func (handler) CheckConfig(raw json.RawMessage) error {
	_, err := parseConfig(raw)
	return err
}

func (handler) Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error) {
	t, err := survey(ctx, req)
	if err != nil {
		return nil, err
	}
	var plan []workers.Resource
	for _, stage := range t.stages {
		for _, child := range stage {
			if child.ours && child.DeletionTimestamp == nil {
				plan = append(plan, capi.Resource(child.object))
			}
		}
	}
	return plan, nil
}

func (handler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	t, err := survey(ctx, req)
	result := workers.Result{Remaining: t.remaining}
	switch {
	case err != nil:
		return result, err
	case capi.Orphaning(t.owner):
		return capi.Wait(result, "the garbage collector to orphan the dependents of %s", t.owner), nil
	case t.hook != "":
		return capi.Wait(result, "%s", t.hook), nil
	}

	for _, stage := range t.stages {
		for _, child := range stage {
			if err := t.dismiss(ctx, child, &result); err != nil {
				return result, err
			}
		}
		if len(stage) > 0 {
			return capi.Wait(result, "%s", capi.Some(stage)), nil
		}
	}
	return workers.Result{Outcome: workers.Cleaned, Message: t.evidence}, nil
}

// survey works out a teardown and changes nothing. It never returns nil.
func survey(ctx context.Context, req workers.Request) (*teardown, error) {
	t := &teardown{kubernetes: req.Kubernetes}
	var err error
	if t.config, err = parseConfig(req.Config); err != nil {
		return t, backend.BadConfig(err)
	}
	if t.owner, err = backend.Decode[fields](req.Body); err != nil {
		return t, err
	}
	// Another controller's finalizer on the same object guards something else.
	order, known := orders[req.Finalizer]
	if !known || t.owner.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: order.group, Kind: order.kind}) {
		return t, backend.Refuse("the clusterapi handler does not know what %s guards on %s; narrow the rule's match", req.Finalizer, t.owner)
	}
	return t, order.survey(t, ctx)
}
