package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Precondition in a merge patch's metadata makes it fail with 409 unless the
// object is exactly the one that was read. A JSON patch's test would answer
// 422, as a schema does.
type Precondition struct {
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion"`
}

// Unchanged is the precondition that the object is still as it was read.
func (o *Object) Unchanged() Precondition { return Precondition{o.UID, o.ResourceVersion} }

// MergePatch sends a value as a JSON merge patch, and returns the result.
func (c *Client) MergePatch(ctx context.Context, object *Object, patch any, subresource ...string) ([]byte, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	// Looking for unknown fields costs the API server a second pass, for warnings that nobody reads.
	request := object.Kind.Request(c.REST.Patch(types.MergePatchType), object.Namespace).
		Param("fieldValidation", metav1.FieldValidationIgnore)
	return Do(ctx, request.Name(object.Name).SubResource(subresource...).Body(body))
}

// Answered reports whether a write is certainly over, with nothing written. A
// webhook that cannot be called stops it before storage. After any other 5xx,
// or no answer, it may have been written, or may yet be.
func Answered(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	return status.Status().Code < http.StatusInternalServerError || stoppedByWebhook.MatchString(status.Status().Message)
}

var stoppedByWebhook = regexp.MustCompile(`failed calling webhook "|admission webhook ".*" denied|conversion webhook for `)

// DeleteUnchanged deletes an object if it is still as it was read. Its
// dependents go in the background, unless its own finalizers say otherwise.
func (c *Client) DeleteUnchanged(ctx context.Context, object *Object) error {
	return c.DeleteUnchangedWith(ctx, object, metav1.DeletePropagationBackground)
}

// DeleteUnchangedWith is [Client.DeleteUnchanged] with another propagation policy.
func (c *Client) DeleteUnchangedWith(ctx context.Context, object *Object, propagation metav1.DeletionPropagation) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion}}
	// A policy in the request would take these finalizers off. With neither, a Job would orphan its Pods.
	if !slices.Contains(object.Finalizers, metav1.FinalizerOrphanDependents) &&
		!slices.Contains(object.Finalizers, metav1.FinalizerDeleteDependents) {
		options.PropagationPolicy = &propagation
	}
	return c.metadata.Resource(object.Kind.GVR()).Namespace(object.Namespace).Delete(ctx, object.Name, options)
}

// sendOnce keeps client-go from repeating a write that was answered with a 5xx
// and Retry-After. The first may have landed, and the refusal of the second would hide that.
type sendOnce struct{ next http.RoundTripper }

func (s sendOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.next.RoundTrip(request)
	if err == nil && request.Method != http.MethodGet && response.StatusCode >= http.StatusInternalServerError {
		response.Header.Del("Retry-After")
	}
	return response, err
}

// WrappedRoundTripper lets client-go find the transport's TLS settings.
func (s sendOnce) WrappedRoundTripper() http.RoundTripper { return s.next }
