package rescue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

var (
	jobs      = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
	services  = schema.GroupKind{Kind: "Service"}
	endpoints = kube.Kind{Version: "v1", Kind: "Endpoints", Resource: "endpoints", Namespaced: true}
	quotas    = kube.Kind{Version: "v1", Kind: "ResourceQuota", Resource: "resourcequotas", Namespaced: true}
)

// checkKind knows what Kubernetes' own kinds lose along with their UID.
func (r Rescuer) checkKind(ctx context.Context, plan *Plan) error {
	switch plan.Object.Kind.GroupKind() {
	case jobs:
		return checkJob(plan)
	case services:
		return r.checkService(ctx, plan)
	}
	return nil
}

func checkJob(plan *Plan) error {
	var job batchv1.Job
	if err := plan.Object.Decode(&job); err != nil {
		return err
	}
	if slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	}) {
		return errors.New("it has finished, and a copy would run again")
	}
	plan.Warnings = append(plan.Warnings, "the copy of a Job counts its Pods afresh, so it may repeat work that is done")
	return nil
}

func (r Rescuer) checkService(ctx context.Context, plan *Plan) error {
	var service corev1.Service
	if err := plan.Object.Decode(&service); err != nil {
		return err
	}
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
		plan.Warnings = append(plan.Warnings,
			"a cloud controller gives the copy a new load balancer: expect a new address, unless it is reserved")
	}
	if len(service.Spec.Selector) > 0 {
		return nil
	}
	written, err := r.named(ctx, endpoints, service.Namespace, service.Name)
	if written != nil {
		return fmt.Errorf("the API server would delete %s with it, and no selector would bring that back: save it and delete it first", written)
	}
	return err
}

// proveRelease makes a dry run of each change to the objects that exist.
func (r Rescuer) proveRelease(ctx context.Context, plan *Plan) error {
	r.dryRun = true
	if err := inOrder(ctx, plan, r.retain, r.hold, r.detach, r.proveUnfinalize, r.proveStatus); err != nil {
		return fmt.Errorf("a dry run failed: %w", err)
	}
	return nil
}

func (r Rescuer) proveUnfinalize(ctx context.Context, plan *Plan) error {
	if err := r.Client.DryRun(ctx, kube.Write{Object: plan.Object, Operation: admissionv1.Update, Unfinalizes: true}); err != nil {
		return fmt.Errorf("remove its finalizers: %w", err)
	}
	return nil
}

func (r Rescuer) proveStatus(ctx context.Context, plan *Plan) error {
	status, err := r.statusToRestore(ctx, plan.Object)
	if status == nil {
		return err
	}
	_, err = r.edit(ctx, plan.Object, func(*kube.Object) (*patch, error) { return &patch{Status: status}, nil })
	if err != nil {
		return fmt.Errorf("write its status: %w", err)
	}
	return nil
}

// proveCopy makes a dry run of the creation. The name is the last thing that the
// API server checks, so a copy that only finds it taken has passed.
func (r Rescuer) proveCopy(ctx context.Context, plan *Plan) error {
	r.dryRun = true
	if err := r.reserve(ctx, plan); err != nil {
		return fmt.Errorf("a dry run failed: %w", err)
	}
	body, dead, err := r.copyToCreate(ctx, plan)
	if err != nil {
		return err
	}
	plan.DeadOwners = dead
	if plan.Stage == Terminating && plan.Object.Kind.GroupKind() == services {
		withoutNodePorts(body)
	}
	_, err = r.create(ctx, plan.Object, body)
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
		return nil
	case plan.Stage == Terminating && r.fillsItsOwnQuota(ctx, plan.Object, err):
		plan.Warnings = append(plan.Warnings, "a quota is full, and the copy needs the share that the original frees: "+err.Error())
		return nil
	}
	return fmt.Errorf("it could not be created again, as a dry run shows: %w", err)
}

// withoutNodePorts leaves out what the original has for as long as it is there.
func withoutNodePorts(service *unstructured.Unstructured) {
	unstructured.RemoveNestedField(service.Object, "spec", "healthCheckNodePort")
	found, _, _ := unstructured.NestedFieldNoCopy(service.Object, "spec", "ports")
	ports, _ := found.([]any)
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		delete(fields, "nodePort")
	}
}

// fillsItsOwnQuota reports whether a refusal will end once the original has gone.
// Quota is the last admission check, so all the others have passed.
func (r Rescuer) fillsItsOwnQuota(ctx context.Context, object *kube.Object, refusal error) bool {
	_, exceeded, _ := strings.Cut(refusal.Error(), "exceeded quota: ")
	if !apierrors.IsForbidden(refusal) || exceeded == "" {
		return false
	}
	all, err := r.Client.List(ctx, quotas, kube.Query{Namespace: object.Namespace})
	// A quota of another kind, such as one across namespaces, cannot be judged.
	known := slices.ContainsFunc(all, func(quota *kube.Object) bool { return strings.HasPrefix(exceeded, quota.Name+",") })
	return err == nil && known && !slices.ContainsFunc(all, overdrawn)
}

func overdrawn(object *kube.Object) bool {
	var quota corev1.ResourceQuota
	if object.Decode(&quota) != nil {
		return true
	}
	for resource, hard := range quota.Spec.Hard {
		used, counted := quota.Status.Used[resource]
		if !counted || used.Cmp(hard) > 0 {
			return true
		}
	}
	return false
}
