// Package aws deletes what Kubernetes controllers made in AWS: load balancers
// with their target groups and security groups, and the instances of Karpenter
// and Cluster API.
//
// An attempt first surveys, and changes nothing. An object's fields only say
// where to look: the tags that AWS reports prove what is the object's.
package aws

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const (
	networkingGroup    = "networking.k8s.io"
	gatewayGroup       = "gateway.networking.k8s.io"
	gatewayConfigGroup = "gateway.k8s.aws"
	bindingGroup       = "elbv2.k8s.aws"
	karpenterGroup     = "karpenter.sh"
	storageGroup       = "storage.k8s.io"

	groupFinalizerPrefix = "group.ingress.k8s.aws/"
	bindingFinalizer     = "elbv2.k8s.aws/resources"
	karpenterFinalizer   = "karpenter.sh/termination"
)

var (
	serviceKind    = schema.GroupKind{Kind: "Service"}
	nodeKind       = schema.GroupKind{Kind: "Node"}
	ingressKind    = schema.GroupKind{Group: networkingGroup, Kind: "Ingress"}
	gatewayKind    = schema.GroupKind{Group: gatewayGroup, Kind: "Gateway"}
	bindingKind    = schema.GroupKind{Group: bindingGroup, Kind: "TargetGroupBinding"}
	nodeClaimKind  = schema.GroupKind{Group: karpenterGroup, Kind: "NodeClaim"}
	awsMachineKind = schema.GroupKind{Group: capi.InfrastructureGroup, Kind: "AWSMachine"}
)

// Backend declares the handler to lastrites and to its chart.
var Backend = capability.Backend{
	Name: "aws",
	New:  func(capability.Options) workers.Handler { return New() },
	Permissions: []capability.Permission{
		{Verbs: "get patch", Groups: "core", Resources: "services"},
		{Verbs: "get patch", Groups: networkingGroup, Resources: "ingresses"},
		{Verbs: "get patch", Groups: gatewayGroup, Resources: "gateways"},
		{Verbs: "get patch delete", Groups: bindingGroup, Resources: "targetgroupbindings"},
		{Verbs: "get patch", Groups: capi.InfrastructureGroup, Resources: "awsmachines"},
		{Verbs: "get", Groups: capi.Group, Resources: "machines"},
		{Verbs: "get delete", Groups: "core", Resources: "configmaps", Value: "multiClusterTargetGroups"},
		// An object in any namespace may claim the same resources, or protect them.
		{Verbs: "list", Groups: networkingGroup, Resources: "ingresses ingressclasses", Scope: capability.Everywhere},
		{Verbs: "list", Groups: bindingGroup, Resources: "targetgroupbindings ingressclassparams", Scope: capability.Everywhere},
		{Verbs: "get", Groups: gatewayGroup, Resources: "gatewayclasses", Scope: capability.Everywhere},
		{Verbs: "get", Groups: gatewayConfigGroup, Resources: "loadbalancerconfigurations", Scope: capability.Everywhere},
		{Verbs: "list", Groups: capi.InfrastructureGroup, Resources: "awsmachines", Scope: capability.Everywhere},
		// A Node has the Pods of every namespace.
		{Verbs: "get list patch", Groups: karpenterGroup, Resources: "nodeclaims", Scope: capability.Everywhere},
		{Verbs: "get list patch delete", Groups: "core", Resources: "nodes", Scope: capability.Everywhere},
		{Verbs: "get list", Groups: "core", Resources: "pods persistentvolumeclaims", Scope: capability.Everywhere},
		{Verbs: "create", Groups: "core", Resources: "pods/eviction", Scope: capability.Everywhere},
		{Verbs: "list", Groups: storageGroup, Resources: "volumeattachments", Scope: capability.Everywhere},
	},
}

// New returns the handler, which reads nothing until it is called. It is also a
// [capability.ConfigChecker], a [capability.Planner] and a [capability.Retrier].
func New() workers.Handler { return handler{regions: newRegions()} }

type handler struct {
	backend.Configured[config, *config]
	regions *regions
}

// guard is a finalizer on the kind that its controller puts it on. On any other it guards nothing.
type guard struct {
	kind      schema.GroupKind
	finalizer string
}

// surveys each find what is left to do, and change nothing.
var surveys = map[guard]func(*attempt, context.Context) error{
	{ingressKind, "ingress.k8s.aws/resources"}:                   (*attempt).surveyIngress,
	{ingressKind, groupFinalizerPrefix}:                          (*attempt).surveyIngressGroup,
	{serviceKind, "service.k8s.aws/resources"}:                   (*attempt).surveyService,
	{gatewayKind, "gateway.k8s.aws/alb"}:                         (*attempt).surveyGateway,
	{gatewayKind, "gateway.k8s.aws/nlb"}:                         (*attempt).surveyGateway,
	{bindingKind, bindingFinalizer}:                              (*attempt).surveyBinding,
	{serviceKind, "service.kubernetes.io/load-balancer-cleanup"}: (*attempt).surveyProviderService,
	{nodeClaimKind, karpenterFinalizer}:                          (*attempt).surveyNodeClaim,
	{nodeKind, karpenterFinalizer}:                               (*attempt).surveyNode,
	{awsMachineKind, "awsmachine." + capi.InfrastructureGroup}:   (*attempt).surveyMachine,
}

func (h handler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	a, err := h.begin(req)
	if err != nil {
		return workers.Result{}, err
	}
	return a.answer(a.finish(ctx, a.survey))
}

func (h handler) Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error) {
	a, err := h.begin(req)
	if err != nil {
		return nil, err
	}
	if err := a.survey(ctx); err != nil {
		return nil, err
	}
	evicted, err := a.drain.plan(ctx)
	return append(evicted, a.doomed()...), err
}

func (h handler) begin(req workers.Request) (*attempt, error) {
	kind := schema.FromAPIVersionAndKind(req.Object.APIVersion, req.Object.Kind).GroupKind()
	finalizer := req.Finalizer
	if strings.HasPrefix(finalizer, groupFinalizerPrefix) {
		finalizer = groupFinalizerPrefix
	}
	survey, known := surveys[guard{kind, finalizer}]
	if !known {
		return nil, backend.RefuseUnknown("aws", req)
	}
	config, err := backend.Config[config](req)
	return &attempt{request: req, kind: kind, kubernetes: req.Kubernetes, config: config, regions: h.regions, find: survey}, err
}

func key(kind schema.GroupKind, namespace, name string) related.Key {
	return related.Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}
