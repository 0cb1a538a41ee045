package aws

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// sharedRule describes the rules that the controller keeps on the nodes' security groups, for all bindings together.
const sharedRule = "elbv2.k8s.aws/targetGroupBinding=shared"

// stack is what the AWS Load Balancer Controller makes for one object, or for a group of Ingresses.
type stack struct {
	prefix string
	// namespace is empty for a group.
	namespace, name string
}

func (s stack) tag() (key, value string) { return s.prefix + "/stack", path.Join(s.namespace, s.name) }

// labels are those of the bindings that the controller makes, which have no owner reference.
func (s stack) labels() labels.Set {
	if s.namespace == "" {
		return labels.Set{s.prefix + "/stack": s.name}
	}
	return labels.Set{s.prefix + "/stack-namespace": s.namespace, s.prefix + "/stack-name": s.name}
}

func (a *attempt) surveyIngress(ctx context.Context) error {
	return a.surveyOwnStack(ctx, ingressPrefix)
}

func (a *attempt) surveyService(ctx context.Context) error {
	return a.surveyOwnStack(ctx, servicePrefix)
}

func (a *attempt) surveyGateway(ctx context.Context) error {
	return a.surveyOwnStack(ctx, strings.Replace(a.request.Finalizer, "/", ".", 1))
}

func (a *attempt) surveyOwnStack(ctx context.Context, prefix string) error {
	object, err := backend.Decode[frontFields](a.request.Body)
	if err != nil {
		return err
	}
	if err := a.refuseSuccessor(ctx, object); err != nil {
		return err
	}
	s := stack{prefix, object.Namespace, object.Name}
	own, all, err := a.findStack(ctx, s, object)
	if err != nil {
		return err
	}
	return a.doomStack(ctx, s, own, all, object)
}

// refuseSuccessor is for a retry. No tag holds a UID, so a new object's resources look like the old one's.
func (a *attempt) refuseSuccessor(ctx context.Context, object *front) error {
	live, err := backend.Find[struct{}](ctx, a.kubernetes, key(a.kind, object.Namespace, object.Name))
	if live != nil && live.UID != object.UID {
		return backend.Refuse("a new %s now claims these resources; dismiss the orphan record", live)
	}
	return err
}

// findStack returns what has the stack's tag and the cluster's.
func (a *attempt) findStack(ctx context.Context, s stack, object *front) (*balancing, *cloud.Inventory, error) {
	key, value := s.tag()
	a.suspectTagged(key, value, addressesOf(object)...)
	all, err := a.inventoryFor(ctx, object)
	if err != nil {
		return nil, nil, err
	}
	var contested error
	ours := func(name string, tags cloud.Tags) bool {
		tagged := tags[key] == value && a.config.balancedForCluster(tags)
		if tagged && contested == nil {
			contested = requireOneStack(name, tags)
		}
		return tagged
	}
	own := &balancing{
		balancers:      where(all.LoadBalancers, func(b *cloud.LoadBalancer) bool { return ours("load balancer "+b.Name, b.Tags) }),
		targetGroups:   where(all.TargetGroups, func(g *cloud.TargetGroup) bool { return ours("target group "+g.Name, g.Tags) }),
		securityGroups: where(all.SecurityGroups, func(g *cloud.SecurityGroup) bool { return ours("security group "+g.ID, g.Tags) }),
	}
	a.note("%s has nothing left with the tag %s=%s for cluster %s", a.config.VPC, key, value, a.config.Cluster)
	return own, all, cmp.Or(contested, a.requireKnownCluster(own, all))
}

// doomStack takes the objects whose stack it is.
func (a *attempt) doomStack(ctx context.Context, s stack, own *balancing, all *cloud.Inventory, objects ...*front) error {
	if slices.ContainsFunc(objects, asksForCertificate) {
		key, value := s.tag()
		a.leftovers = append(a.leftovers, a.resource("aws/certificates-tagged", key+"="+value, ""))
	}
	bindings, err := a.bindingsOf(ctx, s, own)
	if err != nil {
		return err
	}
	a.doomBalancing(own, all, bindings, func(group *cloud.SecurityGroup) cloud.Rules {
		return where(group.Rules, func(rule cloud.Rule) bool { return rule.Description == sharedRule && own.hasSecurityGroup(rule.Group) })
	})
	if err := refuseShared(own, all); err != nil {
		return err
	}
	if err := a.refuseProtected(ctx, own.balancers, objects...); err != nil {
		return err
	}
	return checkHolds(ctx, a.kubernetes, bindings)
}

func asksForCertificate(object *front) bool {
	asks, _ := strconv.ParseBool(object.Annotations["alb.ingress.kubernetes.io/create-acm-cert"])
	return asks
}

// bindingsOf goes by the target group as well as the labels, which anyone can copy.
func (a *attempt) bindingsOf(ctx context.Context, s stack, own *balancing) (bindings []*binding, err error) {
	selector, err := labels.ValidatedSelectorFromSet(s.labels())
	if err != nil {
		// A name that is too long for a label has no binding.
		return nil, nil
	}
	labelled, err := backend.List[bindingFields](ctx, a.kubernetes, key(bindingKind, "", ""), selector.String())
	for _, candidate := range labelled {
		if slices.ContainsFunc(own.targetGroups, candidate.Fields.binds) {
			bindings = append(bindings, candidate)
		} else if candidate.DeletionTimestamp == nil {
			a.note("left %s, which has the stack's labels and none of its target groups", candidate)
		}
	}
	return bindings, err
}
