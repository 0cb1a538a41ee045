package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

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
func (c *Client) MergePatch(ctx context.Context, object *Object, patch any) ([]byte, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return Do(ctx, object.Kind.Request(c.REST.Patch(types.MergePatchType), object.Namespace).Name(object.Name).Body(body))
}

// Refused reports whether a write certainly did not happen.
func Refused(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.Status().Code < http.StatusInternalServerError
}

// Answered reports whether the API server has finished with a write. A dead
// webhook is a 500; a time-out or a gateway's error leaves the write in flight.
func Answered(err error) bool { return Refused(err) || apierrors.IsInternalError(err) }

// DeleteUnchanged deletes an object in the background, if it is still as it was read.
func (c *Client) DeleteUnchanged(ctx context.Context, object *Object) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.metadata.Resource(object.Kind.GVR()).Namespace(object.Namespace).Delete(ctx, object.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
}
