package kube

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
)

// Write is a request that a deletion needs: a delete, or an update.
type Write struct {
	// Object needs its body for a subresource.
	Object      *Object
	Operation   admissionv1.OperationType
	Subresource string
	// Unfinalizes means that the update removes the finalizers. Any other changes nothing.
	Unfinalizes bool
}

func (w Write) String() string {
	if w.Operation == admissionv1.Delete {
		return "deletion"
	}
	return "update"
}

// ErrFinalizersPutBack means that an update which removes the finalizers is accepted, and leaves some.
var ErrFinalizersPutBack = errors.New("the update is accepted, but admission puts a finalizer back")

// DryRun has the API server judge a write, and store nothing.
func (c *Client) DryRun(ctx context.Context, write Write) error {
	object, dryRun := write.Object, []string{metav1.DryRunAll}
	if write.Subresource != "" {
		_, err := Do(ctx, object.Kind.Request(c.REST.Put(), object.Namespace).Name(object.Name).
			SubResource(write.Subresource).Param("dryRun", metav1.DryRunAll).Body([]byte(object.Body)))
		return err
	}
	resource := c.metadata.Resource(object.Kind.GVR()).Namespace(object.Namespace)
	if write.Operation == admissionv1.Delete {
		options := metav1.DeleteOptions{DryRun: dryRun, Preconditions: metav1.NewUIDPreconditions(string(object.UID))}
		return resource.Delete(ctx, object.Name, options)
	}
	patch := fmt.Sprintf(`{"metadata":{"uid":%q}}`, object.UID)
	if write.Unfinalizes {
		patch = fmt.Sprintf(`{"metadata":{"uid":%q,"finalizers":null}}`, object.UID)
	}
	patched, err := resource.Patch(ctx, object.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
	if err == nil && write.Unfinalizes && len(patched.Finalizers) > 0 {
		return ErrFinalizersPutBack
	}
	return err
}

// ProbeCache sends an unpaged list, as the namespace controller does, which
// needs the API server's cache of the kind. A 429 is not retried.
func (c *Client) ProbeCache(ctx context.Context, kind Kind, namespace string) error {
	// The selector keeps the answer empty.
	_, err := Do(ctx, kind.Request(c.REST.Get(), namespace).Param("labelSelector", "lastrites.dev/none").MaxRetries(0))
	return err
}

// Version is the API server's.
func (c *Client) Version(ctx context.Context) (*version.Version, error) {
	server, err := c.discovery.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return version.ParseGeneric(server.GitVersion)
}
