package diagnose

import (
	"cmp"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/lastrites/lastrites/internal/kube"
)

var apiServiceKind = kube.Kind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Resource: "apiservices"}

// builtIn reports whether neither a CRD nor an aggregated API extends the cluster with a kind.
func builtIn(kind kube.Kind) bool {
	return scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Is(kube.CRDs) || kind.Is(apiServiceKind)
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
	objects, err := s.listBodies(s.ctx, apiServiceKind, kube.Query{PageTimeout: s.Timeout})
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
	found, err := w.crds.get(kind.GroupKind(), func() (*crd, error) {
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
