package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// Dependents says how to find objects, in an owner's namespace, that the
// owner's controller waits for. Either Kind or Reference is set.
type Dependents struct {
	// Group and Kind select the objects of a kind that name the owner in an
	// owner reference, or by Label.
	Group string `yaml:"group,omitempty"`
	Kind  string `yaml:"kind,omitempty"`
	// Label has the owner's name as its value.
	Label string `yaml:"label,omitempty"`

	// Reference is the dotted path of a field of the owner that has a kind, a
	// name, and an apiGroup or apiVersion.
	Reference string `yaml:"reference,omitempty"`
}

// Selection is [Dependents] worked out for one owner.
type Selection struct {
	Kind schema.GroupKind
	// Name is set if the owner has a reference to its one dependent.
	Name string

	owner *kube.Object
	label string
}

// Of works out the selection for an owner, which needs its body. It returns
// nil when the owner leaves the reference unset.
func (d Dependents) Of(owner *kube.Object) (*Selection, error) {
	if d.Reference == "" {
		return &Selection{Kind: schema.GroupKind{Group: d.Group, Kind: d.Kind}, owner: owner, label: d.Label}, nil
	}
	var body unstructured.Unstructured
	if err := owner.Decode(&body.Object); err != nil {
		return nil, err
	}
	reference, _, err := unstructured.NestedStringMap(body.Object, strings.Split(d.Reference, ".")...)
	if err != nil {
		return nil, fmt.Errorf("read %s of %s: %w", d.Reference, owner, err)
	}
	if reference["name"] == "" {
		return nil, nil
	}
	kind := schema.FromAPIVersionAndKind(reference["apiVersion"], reference["kind"]).GroupKind()
	kind.Group = cmp.Or(reference["apiGroup"], kind.Group)
	return &Selection{Kind: kind, owner: owner, Name: reference["name"]}, nil
}

// Includes reports whether an object of the selection's kind is a dependent.
func (s *Selection) Includes(object *kube.Object) bool {
	switch {
	case object.Namespace != s.owner.Namespace || object.UID == s.owner.UID:
		return false
	case s.Name != "":
		return object.Name == s.Name
	case s.label != "" && object.Labels[s.label] == s.owner.Name:
		return true
	}
	return slices.ContainsFunc(object.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == s.owner.UID })
}

func (d Dependents) validate() error {
	byKind := d.Kind != "" && d.Reference == ""
	byReference := d.Reference != "" && d.Kind+d.Group+d.Label == ""
	if !byKind && !byReference {
		return errors.New("give either kind, with its group and label, or reference")
	}
	return nil
}
