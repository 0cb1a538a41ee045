package kube

import (
	"context"
	"encoding/json"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
)

// Access is a request that a user may or may not be allowed.
type Access struct {
	Verb, Group, Resource, Subresource, Namespace, Name string
}

// Allowed asks the API server whether this client has an access.
func (c *Client) Allowed(ctx context.Context, access Access) (bool, error) {
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: access.Verb, Group: access.Group, Resource: access.Resource, Subresource: access.Subresource,
		Namespace: access.Namespace, Name: access.Name,
	}
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	body, err = Do(ctx, c.REST.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
		SetHeader("Content-Type", "application/json").Body(body))
	if err != nil {
		return false, fmt.Errorf("ask whether we may %s %s: %w", access.Verb, access.Resource, err)
	}
	err = json.Unmarshal(body, &review)
	return review.Status.Allowed, err
}
