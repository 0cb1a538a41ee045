package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
)

var apiServices = kube.Kind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Resource: "apiservices"}

type serviceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type apiService struct {
	object *kube.Object
	Spec   struct {
		// Service is nil for an API that kube-apiserver serves itself.
		Service *serviceReference `json:"service"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

// allAPIServices goes round the lists, which ask it about an API that hangs.
func (s *snapshot) allAPIServices(ctx context.Context) (map[string]*apiService, error) {
	found := s.apiServices.get(struct{}{}, func() result[map[string]*apiService] {
		objects, err := s.Client.List(ctx, apiServices, kube.Query{PageTimeout: s.Timeout})
		all := map[string]*apiService{}
		for _, object := range objects {
			all[object.Name] = &apiService{object: object}
			err = cmp.Or(err, object.Decode(all[object.Name]))
		}
		return resultOf(all, err)
	})
	return found.value, found.err
}

// aggregated reports whether a kind is known to come from a server other than kube-apiserver.
func (s *snapshot) aggregated(ctx context.Context, kind kube.Kind) bool {
	all, _ := s.allAPIServices(ctx)
	api := all[kind.Version+"."+kind.Group]
	return api != nil && api.Spec.Service != nil
}

// checkAPIServices blames every aggregated API that does not answer, since a
// namespace is not finished until each has said that it holds nothing.
func (w *walk) checkAPIServices(n *Node, lists []*listing) {
	all, err := w.allAPIServices(w.ctx)
	w.couldNot("list", apiServices.String(), err)

	dead := map[string]string{}
	for version, failure := range w.discovery.Failed {
		if !apierrors.IsForbidden(failure) {
			dead[version.Version+"."+version.Group] = "Discovery of " + version.String() + " fails."
		}
	}
	for _, list := range lists {
		if (timedOut(list.err) || apierrors.IsServiceUnavailable(list.err) || apierrors.IsInternalError(list.err)) && w.aggregated(w.ctx, list.kind.Kind) {
			dead[list.kind.Version+"."+list.kind.Group] = fmt.Sprintf("A list of %s fails: %s.", list.kind, excuse(list.err))
		}
	}
	for name, api := range all {
		for _, c := range api.Status.Conditions {
			if c.Type == "Available" && c.Status == "False" {
				dead[name] = c.String()
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dead)) {
		if api := all[name]; api == nil && err != nil || api != nil && api.Spec.Service != nil {
			n.Incomplete = true
			w.blame(n, w.deadAPIService(n, name, api)).note(dead[name])
		}
	}
}

func (w *walk) deadAPIService(n *Node, name string, api *apiService) *Cause {
	object := named(apiServices, "", name)
	cause := newCause(APIServiceUnavailable, object.Reference(), namespaceFinalizer,
		"This aggregated API does not answer, and no namespace can be finished until it does.",
		Remedy{"Get its server running. Do not delete the APIService of a server that is only down: that can set off garbage collection.",
			[]Command{w.kubectl("", "describe", target(object))}})
	cause.APIService = &DeadAPIService{}
	if api == nil {
		return cause
	}
	backend := api.Spec.Service
	state := w.service(backend.Namespace, backend.Name)
	cause.Object = api.object.Reference()
	cause.APIService = &DeadAPIService{Object: api.object, Service: backend.Namespace + "/" + backend.Name, ServiceGone: state.gone}
	cause.note(state.trouble)
	if state.gone {
		cause.Steps = w.repair(n, "Install its server again. Or, if that is gone for good, delete the APIService.")
	}
	return cause
}
