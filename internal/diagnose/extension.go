package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/lastrites/lastrites/internal/kube"
)

// builtIn reports whether neither a CRD nor an aggregated API extends the cluster with a kind.
func builtIn(kind kube.Kind) bool {
	return scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Is(kube.CRDs) || kind.Is(kube.APIServices)
}

type apiService struct {
	object *kube.Object
	Spec   struct {
		Service *admissionv1.ServiceReference `json:"service"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

// aggregated reports whether a server other than kube-apiserver is known to answer.
func (a *apiService) aggregated() bool { return a != nil && a.Spec.Service != nil }

func apiServiceName(kind kube.Kind) string { return kind.Version + "." + kind.Group }

// readAPIServices goes round the snapshot's lists, which ask it about an API that hangs.
func (s *snapshot) readAPIServices() (map[string]*apiService, error) {
	objects, err := s.listBodies(s.ctx, kube.APIServices, kube.Query{PageTimeout: s.Timeout})
	all := map[string]*apiService{}
	for _, object := range objects {
		all[object.Name] = &apiService{object: object}
		err = cmp.Or(err, object.Decode(all[object.Name]))
	}
	return all, err
}

// crd is what a CRD says about conversion.
type crd struct {
	object *kube.Object
	Spec   struct {
		Versions []struct {
			Name    string `json:"name"`
			Storage bool   `json:"storage"`
		} `json:"versions"`
		Conversion struct {
			Strategy string `json:"strategy"`
			Webhook  struct {
				ClientConfig admissionv1.WebhookClientConfig `json:"clientConfig"`
			} `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
}

func (d *crd) converts() bool { return d != nil && d.Spec.Conversion.Strategy == "Webhook" }

// crdOf is nil for a kind that has no CRD, or whose CRD cannot be read.
func (w *walk) crdOf(kind kube.Kind) *crd {
	if builtIn(kind) {
		return nil
	}
	found, err := w.crds.Get(kind.GroupKind(), func() (*crd, error) {
		object, err := w.find(kube.CRDs.GroupKind(), "", kind.String())
		if err != nil {
			return nil, err
		}
		found := &crd{object: object}
		return found, object.Decode(found)
	})
	w.couldNot("read the CRD of", kind.String(), err)
	return found
}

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
	state, err := w.endpoints.Get(key, func() (serviceState, error) { return w.readService(key) })
	w.couldNot("check the Service", key.String(), err)
	return state
}

// wouldNotAnswer says why a server would be down in an imagined deletion, though it may answer today.
func (w *walk) wouldNotAnswer(reference *admissionv1.ServiceReference) string {
	if w.future == nil || w.future.present.service(reference).trouble != "" {
		return ""
	}
	return w.service(reference).trouble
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
	if list.err != nil || slices.ContainsFunc(list.objects, func(slice *kube.Object) bool { return s.serves(slice, key.Name) }) {
		return serviceState{}, list.err
	}
	return serviceState{trouble: fmt.Sprintf("The Service %s has no ready endpoint.", key)}, nil
}

func (s *snapshot) serves(object *kube.Object, service string) bool {
	if object.Labels[discoveryv1.LabelServiceName] != service {
		return false
	}
	var slice discoveryv1.EndpointSlice
	ready := func(e discoveryv1.Endpoint) bool {
		stopped := e.TargetRef != nil && s.future.reached(e.TargetRef.UID, Terminating)
		return !stopped && (e.Conditions.Ready == nil || *e.Conditions.Ready)
	}
	return object.Decode(&slice) != nil || slices.ContainsFunc(slice.Endpoints, ready)
}
