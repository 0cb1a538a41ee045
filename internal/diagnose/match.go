package diagnose

import (
	"cmp"
	"slices"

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
func (w *walk) calls(hook *webhook, r write, in *inputs) verdict {
	if !slices.ContainsFunc(hook.Rules, func(rule admissionv1.RuleWithOperations) bool { return w.ruleCovers(rule, hook.MatchPolicy, r) }) {
		return no
	}
	return w.meets(hook.MatchConditions, in, w.selects(hook.NamespaceSelector, hook.ObjectSelector, r.object))
}

// denies works out whether a policy refuses a write, and with which message.
func (w *walk) denies(p *policy, r write, in *inputs) (verdict, string) {
	applies := w.meets(p.Spec.MatchConditions, in, min(w.covers(p.Spec.MatchConstraints, r), w.covers(p.binding.Spec.MatchResources, r)))
	if applies == no {
		return no, ""
	}
	in = in.with(p.Spec.Variables)
	denies := no
	for _, validation := range p.Spec.Validations {
		switch in.holds(validation.Expression) {
		case no:
			return applies, cmp.Or(validation.Message, "failed expression: "+validation.Expression)
		case maybe:
			denies = maybe
		}
	}
	return denies, ""
}

func (w *walk) meets(conditions []admissionv1.MatchCondition, in *inputs, soFar verdict) verdict {
	for _, condition := range conditions {
		if soFar != no {
			soFar = min(soFar, in.holds(condition.Expression))
		}
	}
	return soFar
}

func (w *walk) covers(match *admissionv1.MatchResources, r write) verdict {
	if match == nil {
		return yes
	}
	covers := func(rule admissionv1.NamedRuleWithOperations) bool {
		return w.ruleCovers(rule.RuleWithOperations, match.MatchPolicy, r) && (len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.object.Name))
	}
	if slices.ContainsFunc(match.ExcludeResourceRules, covers) || len(match.ResourceRules) > 0 && !slices.ContainsFunc(match.ResourceRules, covers) {
		return no
	}
	return w.selects(match.NamespaceSelector, match.ObjectSelector, r.object)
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
	} else if err != nil {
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
