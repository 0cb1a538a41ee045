package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	// probeAnnotation, in a dry run on the CRD, shows whether the fence is enforced.
	probeAnnotation = "lastrites.dev/probe"
	probeEvery      = 200 * time.Millisecond
	probeTimeout    = 15 * time.Second
	// spreadTime lets a change reach a cluster's other API servers, which reload policies each second.
	spreadTime = 2 * time.Second
)

// fence is the admission policy that keeps a kind's objects from being
// rewritten, and so pruned, while they are served unconverted.
type fence struct {
	crd     *kube.Object
	policy  admissionv1.ValidatingAdmissionPolicy
	binding admissionv1.ValidatingAdmissionPolicyBinding
}

func fenceName(act string) string { return "lastrites-repair-" + act }

func newFence(crd *kube.Object, planned []*kube.Object, m mark) *fence {
	name := fenceName(m.ID)
	m.CRD = crd.Name
	variables := plannedVariables(crd, planned)
	inPlan := []string{"false"}
	for _, variable := range variables {
		inPlan = append(inPlan, "variables."+variable.Name)
	}
	// A deletion rewrites only an object that a finalizer keeps and that is not yet terminating.
	allowed := fmt.Sprintf(`request.resource.group == %q
  ? !has(object.metadata.annotations) || !(%q in object.metadata.annotations)
  : request.operation == "DELETE"
    ? !has(oldObject.metadata.finalizers) || has(oldObject.metadata.deletionTimestamp) || %[3]s
    : request.operation == "UPDATE" && has(oldObject.metadata.deletionTimestamp) && (%[3]s)`,
		kube.CRDs.Group, probeAnnotation, strings.Join(inPlan, " || "))

	resource := schema.ParseGroupResource(crd.Name)
	objects := ruleFor(resource.Group, []string{resource.Resource, resource.Resource + "/*"}, admissionv1.OperationAll)
	probe := ruleFor(kube.CRDs.Group, []string{kube.CRDs.Resource}, admissionv1.Update)
	probe.ResourceNames = []string{crd.Name}

	f := &fence{crd: crd}
	f.policy.ObjectMeta = m.onNew(name)
	f.policy.Spec = admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy:    new(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{objects, probe}},
		Variables:        variables,
		Validations: []admissionv1.Validation{{
			Expression: allowed,
			Message: "lastrites resolve --repair has switched off this kind's conversion, " +
				"so a write could lose fields; try again when it has ended",
		}},
	}
	f.binding.Name = name
	f.binding.Spec.PolicyName = name
	f.binding.Spec.ValidationActions = []admissionv1.ValidationAction{admissionv1.Deny}
	return f
}

func ruleFor(group string, resources []string, operation admissionv1.OperationType) admissionv1.NamedRuleWithOperations {
	return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{operation},
		Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: resources},
	}}
}

// plannedVariables recognise the kind's objects that the plan covers. A planned
// object of another kind waits for some that cannot be listed yet, so it stands
// for all that it could wait for.
func plannedVariables(crd *kube.Object, planned []*kube.Object) (variables []admissionv1.Variable) {
	var uids, namespaces []string
	for _, object := range planned {
		switch {
		case object.Kind.String() == crd.Name:
			uids = append(uids, string(object.UID))
		case object.Kind.Is(kube.Namespaces):
			namespaces = append(namespaces, object.Name)
		case object.Namespace != "":
			namespaces = append(namespaces, object.Namespace)
		default:
			return []admissionv1.Variable{{Name: "planned", Expression: "true"}}
		}
	}
	for field, values := range map[string][]string{"uid": uids, "namespace": namespaces} {
		slices.Sort(values)
		for some := range slices.Chunk(slices.Compact(values), valuesPerExpression) {
			// A JSON list of strings is a CEL list.
			variables = append(variables, admissionv1.Variable{
				Name:       fmt.Sprint("planned", len(variables)),
				Expression: fmt.Sprintf("has(oldObject.metadata.%[1]s) && oldObject.metadata.%[1]s in %[2]s", field, encoded(some)),
			})
		}
	}
	return variables
}

// check fails unless the client may both put the fence up and take it down.
func (f *fence) check(ctx context.Context, client *kube.Client) error {
	if err := f.create(ctx, client, metav1.DryRunAll); err != nil {
		return err
	}
	return removeFence(ctx, client, f.policy.Name, metav1.DryRunAll)
}

func (f *fence) create(ctx context.Context, client *kube.Client, dryRun ...string) error {
	if err := create(ctx, client, kube.AdmissionPolicies, f.policy, dryRun...); err != nil {
		return err
	}
	return create(ctx, client, kube.AdmissionBindings, f.binding, dryRun...)
}

// raise returns once the API server is seen to enforce the fence.
func (f *fence) raise(ctx context.Context, client *kube.Client) error {
	if err := f.create(ctx, client); err != nil {
		return err
	}
	probe := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: ""}}}`, probeAnnotation)
	err := wait.PollUntilContextTimeout(ctx, probeEvery, probeTimeout, true, func(ctx context.Context) (bool, error) {
		err := send(ctx, kube.CRDs.Request(client.REST.Patch(types.MergePatchType), "").Name(f.crd.Name).Body(probe), metav1.DryRunAll)
		if !kube.Answered(err) {
			return false, nil
		}
		// A fence that was removed a moment ago may still be the one that answers.
		if strings.Contains(err.Error(), fenceName("")) {
			return strings.Contains(err.Error(), f.policy.Name), nil
		}
		return false, err
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("the API server has not enforced the admission policy within %s", probeTimeout)
	}
	if err == nil {
		time.Sleep(spreadTime)
	}
	return err
}

// removeFence takes the policy last, since it has the mark.
func removeFence(ctx context.Context, client *kube.Client, name string, dryRun ...string) error {
	for _, kind := range []kube.Kind{kube.AdmissionBindings, kube.AdmissionPolicies} {
		request := kind.Request(client.REST.Delete(), "").Name(name)
		if err := send(ctx, request, dryRun...); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
