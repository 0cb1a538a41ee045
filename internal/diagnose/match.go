package diagnose

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/kube"
)

// verdict is a truth value whose "and" is min.
type verdict int

const (
	no verdict = iota
	maybe
	yes
)

func verdictOf(truth bool) verdict {
	if truth {
		return yes
	}
	return no
}

// calls works out from the configuration whether a write goes to a webhook.
func (w *walk) calls(hook *webhook, write kube.Write, in inputs) verdict {
	covers := func(rule admissionv1.RuleWithOperations) bool { return w.ruleCovers(rule, hook.MatchPolicy, write) }
	if !slices.ContainsFunc(hook.Rules, covers) {
		return no
	}
	return w.meets(hook.MatchConditions, in, w.selects(hook.NamespaceSelector, hook.ObjectSelector, write.Object))
}

// denies works out whether a policy refuses a write, and with which message.
func (w *walk) denies(p *policy, write kube.Write, in inputs) (verdict, string) {
	covered := min(w.covers(p.Spec.MatchConstraints, write), w.covers(p.binding.Spec.MatchResources, write))
	applies := w.meets(p.Spec.MatchConditions, in, covered)
	if applies == no {
		return no, ""
	}
	in = w.withVariables(in, p.Spec.Variables)
	denies := no
	for _, validation := range p.Spec.Validations {
		switch w.holds(validation.Expression, in) {
		case no:
			return applies, cmp.Or(validation.Message, "failed expression: "+validation.Expression)
		case maybe:
			denies = maybe
		}
	}
	return denies, ""
}

func (w *walk) meets(conditions []admissionv1.MatchCondition, in inputs, soFar verdict) verdict {
	for _, condition := range conditions {
		if soFar != no {
			soFar = min(soFar, w.holds(condition.Expression, in))
		}
	}
	return soFar
}

func (w *walk) covers(match *admissionv1.MatchResources, write kube.Write) verdict {
	if match == nil {
		return yes
	}
	covers := func(rule admissionv1.NamedRuleWithOperations) bool {
		byName := len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, write.Object.Name)
		return byName && w.ruleCovers(rule.RuleWithOperations, match.MatchPolicy, write)
	}
	included := len(match.ResourceRules) == 0 || slices.ContainsFunc(match.ResourceRules, covers)
	if !included || slices.ContainsFunc(match.ExcludeResourceRules, covers) {
		return no
	}
	return w.selects(match.NamespaceSelector, match.ObjectSelector, write.Object)
}

func (w *walk) ruleCovers(rule admissionv1.RuleWithOperations, match *admissionv1.MatchPolicyType, write kube.Write) bool {
	kind := write.Object.Kind
	scope := admissionv1.ClusterScope
	if kind.Namespaced {
		scope = admissionv1.NamespacedScope
	}
	versions := []string{kind.Version}
	if match == nil || *match == admissionv1.Equivalent {
		versions = append(versions, w.served[kind.GroupKind()].Versions...)
	}
	inScope := rule.Scope == nil || *rule.Scope == admissionv1.AllScopes || *rule.Scope == scope
	inVersion := slices.ContainsFunc(versions, func(version string) bool { return listed(rule.APIVersions, version) })
	inResource := slices.ContainsFunc(rule.Resources, func(pattern string) bool {
		resource, subresource, _ := strings.Cut(pattern, "/")
		return (resource == "*" || resource == kind.Resource) && (subresource == "*" || subresource == write.Subresource)
	})
	return inScope && inVersion && inResource && listed(rule.Operations, write.Operation) && listed(rule.APIGroups, kind.Group)
}

func listed[T ~string](list []T, value T) bool {
	return slices.Contains(list, "*") || slices.Contains(list, value)
}

func (w *walk) selects(namespaces, objects *metav1.LabelSelector, object *kube.Object) verdict {
	selected := selectorMatches(objects, object.Labels)
	switch {
	case selected == no || namespaces == nil || len(namespaces.MatchLabels)+len(namespaces.MatchExpressions) == 0:
		return selected
	case object.Kind.Is(kube.Namespaces):
		return min(selected, selectorMatches(namespaces, object.Labels))
	case object.Namespace == "":
		return selected
	}
	namespace, err := w.namespaceOf(object)
	if kube.Absent(err) {
		// This is the one label that it will have when it is brought back.
		return min(selected, selectorMatches(namespaces, map[string]string{corev1.LabelMetadataName: object.Namespace}))
	}
	if err != nil {
		return maybe
	}
	return min(selected, selectorMatches(namespaces, namespace.Labels))
}

func selectorMatches(selector *metav1.LabelSelector, set labels.Set) verdict {
	if selector == nil {
		return yes
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return maybe
	}
	return verdictOf(parsed.Matches(set))
}
