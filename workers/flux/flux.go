// Package flux does the deletion work of Flux's controllers: it prunes what a
// Kustomization applied, and uninstalls a HelmRelease.
package flux

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const finalizer = "finalizers.fluxcd.io"

var (
	kustomizationKind = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	helmReleaseKind   = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
	helmChartKind     = schema.GroupKind{Group: "source.toolkit.fluxcd.io", Kind: "HelmChart"}
)

// Backend declares the handler to lastrites and to its chart.
var Backend = capability.Backend{
	Name: "flux",
	New:  func(capability.Options) workers.Handler { return New() },
	Permissions: []capability.Permission{
		{Verbs: "get patch delete", Groups: kustomizationKind.Group, Resources: "kustomizations"},
		{Verbs: "get patch delete", Groups: helmReleaseKind.Group, Resources: "helmreleases"},
		{Verbs: "get delete", Groups: helmChartKind.Group, Resources: "buckets gitrepositories helmcharts helmrepositories ocirepositories"},
		{Verbs: "list delete", Groups: "core", Resources: "configmaps pods secrets serviceaccounts services"},
		{Verbs: "list delete", Groups: "apps autoscaling batch networking.k8s.io policy", Resources: workloads},
		{Verbs: "list delete", Groups: "rbac.authorization.k8s.io", Resources: "rolebindings roles"},
		{Verbs: "list delete", Groups: capability.FromValue, Resources: "*", Value: "deleteGroups"},
		{Verbs: "patch", Groups: "core", Resources: "secrets", Value: "keepHistory"},
	},
}

const workloads = "cronjobs daemonsets deployments horizontalpodautoscalers ingresses jobs " +
	"networkpolicies poddisruptionbudgets statefulsets"

// New returns the handler. It is also a [capability.ConfigChecker], a
// [capability.Planner] and a [capability.Retrier].
func New() workers.Handler { return handler{} }

type handler struct {
	backend.Configured[config, *config]
}

func (handler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	c := &cleanup{}
	if err := c.survey(ctx, req); err != nil {
		return workers.Result{Remaining: c.suspected}, err
	}
	result, err := c.Run(ctx)
	return c.conclude(ctx, result, err)
}

func (handler) Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error) {
	c := &cleanup{}
	if err := c.survey(ctx, req); err != nil {
		return nil, err
	}
	return c.Plan(ctx)
}

func (handler) Retry(ctx context.Context, req workers.Request, orphans []workers.Resource) (workers.Result, error) {
	c := &cleanup{stripped: true}
	if err := c.survey(ctx, req); err != nil {
		return workers.Result{Remaining: orphans}, err
	}
	result, err := c.Retry(ctx, req, c.withRelease(orphans))
	return c.conclude(ctx, result, err)
}
