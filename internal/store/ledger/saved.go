package ledger

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
)

// Saved is what a rescue changes for a time, as it was before.
type Saved struct {
	// Finalizers are all that the object had. A later snapshot may lack some.
	Finalizers []string    `json:"finalizers"`
	Volume     *Volume     `json:"volume,omitempty"`
	Dependents []Dependent `json:"dependents,omitempty"`
}

// Volume is the PersistentVolume that is rescued, or whose claim is.
type Volume struct {
	Name          string `json:"name"`
	ReclaimPolicy string `json:"reclaimPolicy"`
	// Claim is the UID that it was bound to, if any.
	Claim types.UID `json:"claim,omitempty"`
}

// Dependent is an object that the garbage collector would take along.
type Dependent struct {
	Kind      kube.Kind `json:"type"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// Owner is its reference to the rescued object.
	Owner metav1.OwnerReference `json:"owner"`
	// Doomed are its references to other owners that are being deleted. Left alone with those, it would go when they do.
	Doomed []metav1.OwnerReference `json:"doomed,omitempty"`
	// MayGo means that it was being deleted already, or that its controller replaces it.
	MayGo bool `json:"mayGo,omitempty"`
}

// Object has only what identifies the dependent.
func (d Dependent) Object() *kube.Object {
	return &kube.Object{Kind: d.Kind, ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name, UID: d.UID}}
}

func (s *Saved) withoutDependents() *Saved {
	if s == nil {
		return nil
	}
	brief := *s
	brief.Dependents = nil
	return &brief
}
