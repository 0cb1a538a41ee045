package catalog

import (
	"cmp"
	"errors"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// Sign is another object, which a controller labels while it does its cleanup.
type Sign struct {
	Group string `yaml:"group,omitempty"`
	Kind  string `yaml:"kind,omitempty"`
	// Namespace gives, from `object`, where it is. By default that is the object's own.
	Namespace Expression `yaml:"namespace,omitempty"`
	// Labels gives, from `object`, a map of the labels that it has meanwhile.
	Labels Expression `yaml:"labels,omitempty"`
	// When, for a hook, must hold of `user`, which is the hook, and `object`.
	When Expression `yaml:"when,omitempty"`
}

// GroupKind is the sign's kind.
func (s *Sign) GroupKind() schema.GroupKind { return schema.GroupKind{Group: s.Group, Kind: s.Kind} }

// Of is the query that finds an object's sign.
func (s *Sign) Of(object *kube.Object) (kube.Query, error) {
	objects := scope{"object": object}
	namespace, err := evaluate(s.Namespace, object.Namespace, objects)
	if err != nil {
		return kube.Query{}, err
	}
	wanted, err := evaluate[map[string]string](s.Labels, nil, objects)
	if err != nil {
		return kube.Query{}, err
	}
	selector, err := labels.ValidatedSelectorFromSet(wanted)
	if err != nil {
		return kube.Query{}, err
	}
	return kube.Query{Namespace: namespace, Labels: selector.String()}, nil
}

// Holds reports whether a candidate is known to meet When.
func (s *Sign) Holds(candidate, object *kube.Object) bool {
	holds, _ := evaluate(s.When, true, scope{"user": candidate, "object": object})
	return holds
}

func (s Sign) validate() error {
	if s.Kind == "" || s.Labels == "" {
		return errors.New("kind and labels are required")
	}
	return nil
}

func (s Sign) compile() error {
	return cmp.Or(s.Namespace.validate(), s.Labels.validate(), s.When.validate())
}
