package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/workers"
)

// Sample is an object, and what the catalog should say of its first finalizer.
type Sample struct {
	Name   string   `yaml:"name,omitempty"`
	Object Manifest `yaml:"object,omitempty"`
	// Beside are the other objects that can be read, such as its Namespace.
	Beside []Manifest `yaml:"beside,omitempty"`

	LeftBehind     []workers.Resource `yaml:"leftBehind,omitempty"`
	NothingToClean bool               `yaml:"nothingToClean,omitempty"`
	Paused         bool               `yaml:"paused,omitempty"`
}

// Manifest is an object as it is written in a file.
type Manifest struct{ *kube.Object }

// UnmarshalYAML reads it as kubectl would.
func (m *Manifest) UnmarshalYAML(node *yaml.Node) error {
	var fields map[string]any
	if err := node.Decode(&fields); err != nil {
		return err
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	var head metav1.TypeMeta
	if err := json.Unmarshal(body, &head); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	kind := head.GroupVersionKind()
	m.Object, err = kube.NewObject(kube.Kind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind}, body)
	return err
}

func (s Sample) validate() error {
	if s.Name == "" || s.Object.Object == nil || len(s.Object.Finalizers) == 0 {
		return errors.New("give a name, and an object that has a finalizer")
	}
	return nil
}

// Answer is what a catalog says of a [Sample].
type Answer struct {
	Entry *Entry
	Stakes
	// Pause is the reason of the pause that holds it, if any.
	Pause string
}

// Try evaluates a sample, and fails if the answer is not the one that it expects.
func (c *Catalog) Try(sample Sample) (Answer, error) {
	object := sample.Object.Object
	namespace, _ := sample.lookup(context.Background(), kube.Namespaces.GroupKind(), "", object.Namespace)
	answer := Answer{Entry: c.Lookup(object.Kind, object.Finalizers[0])}
	var doubt error
	answer.Stakes, doubt = answer.Entry.stakes(object, namespace)
	hold, err := c.FindHold(context.Background(), object, sample.lookup)
	if err != nil {
		return answer, err
	}
	if hold != nil {
		answer.Pause = hold.Pause
	}

	switch {
	case len(answer.Entry.Finalizers) == 0:
		return answer, fmt.Errorf("no entry has the finalizer %s on a %s", object.Finalizers[0], object.Kind.GroupKind())
	case sample.Paused != (hold != nil):
		return answer, fmt.Errorf("paused is %t", hold != nil)
	case sample.NothingToClean != (answer.NothingToClean != ""):
		return answer, errors.Join(fmt.Errorf("nothingToClean is %t", !sample.NothingToClean), doubt)
	case !slices.Equal(sample.LeftBehind, answer.LeftBehind):
		got, _ := json.Marshal(answer.LeftBehind)
		return answer, errors.Join(fmt.Errorf("leftBehind is %s", got), doubt)
	}
	return answer, nil
}

func (s Sample) lookup(_ context.Context, kind schema.GroupKind, _, name string) (*kube.Object, error) {
	for _, other := range s.Beside {
		if other.Object != nil && other.Kind.GroupKind() == kind && other.Name == name {
			return other.Object, nil
		}
	}
	return nil, kube.ErrNotFound
}
