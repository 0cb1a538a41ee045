package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/lastrites/lastrites/events"
)

// Object is a Kubernetes object of any kind.
type Object struct {
	Kind Kind
	metav1.ObjectMeta
	// Body is the whole object as JSON. It is nil after a metadata-only list.
	Body json.RawMessage
}

// NewObject reads an object's JSON.
func NewObject(kind Kind, body []byte) (*Object, error) {
	var head struct {
		Kind     string            `json:"kind"`
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	if err := kjson.Unmarshal(body, &head); err != nil {
		return nil, fmt.Errorf("decode %s: %w", kind, err)
	}
	// The body's own word counts, so that a forged task cannot pass a Secret off as something else.
	kind.Kind = cmp.Or(head.Kind, kind.Kind)
	return &Object{Kind: kind, ObjectMeta: head.Metadata, Body: body}, nil
}

// WithFinalizersOnly is a cheaper [NewObject], which leaves the rest of the metadata unread.
func WithFinalizersOnly(kind Kind, body []byte) (*Object, error) {
	metadata := gjson.GetBytes(body, "metadata")
	if !gjson.ValidBytes(body) || !metadata.IsObject() {
		return nil, fmt.Errorf("decode %s: it is no object", kind)
	}
	object := &Object{Kind: kind, Body: body}
	for _, finalizer := range metadata.Get("finalizers").Array() {
		object.Finalizers = append(object.Finalizers, finalizer.Str)
	}
	return object, nil
}

// Decode fills a struct from the body. Field names match case-sensitively, as
// they do in the API server, so "Paused" cannot pose as "paused".
func (o *Object) Decode(into any) error {
	if err := kjson.Unmarshal(o.Body, into); err != nil {
		return fmt.Errorf("decode %s: %w", o, err)
	}
	return nil
}

// Reference names the object.
func (o *Object) Reference() events.ObjectReference {
	return events.ObjectReference{
		APIVersion: o.Kind.APIVersion(), Kind: o.Kind.Kind, Namespace: o.Namespace, Name: o.Name, UID: string(o.UID),
	}
}

func (o *Object) String() string { return o.Reference().String() }

// Terminating reports whether the object is being deleted.
func (o *Object) Terminating() bool { return o.DeletionTimestamp != nil }

// SpecFinalizers is a Namespace's second list of finalizers.
func (o *Object) SpecFinalizers() []string {
	var namespace struct {
		Spec struct {
			Finalizers []string `json:"finalizers"`
		} `json:"spec"`
	}
	if !o.Kind.Is(Namespaces) || o.Decode(&namespace) != nil {
		return nil
	}
	return namespace.Spec.Finalizers
}

// AllFinalizers is everything that holds the object, each name once.
func (o *Object) AllFinalizers() []string {
	var all []string
	for _, finalizer := range slices.Concat(o.Finalizers, o.SpecFinalizers()) {
		if !slices.Contains(all, finalizer) {
			all = append(all, finalizer)
		}
	}
	return all
}
