package diagnose

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/kube"
)

// admission is the cluster's admission configuration.
type admission struct {
	webhooks []*webhook
	policies []*policy
	failed   []*listing
}

// policy is a ValidatingAdmissionPolicy with one binding that denies.
type policy struct {
	admissionv1.ValidatingAdmissionPolicy
	binding admissionv1.ValidatingAdmissionPolicyBinding
}

// webhook is a mutating or a validating one; what is read here is common to both.
type webhook struct {
	admissionv1.ValidatingWebhook
	configuration *kube.Object
	// failure is the API server's word that it could not be called.
	failure string
}

func (h *webhook) failsOpen() bool {
	return ptr.Deref(h.FailurePolicy, admissionv1.Fail) != admissionv1.Fail
}

func (h *webhook) mutates() bool { return h.configuration.Kind.Kind == "MutatingWebhookConfiguration" }

// address is the start of the URL that the API server quotes when a call fails.
func (h *webhook) address() string {
	if service := h.ClientConfig.Service; service != nil {
		return "https://" + service.Name + "." + service.Namespace + ".svc"
	}
	return ptr.Deref(h.ClientConfig.URL, "")
}

// server is the same for webhooks that one listener answers.
func (h *webhook) server() string {
	if service := h.ClientConfig.Service; service != nil {
		return fmt.Sprint(h.address(), ":", ptr.Deref(service.Port, 0))
	}
	host, _, _ := strings.Cut(strings.TrimPrefix(h.address(), "https://"), "/")
	return host
}

// markDead records that a webhook could not be called. If no connection could
// be made, the same goes for all on its server, which a dry run never reaches.
func (a *admission) markDead(dead *webhook, err error) {
	unconnected := strings.Contains(err.Error(), `": dial tcp`)
	for _, hook := range a.webhooks {
		if hook == dead || (unconnected && hook.server() == dead.server()) {
			hook.failure = "A dry run fails: " + excuse(err)
		}
	}
}

func (s *snapshot) readAdmission() *admission {
	kinds := []string{
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	}
	lists := batch.Map(parallelLists, kinds, func(kind string) *listing {
		return s.listKind(schema.GroupKind{Group: admissionv1.GroupName, Kind: kind}, "", true)
	})
	a := &admission{failed: slices.DeleteFunc(slices.Clone(lists), func(list *listing) bool { return list.err == nil })}
	for _, list := range lists[:2] {
		decodeEach(a, list, func(object *kube.Object, configuration admissionv1.ValidatingWebhookConfiguration) {
			for _, hook := range configuration.Webhooks {
				a.webhooks = append(a.webhooks, &webhook{ValidatingWebhook: hook, configuration: object})
			}
		})
	}
	policies := map[string]admissionv1.ValidatingAdmissionPolicy{}
	decodeEach(a, lists[2], func(_ *kube.Object, p admissionv1.ValidatingAdmissionPolicy) { policies[p.Name] = p })
	decodeEach(a, lists[3], func(_ *kube.Object, binding admissionv1.ValidatingAdmissionPolicyBinding) {
		if p, exists := policies[binding.Spec.PolicyName]; exists && slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny) {
			a.policies = append(a.policies, &policy{p, binding})
		}
	})
	return a
}

func decodeEach[T any](a *admission, list *listing, visit func(*kube.Object, T)) {
	for _, object := range list.objects {
		var value T
		if err := object.Decode(&value); err != nil {
			a.failed = append(a.failed, newListing(list.kind, nil, err, err))
			continue
		}
		visit(object, value)
	}
}
