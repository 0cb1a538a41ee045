package catalog

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

// Pause is how a controller is told to stop, deletions included. Its Reason follows the name of the object that carries it.
type Pause struct {
	Condition `yaml:",inline"`
	// Annotation, if set, is the one whose removal ends the pause.
	Annotation string `yaml:"annotation,omitempty"`
	// Group, Kind and Name are set if another object carries it, in the same namespace or in none.
	Group string `yaml:"group,omitempty"`
	Kind  string `yaml:"kind,omitempty"`
	Name  string `yaml:"name,omitempty"`
}

// FindHold is [marks.FindHold], and then the pauses of the object's own controllers.
func (c *Catalog) FindHold(ctx context.Context, object *kube.Object, lookup marks.Lookup) (*marks.Hold, error) {
	if hold, err := marks.FindHold(ctx, object, lookup); hold != nil || err != nil {
		return hold, err
	}
	var doubt error
	for _, finalizer := range object.Finalizers {
		for _, pause := range c.Lookup(object.Kind, finalizer).PausedWhen {
			hold, err := pause.on(ctx, object, lookup)
			if hold != nil {
				return hold, nil
			}
			if err != nil && !kube.Absent(err) {
				doubt = cmp.Or(doubt, fmt.Errorf("look for a pause of %s: %w", object, err))
			}
		}
	}
	return nil, doubt
}

func (p Pause) on(ctx context.Context, object *kube.Object, lookup marks.Lookup) (hold *marks.Hold, err error) {
	carrier := object
	if p.Kind != "" {
		carrier, err = lookup(ctx, schema.GroupKind{Group: p.Group, Kind: p.Kind}, object.Namespace, p.Name)
	} else if object.Body == nil {
		carrier, err = lookup(ctx, object.Kind.GroupKind(), object.Namespace, object.Name)
	}
	if err != nil {
		return nil, err
	}
	var namespace *kube.Object
	if object.Namespace != "" {
		// Without it, an expression that needs it fails.
		namespace, _ = lookup(ctx, kube.Namespaces.GroupKind(), "", object.Namespace)
	}
	paused, err := evaluate(p.When, false, scopeOf(carrier, namespace))
	if !paused {
		return nil, err
	}
	return &marks.Hold{On: carrier, Annotation: p.Annotation, Pause: p.Reason}, nil
}
