package kube

import (
	"encoding/json"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Redacted is the body as it may be stored or sent on: without a Secret's data,
// and without the dotted paths. An object that can hold a secret loses its
// annotations too, because deployment tools copy its fields there.
func (o *Object) Redacted(secretPaths ...string) (json.RawMessage, error) {
	if !o.Kind.Is(Secrets) {
		return Redact(o.Body, secretPaths)
	}
	var secret struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Type     string            `json:"type,omitempty"`
	}
	if err := o.Decode(&secret); err != nil {
		return nil, err
	}
	secret.Metadata.Annotations = nil
	return json.Marshal(secret)
}

// RedactedFields is [Object.Redacted] as an expression sees it.
func (o *Object) RedactedFields() (map[string]any, error) {
	if o.Body == nil {
		return nil, errors.New("only the object's metadata was read")
	}
	body, err := o.Redacted()
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	err = kjson.Unmarshal(body, &fields)
	return fields, err
}

// Redact takes the dotted paths, and with them the annotations, out of an
// object or a merge patch. A path goes through every item of a list.
func Redact(body json.RawMessage, secretPaths []string) (json.RawMessage, error) {
	if len(secretPaths) == 0 {
		return body, nil
	}
	var document any
	if err := kjson.Unmarshal(body, &document); err != nil {
		return nil, err
	}
	dropField(document, []string{"metadata", "annotations"})
	for _, path := range secretPaths {
		dropField(document, strings.Split(path, "."))
	}
	return json.Marshal(document)
}

func dropField(value any, path []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropField(item, path)
		}
	case map[string]any:
		if len(path) > 1 {
			dropField(value[path[0]], path[1:])
		} else if value[path[0]] != nil {
			// A null stays, so that a patch still shows what it cleared.
			delete(value, path[0])
		}
	}
}
