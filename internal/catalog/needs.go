package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// Need says where an object names another that its cleanup reads. Paths are
// dotted, and "[]" after a field visits each item of a list.
type Need struct {
	Group string `yaml:"group,omitempty"`
	Kind  string `yaml:"kind,omitempty"`
	// Family stands for Group: the holder's own, or the nearest that it ends in.
	Family bool `yaml:"family,omitempty"`
	// From is where the other paths start. Empty is the object itself.
	From string `yaml:"from,omitempty"`
	// Name is the path of the name. Label is set instead if a label holds it.
	Name  string `yaml:"name,omitempty"`
	Label string `yaml:"label,omitempty"`
	// Namespace is the path of the namespace, by default the object's own.
	Namespace string `yaml:"namespace,omitempty"`
	// When gives paths and the values that each must have; "" stands for unset.
	When map[string][]string `yaml:"when,omitempty"`
	// Credential marks what any cleanup needs, a handler's included.
	Credential bool `yaml:"credential,omitempty"`
	// Needs are the needed object's own.
	Needs []Need `yaml:"needs,omitempty"`
}

// Itself is the path of the very value that From leads to.
const Itself = "."

// Needed is one object that a [Need] names. It comes from an object's fields,
// so it is hostile input, and may point into another namespace.
type Needed struct {
	Kind schema.GroupKind
	// Namespace is set even if the kind turns out to be cluster-scoped.
	Namespace, Name string
	// Field is where the name was found.
	Field string
}

// Of lists what an object names. The object needs its body.
func (n Need) Of(object *kube.Object) ([]Needed, error) {
	var body any
	if err := object.Decode(&body); err != nil {
		return nil, err
	}
	if n.Family {
		n.Group = object.Kind.Group
	}
	var all []Needed
	for _, base := range valuesAt(body, n.From) {
		needed := Needed{
			Kind:      schema.GroupKind{Group: n.Group, Kind: n.Kind},
			Namespace: cmp.Or(textAt(base, n.Namespace), object.Namespace),
			Name:      textAt(base, n.Name),
			Field:     strings.TrimPrefix(n.From+"."+n.Name, "."),
		}
		if n.Label != "" {
			needed.Name, needed.Field = object.Labels[n.Label], "label "+n.Label
		}
		if needed.Name != "" && n.appliesTo(base) && !slices.Contains(all, needed) {
			all = append(all, needed)
		}
	}
	return all, nil
}

func (n Need) appliesTo(base any) bool {
	for path, allowed := range n.When {
		if !slices.Contains(allowed, textAt(base, path)) {
			return false
		}
	}
	return true
}

func valuesAt(value any, path string) []any {
	if path == "" {
		return []any{value}
	}
	step, rest, _ := strings.Cut(path, ".")
	field, isList := strings.CutSuffix(step, "[]")
	fields, _ := value.(map[string]any)
	if !isList {
		return valuesAt(fields[field], rest)
	}
	items, _ := fields[field].([]any)
	var values []any
	for _, item := range items {
		values = append(values, valuesAt(item, rest)...)
	}
	return values
}

func textAt(value any, path string) string {
	if values := valuesAt(value, strings.TrimPrefix(path, Itself)); path != "" && len(values) == 1 {
		switch scalar := values[0].(type) {
		case string, bool, int64:
			return fmt.Sprint(scalar)
		}
	}
	return ""
}

func (n Need) validate() error {
	switch {
	case n.Kind == "":
		return errors.New("kind is required")
	case n.Family && n.Group != "":
		return errors.New("give either group or family")
	case (n.Name == "") == (n.Label == ""):
		return errors.New("give one of name and label")
	case strings.Contains(n.Name+n.Namespace, "[]"):
		return errors.New("only from can visit a list")
	}
	return validateEach("needs", n.Needs, Need.validate)
}
