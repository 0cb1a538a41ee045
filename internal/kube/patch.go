package kube

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MetadataPatch is the metadata of a merge patch. What is unset stays as it is;
// a nil value removes its label or annotation, and an empty list replaces its own.
type MetadataPatch struct {
	*Precondition
	Labels          map[string]*string      `json:"labels,omitempty"`
	Annotations     map[string]*string      `json:"annotations,omitempty"`
	Finalizers      []string                `json:"finalizers,omitzero"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitzero"`
}

// Alone is the merge patch that changes nothing else.
func (p MetadataPatch) Alone() any { return map[string]MetadataPatch{"metadata": p} }
