package remove

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
)

// withoutFinalizer sends the one write that removes a finalizer. Of the result's metadata, only the finalizers are filled in.
func (e Editor) withoutFinalizer(ctx context.Context, object *kube.Object, finalizer string) (*kube.Object, error) {
	if object.UID == "" || object.ResourceVersion == "" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s has no UID or no resourceVersion to make the patch conditional on", object))
	}
	send := e.patchMetadata
	if slices.Contains(object.SpecFinalizers(), finalizer) {
		send = e.finalizeNamespace
	}
	body, err := send(ctx, object, finalizer)
	if err != nil {
		return nil, err
	}
	updated, err := kube.WithFinalizersOnly(object.Kind, body)
	if err == nil && slices.Contains(updated.AllFinalizers(), finalizer) {
		return nil, apierrors.NewBadRequest("the update was accepted and the finalizer is still there; a mutating webhook may put it back")
	}
	return updated, err
}

func (e Editor) patchMetadata(ctx context.Context, object *kube.Object, finalizer string) ([]byte, error) {
	var patch struct {
		Metadata struct {
			kube.Precondition
			Finalizers []string `json:"finalizers"`
		} `json:"metadata"`
	}
	patch.Metadata.Precondition = object.Unchanged()
	patch.Metadata.Finalizers = without(object.Finalizers, finalizer)
	return e.Client.MergePatch(ctx, object, patch)
}

// finalizeNamespace uses the only route to spec.finalizers; a patch reports
// success and keeps them. The body's UID and resourceVersion are preconditions.
func (e Editor) finalizeNamespace(ctx context.Context, object *kube.Object, finalizer string) ([]byte, error) {
	var namespace corev1.Namespace
	if err := object.Decode(&namespace); err != nil {
		return nil, err
	}
	namespace.Finalizers = without(namespace.Finalizers, finalizer)
	namespace.Spec.Finalizers = without(namespace.Spec.Finalizers, corev1.FinalizerName(finalizer))
	body, err := json.Marshal(namespace)
	if err != nil {
		return nil, err
	}
	return kube.Do(ctx, kube.Namespaces.Request(e.Client.REST.Put(), "").Name(object.Name).SubResource("finalize").
		SetHeader("Content-Type", "application/json").Body(body))
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

// sameContent reports whether a cleanup of one version covers the other.
func sameContent(a, b *kube.Object) bool {
	content := func(object *kube.Object) map[string]json.RawMessage {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(object.Body, &fields)
		delete(fields, "metadata")
		delete(fields, "status")
		return fields
	}
	// A Namespace's spec is only its finalizers.
	return a.Kind.Is(kube.Namespaces) || reflect.DeepEqual(content(a), content(b))
}
