package catalog

import (
	"cmp"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// Managed says which objects of the cluster a cleanup deletes, where no owner reference tells.
type Managed struct {
	// Objects gives, from `object`, a list of {group, kind, namespace, name}. It only nominates.
	Objects Expression `yaml:"objects,omitempty"`
	// Marked must hold of `user`, the live object, for it to belong to `object`.
	Marked Expression `yaml:"marked,omitempty"`
	// Waits gives, from `object`, whether the controller waits for them to go. By default it does.
	Waits Expression `yaml:"waits,omitempty"`
	// As gives, from `object`, the service account of its namespace that deletes them, or "".
	As Expression `yaml:"as,omitempty"`
	// NeedsKinds means that the cleanup fails on an object whose kind is no longer served.
	NeedsKinds bool `yaml:"needsKinds,omitempty"`
}

// Of lists what an object nominates. It needs its body.
func (m *Managed) Of(object *kube.Object) ([]Needed, error) {
	items, err := evaluate[[]map[string]string](m.Objects, nil, scope{"object": object})
	var all []Needed
	for _, item := range items {
		if item["kind"] != "" && item["name"] != "" {
			kind := schema.GroupKind{Group: item["group"], Kind: item["kind"]}
			all = append(all, Needed{Kind: kind, Namespace: item["namespace"], Name: item["name"]})
		}
	}
	return all, err
}

// Awaits reports whether an owner's controller waits for a nominated object. What cannot be told does not count.
func (m *Managed) Awaits(owner, member *kube.Object) bool {
	objects := scope{"object": owner, "user": member}
	waits, _ := evaluate(m.Waits, true, objects)
	marked, _ := evaluate(m.Marked, false, objects)
	return waits && marked
}

// AccountOf is the account that an object's cleanup runs as. Its name is empty for the controller's own.
func (m *Managed) AccountOf(object *kube.Object) kube.Account {
	name, _ := evaluate(m.As, "", scope{"object": object})
	return kube.Account{Namespace: object.Namespace, Name: name}
}

func (m *Managed) validate() error {
	if m != nil && (m.Objects == "" || m.Marked == "") {
		return errors.New("manages: objects and marked are required")
	}
	return nil
}

func (m *Managed) compile() error {
	if m == nil {
		return nil
	}
	return cmp.Or(m.Objects.validate(), m.Marked.validate(), m.Waits.validate(), m.As.validate())
}
