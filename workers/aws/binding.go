package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

type binding = backend.Object[bindingFields]

type bindingFields struct {
	Spec struct {
		ARN          string `json:"targetGroupARN"`
		Name         string `json:"targetGroupName"`
		MultiCluster bool   `json:"multiClusterTargetGroup"`
		Role         string `json:"iamRoleArnToAssume"`
	} `json:"spec"`
}

func (f bindingFields) binds(group *cloud.TargetGroup) bool {
	return f.Spec.ARN == group.ARN || f.Spec.ARN == "" && f.Spec.Name == group.Name
}

// doomBinding is for a binding whose target group goes next, which leaves its finalizer nothing to do.
func (a *attempt) doomBinding(bound *binding) {
	a.doom(capi.Resource(bound), func(ctx context.Context) error {
		if bound.DeletionTimestamp == nil {
			if err := bound.Delete(ctx, a.kubernetes); err != nil {
				return err
			}
		}
		deleted, err := backend.Find[struct{}](ctx, a.kubernetes, key(bindingKind, bound.Namespace, bound.Name))
		if deleted == nil || deleted.UID != bound.UID {
			return err
		}
		if err := deleted.RemoveFinalizer(ctx, a.kubernetes, bindingFinalizer); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// surveyBinding finds the targets to deregister. A binding never deletes its target group.
func (a *attempt) surveyBinding(ctx context.Context) error {
	bound, err := backend.Decode[bindingFields](a.request.Body)
	if err != nil {
		return err
	}
	named := cmp.Or(bound.Fields.Spec.ARN, bound.Fields.Spec.Name)
	a.suspected = []workers.Resource{a.resource(targetsType, named, "")}
	if err := a.requireLocal(bound); err != nil {
		return err
	}
	if err := a.connect(ctx); err != nil {
		return err
	}
	group, err := a.cloud.TargetGroup(ctx, bound.Fields.Spec.ARN, bound.Fields.Spec.Name)
	if err != nil {
		return err
	}
	var targets []cloud.Target
	if group == nil {
		a.note("target group %s does not exist", named)
	} else {
		a.note("target group %s has none of its targets left", group.Name)
		targets, err = a.cloud.Targets(ctx, group.ARN)
	}
	if err != nil {
		return err
	}
	return a.doomTargets(ctx, bound, group, targets)
}

// requireLocal refuses a binding to another account or region. Its role is a tenant's word, and is never assumed.
func (a *attempt) requireLocal(bound *binding) error {
	spec := bound.Fields.Spec
	if spec.ARN == "" && (spec.Name == "" || spec.Role != "") {
		return backend.Refuse("%s has no targetGroupARN to show which target group it means", bound)
	}
	if spec.ARN == "" {
		return nil
	}
	if parsed, err := arn.Parse(spec.ARN); err != nil || parsed.AccountID != a.config.Account || parsed.Region != a.config.Region {
		return backend.Refuse("the target group of %s is not in the config's account and region, %s", bound, a.config.location())
	}
	return nil
}

// tracker is the ConfigMap in which the controller notes its own cluster's targets, in a group that clusters share.
type tracker = backend.Object[trackerFields]

type trackerFields struct {
	Data struct {
		// Targets are ID:PORT or ID:PORT:QUIC-SERVER, with commas between them.
		Targets string `json:"targets"`
	} `json:"data"`
}

func (f trackerFields) tracks(target cloud.Target) bool {
	name := target.ID + ":" + target.Port
	if target.QUICServer != "" {
		name += ":" + target.QUICServer
	}
	return slices.Contains(strings.Split(f.Data.Targets, ","), name)
}

// ownTargets picks those of a group's targets that are the binding's. Its tracker may be nil.
func (a *attempt) ownTargets(ctx context.Context, bound *binding, targets []cloud.Target) ([]cloud.Target, *tracker, error) {
	if !bound.Fields.Spec.MultiCluster {
		return targets, nil, nil
	}
	wanted := related.Key{Kind: "ConfigMap", Namespace: bound.Namespace, Name: "aws-lbc-targets-" + bound.Name}
	found, err := backend.Find[trackerFields](ctx, a.kubernetes, wanted)
	switch {
	case err != nil:
		return nil, nil, err
	case found != nil:
		return where(targets, found.Fields.tracks), found, nil
	case len(targets) > 0 && len(a.deleted) == 0:
		// A namespace's deletion takes the ConfigMap before the binding.
		return nil, nil, backend.Refuse("ConfigMap %s is gone, so nothing shows which targets of the shared group are those of %s; "+
			"deregister any that are, and strip the finalizer", wanted.Name, bound)
	}
	return nil, nil, nil
}

func (a *attempt) doomTargets(ctx context.Context, bound *binding, group *cloud.TargetGroup, registered []cloud.Target) error {
	targets, tracker, err := a.ownTargets(ctx, bound, registered)
	if err != nil {
		return err
	}
	if len(targets) == 0 && tracker == nil {
		return nil
	}
	if err := a.requireSoleBinding(ctx, bound, group); err != nil {
		return err
	}
	for _, target := range targets {
		a.doom(workers.Resource{Type: targetType, ID: target.String(), Location: group.ARN}, func(ctx context.Context) error {
			return a.cloud.Deregister(ctx, group.ARN, target)
		})
	}
	if tracker != nil && tracker.DeletionTimestamp == nil {
		a.doom(capi.Resource(tracker), func(ctx context.Context) error { return tracker.Delete(ctx, a.kubernetes) })
		return a.kubernetes.CheckHold(ctx, tracker.Raw)
	}
	return nil
}

// requireSoleBinding proves that a target group, which may be nil, is the namespace's and that no live binding fills it.
func (a *attempt) requireSoleBinding(ctx context.Context, bound *binding, group *cloud.TargetGroup) error {
	if group != nil {
		if err := a.requireOwnTargetGroup(bound, group); err != nil {
			return err
		}
	}
	all, err := backend.List[bindingFields](ctx, a.kubernetes, key(bindingKind, "", ""), "")
	if err != nil {
		return err
	}
	sharers := where(all, func(other *binding) bool {
		successor := other.Namespace == bound.Namespace && other.Name == bound.Name
		return other.UID != bound.UID && (successor || group != nil && other.Fields.binds(group))
	})
	if live := where(sharers, func(other *binding) bool { return other.DeletionTimestamp == nil }); len(live) > 0 {
		return backend.Refuse("%s has the same targets, so none was deregistered; strip the finalizer to leave them to it", backend.Some(live))
	}
	return checkHolds(ctx, a.kubernetes, sharers)
}

func (a *attempt) requireOwnTargetGroup(bound *binding, group *cloud.TargetGroup) error {
	if slices.Contains(a.config.TargetGroups[group.ARN], bound.Namespace) {
		return nil
	}
	if group.VPC == a.config.VPC && a.config.balancedForCluster(group.Tags) && madeFor(group.Tags, bound.Namespace) {
		return requireOneStack("target group "+group.Name, group.Tags)
	}
	return backend.Refuse("the tags of target group %s do not make it one of namespace %s in cluster %s, so its targets were left; "+
		"if it is, list the namespace under its ARN in the config's targetGroups", group.Name, bound.Namespace, a.config.Cluster)
}

// madeFor reports whether the controller made a resource for an object of the namespace.
func madeFor(tags cloud.Tags, namespace string) bool {
	for _, prefix := range stackPrefixes {
		name, tagged := tags[prefix+"/stack"]
		inGroup := tagged && !strings.Contains(name, "/")
		if strings.HasPrefix(name, namespace+"/") || inGroup && strings.HasPrefix(tags[prefix+"/resource"], namespace+"/") {
			return true
		}
	}
	return false
}
