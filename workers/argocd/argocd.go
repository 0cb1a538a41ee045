// Package argocd does the cascade of an Argo CD Application: it deletes what the Application deployed, within its AppProject.
package argocd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/wildcard"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

const (
	group = "argoproj.io"
	// pausesPerSurvey keeps a pending cascade from listing a large cluster without rest.
	pausesPerSurvey = 3
)

var (
	applicationKind = schema.GroupKind{Group: group, Kind: "Application"}
	projectKind     = schema.GroupKind{Group: group, Kind: "AppProject"}
)

// Backend declares the handler to lastrites and to its chart.
var Backend = capability.Backend{
	Name: "argocd",
	New:  func(capability.Options) workers.Handler { return New() },
	Permissions: []capability.Permission{
		{Verbs: "get patch", Groups: group, Resources: "applications"},
		// Only a listing of every kind shows that an Application has nothing left.
		{Verbs: "list", Groups: "*", Resources: "*", Scope: capability.Everywhere},
		{Verbs: "delete", Groups: "core", Resources: "configmaps pods secrets serviceaccounts services", Scope: capability.Everywhere},
		{Verbs: "delete", Groups: "apps autoscaling batch networking.k8s.io policy", Resources: workloads, Scope: capability.Everywhere},
		{Verbs: "delete", Groups: "rbac.authorization.k8s.io", Resources: "rolebindings roles", Scope: capability.Everywhere},
		{Verbs: "delete", Groups: group, Resources: "applications", Scope: capability.Everywhere},
		{Verbs: "delete", Groups: capability.FromValue, Resources: "*", Scope: capability.Everywhere, Value: "deleteGroups"},
	},
}

const workloads = "cronjobs daemonsets deployments horizontalpodautoscalers ingresses jobs " +
	"networkpolicies poddisruptionbudgets statefulsets"

// New returns the handler. It is also a [capability.ConfigChecker], a
// [capability.Planner] and a [capability.Retrier].
func New() workers.Handler { return handler{listings: newListings()} }

type handler struct {
	backend.Configured[config, *config]
	listings *listings
}

type config struct {
	// Namespace is Argo CD's own, which has the AppProjects and its settings.
	Namespace string `json:"namespace"`
	// ApplicationNamespaces, if set, are the only others whose Applications are cleaned.
	ApplicationNamespaces []string         `json:"applicationNamespaces"`
	AllowKinds            prune.AllowKinds `json:"allowKinds"`
	// TrackingMethod, InstanceLabelKey and InstallationID are as in argocd-cm.
	TrackingMethod   string `json:"trackingMethod"`
	InstanceLabelKey string `json:"instanceLabelKey"`
	InstallationID   string `json:"installationID"`
}

func (c *config) Complete() error {
	c.Namespace = cmp.Or(c.Namespace, "argocd")
	if !slices.Contains([]string{"", byAnnotation, byBoth, byLabel}, c.TrackingMethod) {
		return fmt.Errorf(`field "trackingMethod" takes %s, %s or %s, not %q`, byAnnotation, byBoth, byLabel, c.TrackingMethod)
	}
	if c.InstanceLabelKey != "" && len(validation.IsQualifiedName(c.InstanceLabelKey)) > 0 {
		return fmt.Errorf(`field "instanceLabelKey" takes the key of a label, not %q`, c.InstanceLabelKey)
	}
	if err := wildcard.Check(c.ApplicationNamespaces...); err != nil {
		return fmt.Errorf(`field "applicationNamespaces": %w`, err)
	}
	return cmp.Or(backend.CheckNamespaces("namespace", c.Namespace), c.AllowKinds.Check())
}

func (h handler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	began := time.Now()
	c, err := h.survey(ctx, req)
	if err != nil {
		return workers.Result{Remaining: c.suspected()}, err
	}
	pause := pausesPerSurvey * time.Since(began)
	result, err := c.run(ctx)
	if result.Outcome == workers.Pending {
		result.RetryAfter = max(result.RetryAfter, pause)
	}
	return result, err
}

func (h handler) Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error) {
	c, err := h.survey(ctx, req)
	if err != nil {
		return nil, err
	}
	if err := refuseOperation(c.app); err != nil {
		return nil, err
	}
	return c.Plan(ctx)
}

func (h handler) Retry(ctx context.Context, req workers.Request, orphans []workers.Resource) (workers.Result, error) {
	untouched := workers.Result{Remaining: orphans}
	c, err := h.survey(ctx, req)
	if err != nil {
		return untouched, err
	}
	if awaitsHooks(c.app) {
		return untouched, backend.Refuse("the PreDelete hooks of %s never ran; do their work, delete these by hand and dismiss the record", c.app)
	}
	return c.Retry(ctx, req, orphans)
}

// run waits for what Argo CD does before a cascade.
func (c *cascade) run(ctx context.Context) (workers.Result, error) {
	untouched := workers.Result{Remaining: c.Remaining()}
	if err := refuseOperation(c.app); err != nil {
		return untouched, err
	}
	if awaitsHooks(c.app) {
		return backend.Wait(untouched, "its PreDelete hooks, which only Argo CD runs: %s is still there", preDeleteFinalizer), nil
	}
	return c.Run(ctx)
}

// checkTask turns away all but an Application's cascade.
func checkTask(req workers.Request) error {
	isApplication := schema.FromAPIVersionAndKind(req.Object.APIVersion, req.Object.Kind).GroupKind() == applicationKind
	switch {
	case isApplication && isCascade(req.Finalizer):
		return nil
	case isApplication && strings.Contains(req.Finalizer, "-delete-finalizer.argocd.argoproj.io"):
		return backend.Refuse("%s stands for hooks, which only Argo CD can run; restore it, or do their work and strip the finalizer",
			req.Finalizer)
	}
	return backend.RefuseUnknown("argocd", req)
}
