package diagnose

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
)

// serviceState is what can be read of the Service behind a webhook or an API.
type serviceState struct {
	gone bool
	// trouble is why nothing can answer. Empty proves no health.
	trouble string
	err     error
}

func (w *walk) service(namespace, name string) serviceState {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	state := w.endpoints.get(key, func() serviceState {
		object, err := w.find(w.ctx, services, namespace, name)
		if errors.Is(err, kube.ErrNotFound) {
			return serviceState{gone: true, trouble: fmt.Sprintf("The Service %s does not exist.", key)}
		} else if err != nil {
			return serviceState{err: err}
		}
		var service corev1.Service
		if err := object.Decode(&service); err != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
			return serviceState{err: err}
		}
		list := w.listKind(w.ctx, schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}, namespace, true)
		if list.err != nil || slices.ContainsFunc(list.objects, func(slice *kube.Object) bool { return serves(slice, name) }) {
			return serviceState{err: list.err}
		}
		return serviceState{trouble: fmt.Sprintf("The Service %s has no ready endpoint.", key)}
	})
	w.couldNot("check the Service", key.String(), state.err)
	return state
}

func serves(object *kube.Object, service string) bool {
	var slice discoveryv1.EndpointSlice
	return object.Labels[discoveryv1.LabelServiceName] == service && (object.Decode(&slice) != nil ||
		slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready }))
}
