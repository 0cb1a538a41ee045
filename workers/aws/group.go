package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// surveyIngressGroup deletes a group's stack with its last member. Which rules are one member's, AWS does not show.
func (a *attempt) surveyIngressGroup(ctx context.Context) error {
	ingress, err := backend.Decode[frontFields](a.request.Body)
	if err != nil {
		return err
	}
	name := strings.TrimPrefix(a.request.Finalizer, groupFinalizerPrefix)
	if name == "" || strings.Contains(name, "/") {
		return backend.RefuseUnknown("aws", a.request)
	}
	others, err := a.otherMembers(ctx, ingress, name)
	if err != nil {
		return err
	}
	if live := where(others, func(member *front) bool { return member.DeletionTimestamp == nil }); len(live) > 0 {
		return backend.Refuse("group %s still has %s, and only the controller can take the rules and target groups of %s off their "+
			"load balancer; restore it, or strip the finalizer and leave those to its next run", name, backend.Some(live), ingress)
	}

	s := stack{prefix: ingressPrefix, name: name}
	own, all, err := a.findStack(ctx, s, ingress)
	if err != nil {
		return err
	}
	if !own.empty() && !a.mayDeleteGroup(name, own, ingress.Namespace) {
		return a.leaveGroup(name, own, ingress, others)
	}
	if err := a.doomStack(ctx, s, own, all, append(others, ingress)...); err != nil {
		return err
	}
	a.keepProofUntilLast(own, ingress.Namespace)
	return checkHolds(ctx, a.kubernetes, others)
}

// mayDeleteGroup asks for more than the finalizer, since a group's name has no namespace and anyone can write it.
func (a *attempt) mayDeleteGroup(name string, own *balancing, namespace string) bool {
	if namespaces, bound := a.config.IngressGroups[name]; bound {
		return slices.Contains(namespaces, namespace)
	}
	return proofOfMembership(own, namespace) != nil
}

// proofOfMembership is a target group that the controller made for an Ingress of the namespace, or nil.
func proofOfMembership(own *balancing, namespace string) *cloud.TargetGroup {
	for _, group := range own.targetGroups {
		if group.TargetType != "alb" && strings.HasPrefix(group.Tags[ingressPrefix+"/resource"], namespace+"/") {
			return group
		}
	}
	return nil
}

// keepProofUntilLast lets a later attempt prove the same, such as while a security group is still in use.
func (a *attempt) keepProofUntilLast(own *balancing, namespace string) {
	proof := proofOfMembership(own, namespace)
	if proof == nil {
		return
	}
	a.steps = slices.DeleteFunc(a.steps, func(s step) bool { return s.ID == proof.ARN })
	a.doomTargetGroups([]*cloud.TargetGroup{proof})
}

// leaveGroup waits for a member that may delete the stack, and refuses if there is none.
func (a *attempt) leaveGroup(name string, own *balancing, ingress *front, others []*front) error {
	a.suspected = nil
	for _, member := range others {
		if slices.Contains(member.Finalizers, a.request.Finalizer) && a.mayDeleteGroup(name, own, member.Namespace) {
			return waitFor("%s to delete the load balancer of group %s", member, name)
		}
	}
	return backend.Refuse("nothing shows that %s may delete the load balancer of group %s; if it may, list %s under ingressGroups.%[2]s "+
		"in the config", ingress, name, ingress.Namespace)
}

// otherMembers counts every sign of membership, where the controller lets one override another.
func (a *attempt) otherMembers(ctx context.Context, ingress *front, name string) ([]*front, error) {
	classes, err := a.classesInGroup(ctx, name)
	if err != nil {
		return nil, err
	}
	all, err := backend.List[frontFields](ctx, a.kubernetes, key(ingressKind, "", ""), "")
	return where(all, func(other *front) bool {
		joins := slices.Contains(other.Finalizers, a.request.Finalizer) ||
			other.Annotations["alb.ingress.kubernetes.io/group.name"] == name || classes[other.Fields.Spec.IngressClassName]
		return joins && other.UID != ingress.UID
	}), err
}

type ingressClassFields struct {
	Spec struct {
		Parameters reference `json:"parameters"`
	} `json:"spec"`
}

type classParamsFields struct {
	Spec struct {
		Group struct {
			Name string `json:"name"`
		} `json:"group"`
	} `json:"spec"`
}

// classesInGroup has the IngressClasses that put their Ingresses in a group. The default class is also there as "".
func (a *attempt) classesInGroup(ctx context.Context, name string) (map[string]bool, error) {
	const paramsKind = "IngressClassParams"
	params, err := backend.List[classParamsFields](ctx, a.kubernetes, related.Key{Group: bindingGroup, Kind: paramsKind}, "")
	if err != nil {
		return nil, err
	}
	groupOf := map[reference]string{}
	for _, p := range params {
		groupOf[reference{Kind: paramsKind, Name: p.Name}] = p.Fields.Spec.Group.Name
	}
	classes, err := backend.List[ingressClassFields](ctx, a.kubernetes, related.Key{Group: networkingGroup, Kind: "IngressClass"}, "")
	inGroup := map[string]bool{}
	for _, class := range classes {
		if groupOf[class.Fields.Spec.Parameters] != name {
			continue
		}
		inGroup[class.Name] = true
		if class.Annotations["ingressclass.kubernetes.io/is-default-class"] == "true" {
			inGroup[""] = true
		}
	}
	return inGroup, err
}
