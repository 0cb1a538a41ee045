package kube

import (
	"context"
	"encoding/json"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Access is a request that a user may or may not be allowed.
type Access = authorizationv1.ResourceAttributes

// Allowed asks the API server whether this client has an access.
func (c *Client) Allowed(ctx context.Context, access Access) (bool, error) {
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &access
	if err := c.review(ctx, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review); err != nil {
		return false, fmt.Errorf("ask whether we may %s %s: %w", access.Verb, access.Resource, err)
	}
	return review.Status.Allowed, nil
}

// Account is a service account.
type Account = types.NamespacedName

// AllowedTo asks the API server whether a service account has an access.
func (c *Client) AllowedTo(ctx context.Context, account Account, access Access) (bool, error) {
	review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: &access,
		User:               "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace, "system:authenticated"},
	}}
	err := c.review(ctx, "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)
	return review.Status.Allowed, err
}

// User is the name that the API server knows this client by.
func (c *Client) User(ctx context.Context) (string, error) {
	var review authenticationv1.SelfSubjectReview
	if err := c.review(ctx, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &review); err != nil {
		return "", fmt.Errorf("ask the cluster who we are: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

// review posts a question, and fills its status in from the answer.
func (c *Client) review(ctx context.Context, path string, review any) error {
	question, err := json.Marshal(review)
	if err != nil {
		return err
	}
	answer, err := Do(ctx, c.REST.Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(question))
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, review)
}
