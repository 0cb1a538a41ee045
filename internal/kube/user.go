package kube

import (
	"context"
	"encoding/json"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
)

// User is the name that the API server knows this client by.
func (c *Client) User(ctx context.Context) (string, error) {
	body, err := Do(ctx, c.REST.Post().AbsPath("/apis/authentication.k8s.io/v1/selfsubjectreviews").
		SetHeader("Content-Type", "application/json").Body([]byte("{}")))
	if err != nil {
		return "", fmt.Errorf("ask the cluster who we are: %w", err)
	}
	var review authenticationv1.SelfSubjectReview
	err = json.Unmarshal(body, &review)
	return review.Status.UserInfo.Username, err
}
