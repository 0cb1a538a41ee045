package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// Retry puts the snapshot through the same survey as a live object: a record only narrows what that proves.
func (h handler) Retry(ctx context.Context, req workers.Request, orphans []workers.Resource) (workers.Result, error) {
	a, err := h.begin(req)
	if err != nil {
		return workers.Result{Remaining: orphans}, err
	}
	if len(orphans) == 0 {
		return workers.Result{}, backend.Refuse("nothing was recorded for %s; look in AWS yourself, then dismiss the record", req.Object)
	}
	a.retrying = true
	err = a.finish(ctx, func(ctx context.Context) error { return a.surveyOrphans(ctx, orphans) })
	if err == nil && len(a.leftovers) > 0 {
		err = backend.Refuse("the aws handler does not delete %s; do so yourself, then dismiss the record", backend.Some(a.leftovers))
	}
	return a.answer(err)
}

func (a *attempt) surveyOrphans(ctx context.Context, orphans []workers.Resource) error {
	if err := a.survey(ctx); err != nil {
		return err
	}
	whole := func(suspect workers.Resource) bool {
		return (suspect.Type == taggedType || suspect.Type == targetsType) && among(orphans, suspect)
	}
	if slices.ContainsFunc(a.suspected, whole) {
		return nil
	}
	for _, orphan := range orphans {
		if among(a.doomed(), orphan) {
			continue
		}
		if err := a.requireGone(ctx, orphan); err != nil {
			return err
		}
	}
	unrecorded := slices.DeleteFunc(a.doomed(), func(resource workers.Resource) bool { return among(orphans, resource) })
	if len(unrecorded) > 0 {
		a.evidence = []string{"what was recorded is gone; left " + backend.Some(unrecorded) + ", which the record does not name"}
	}
	a.steps = slices.DeleteFunc(a.steps, func(s step) bool { return among(unrecorded, s.Resource) })
	return nil
}

// among ignores names, which tags can change.
func among(resources []workers.Resource, wanted workers.Resource) bool {
	return slices.ContainsFunc(resources, func(r workers.Resource) bool {
		return r.Type == wanted.Type && r.ID == wanted.ID && r.Location == wanted.Location
	})
}

// requireGone is for an orphan that the survey did not find.
func (a *attempt) requireGone(ctx context.Context, orphan workers.Resource) error {
	if orphan.Type != targetType && orphan.Location != "" && orphan.Location != a.config.location() {
		return backend.Refuse("%s was recorded in %s, and the config is for %s", orphan, orphan.Location, a.config.location())
	}
	exists, err := a.exists(ctx, orphan)
	if exists {
		return backend.Refuse("%s still exists, and its tags no longer make it that of %s; delete it yourself if it is, "+
			"then dismiss the record", orphan, a.request.Object)
	}
	return err
}

// exists is false for a part of something, such as a rule, which only a survey can find.
func (a *attempt) exists(ctx context.Context, orphan workers.Resource) (bool, error) {
	if err := a.connect(ctx); err != nil {
		return false, err
	}
	switch {
	case orphan.Type == instanceType:
		instance, err := a.cloud.Instance(ctx, orphan.ID)
		return instance != nil && !instance.Terminated(), err
	case orphan.Type == targetGroupType:
		group, err := a.cloud.TargetGroup(ctx, orphan.ID, "")
		return group != nil, err
	case orphan.Type == loadBalancerType && !arn.IsARN(orphan.ID):
		balancer, err := a.cloud.ClassicLoadBalancer(ctx, orphan.ID)
		return balancer != nil, err
	case orphan.Type != loadBalancerType && orphan.Type != securityGroupType:
		return false, nil
	}
	all, err := a.inventory(ctx)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(all.LoadBalancers, func(balancer *cloud.LoadBalancer) bool { return balancer.ARN == orphan.ID }) ||
		slices.ContainsFunc(all.SecurityGroups, func(group *cloud.SecurityGroup) bool { return group.ID == orphan.ID }), nil
}
