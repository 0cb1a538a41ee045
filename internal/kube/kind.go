package kube

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Kind is a kind of object at one served version.
type Kind struct {
	Group      string `json:"group"`
	Version    string `json:"version"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource"`
	Namespaced bool   `json:"namespaced"`
}

// Kinds that every cluster serves.
var (
	Namespaces  = Kind{Version: "v1", Kind: "Namespace", Resource: "namespaces"}
	Secrets     = Kind{Version: "v1", Kind: "Secret", Resource: "secrets", Namespaced: true}
	Events      = Kind{Version: "v1", Kind: "Event", Resource: "events", Namespaced: true}
	CRDs        = Kind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Resource: "customresourcedefinitions"}
	APIServices = Kind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Resource: "apiservices"}

	AdmissionPolicies = AdmissionKind("ValidatingAdmissionPolicy", "validatingadmissionpolicies")
	AdmissionBindings = AdmissionKind("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings")
)

// AdmissionKind is one of the kinds that configure admission.
func AdmissionKind(kind, resource string) Kind {
	return Kind{Group: "admissionregistration.k8s.io", Version: "v1", Kind: kind, Resource: resource}
}

// GroupKind identifies the kind across versions.
func (k Kind) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// Is reports whether both are the same kind, at any version.
func (k Kind) Is(other Kind) bool { return k.GroupKind() == other.GroupKind() }

// GVR is the kind as client-go's generic clients take it.
func (k Kind) GVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Resource}
}

// APIVersion is "group/version", or "version" in the core group.
func (k Kind) APIVersion() string { return k.GVR().GroupVersion().String() }

// String is "resource.group", as kubectl takes it.
func (k Kind) String() string { return k.GVR().GroupResource().String() }

// Request aims request at this kind in a namespace, or in all if it is empty.
// The request fails if a name would reach outside its path segment.
func (k Kind) Request(request *rest.Request, namespace string) *rest.Request {
	if k.Group == "" {
		request = request.AbsPath("/api", k.Version)
	} else {
		request = request.AbsPath("/apis", k.Group, k.Version)
	}
	return request.NamespaceIfScoped(namespace, k.Namespaced && namespace != "").Resource(k.Resource)
}
