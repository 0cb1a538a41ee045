package diagnose

import (
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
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
}

// service knows nothing of a server that is at a URL, whose reference is nil.
func (w *walk) service(reference *admissionv1.ServiceReference) serviceState {
	if reference == nil {
		return serviceState{}
	}
	key := types.NamespacedName{Namespace: reference.Namespace, Name: reference.Name}
	state, err := w.endpoints.get(key, func() (serviceState, error) { return w.readService(key) })
	w.couldNot("check the Service", key.String(), err)
	return state
}

func (s *snapshot) readService(key types.NamespacedName) (serviceState, error) {
	object, err := s.find(services, key.Namespace, key.Name)
	if errors.Is(err, kube.ErrNotFound) {
		return serviceState{gone: true, trouble: fmt.Sprintf("The Service %s does not exist.", key)}, nil
	}
	if err != nil {
		return serviceState{}, err
	}
	var service corev1.Service
	if err := object.Decode(&service); err != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
		return serviceState{}, err
	}
	list := s.listKind(schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}, key.Namespace, true)
	if list.err != nil || slices.ContainsFunc(list.objects, func(slice *kube.Object) bool { return serves(slice, key.Name) }) {
		return serviceState{}, list.err
	}
	return serviceState{trouble: fmt.Sprintf("The Service %s has no ready endpoint.", key)}, nil
}

func serves(object *kube.Object, service string) bool {
	if object.Labels[discoveryv1.LabelServiceName] != service {
		return false
	}
	var slice discoveryv1.EndpointSlice
	ready := func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready }
	return object.Decode(&slice) != nil || slices.ContainsFunc(slice.Endpoints, ready)
}
