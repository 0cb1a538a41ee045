package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// admission is the cluster's admission configuration.
type admission struct {
	webhooks []*webhook
	policies []*policy
	failed   []*listing
}

// webhook is a mutating or a validating one; what is read here is common to both.
type webhook struct {
	admissionv1.ValidatingWebhook
	configuration *kube.Object
	// failure is the API server's word that it could not be called.
	failure string
}

func (h *webhook) failsClosed() bool {
	return h.FailurePolicy == nil || *h.FailurePolicy == admissionv1.Fail
}

// address is the start of the URL that the API server quotes when a call fails.
func (h *webhook) address() string {
	if service := h.ClientConfig.Service; service != nil {
		return "https://" + service.Name + "." + service.Namespace + ".svc"
	}
	return *cmp.Or(h.ClientConfig.URL, new(string))
}

// server is the same for webhooks that one listener answers.
func (h *webhook) server() string {
	if service := h.ClientConfig.Service; service != nil {
		return fmt.Sprint(h.address(), ":", *cmp.Or(service.Port, new(int32)))
	}
	host, _, _ := strings.Cut(strings.TrimPrefix(h.address(), "https://"), "/")
	return host
}

// markDead records that a webhook could not be called. If no connection could
// be made, the same goes for all on its server, which a dry run never reaches.
func (a *admission) markDead(dead *webhook, err error) {
	for _, hook := range a.webhooks {
		if hook == dead || hook.server() == dead.server() && strings.Contains(err.Error(), `": dial tcp`) {
			hook.failure = "A dry run fails: " + excuse(err)
		}
	}
}

// policy is a ValidatingAdmissionPolicy with one binding that denies.
type policy struct {
	admissionv1.ValidatingAdmissionPolicy
	binding admissionv1.ValidatingAdmissionPolicyBinding
}

func (s *snapshot) admissionConfiguration(ctx context.Context) *admission {
	return s.admission.get(struct{}{}, func() *admission {
		lists := inParallel([]string{
			"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
		}, func(kind string) *listing {
			return s.listKind(ctx, schema.GroupKind{Group: admissionv1.GroupName, Kind: kind}, "", true)
		})
		a := &admission{failed: slices.DeleteFunc(slices.Clone(lists), func(list *listing) bool { return list.err == nil })}
		for _, list := range lists[:2] {
			for object, configuration := range decoded[admissionv1.ValidatingWebhookConfiguration](a, list) {
				for _, hook := range configuration.Webhooks {
					a.webhooks = append(a.webhooks, &webhook{ValidatingWebhook: hook, configuration: object})
				}
			}
		}
		policies := map[string]admissionv1.ValidatingAdmissionPolicy{}
		for object, p := range decoded[admissionv1.ValidatingAdmissionPolicy](a, lists[2]) {
			policies[object.Name] = p
		}
		for _, binding := range decoded[admissionv1.ValidatingAdmissionPolicyBinding](a, lists[3]) {
			if p, exists := policies[binding.Spec.PolicyName]; exists && slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny) {
				a.policies = append(a.policies, &policy{p, binding})
			}
		}
		return a
	})
}

func decoded[T any](a *admission, list *listing) iter.Seq2[*kube.Object, T] {
	return func(yield func(*kube.Object, T) bool) {
		for _, object := range list.objects {
			var value T
			if err := object.Decode(&value); err != nil {
				a.failed = append(a.failed, newListing(list.kind, nil, err, err))
			} else if !yield(object, value) {
				return
			}
		}
	}
}

// write is a request that a deletion still needs.
type write struct {
	object      *kube.Object
	operation   admissionv1.OperationType
	subresource string
	// unfinalizes means that the update removes the finalizers.
	unfinalizes bool
}

func (r write) String() string {
	if r.operation == admissionv1.Delete {
		return "deletion"
	}
	return "update"
}

func (w *walk) ruleCovers(rule admissionv1.RuleWithOperations, match *admissionv1.MatchPolicyType, r write) bool {
	kind := r.object.Kind
	scope := admissionv1.ClusterScope
	if kind.Namespaced {
		scope = admissionv1.NamespacedScope
	}
	versions := []string{kind.Version}
	if match == nil || *match == admissionv1.Equivalent {
		versions = append(versions, w.served[kind.GroupKind()].Versions...)
	}
	return listed(rule.Operations, r.operation) && listed(rule.APIGroups, kind.Group) &&
		(rule.Scope == nil || *rule.Scope == admissionv1.AllScopes || *rule.Scope == scope) &&
		slices.ContainsFunc(versions, func(version string) bool { return listed(rule.APIVersions, version) }) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			resource, subresource, _ := strings.Cut(pattern, "/")
			return (resource == "*" || resource == kind.Resource) && (subresource == "*" || subresource == r.subresource)
		})
}

func listed[T ~string](list []T, value T) bool {
	return slices.Contains(list, "*") || slices.Contains(list, value)
}
