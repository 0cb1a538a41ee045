package kube

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Definition is the metadata of a kind's CRD. It is nil if the kind is built in or aggregated.
func (c *Client) Definition(ctx context.Context, resource schema.GroupResource) (*Object, error) {
	// A CRD's group has a dot.
	if !strings.Contains(resource.Group, ".") {
		return nil, nil
	}
	found, err := c.ListMetadata(ctx, CRDs, Query{Fields: named(resource.String())})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// Aggregated reports whether another server than the API server stores a kind.
func (c *Client) Aggregated(ctx context.Context, kind Kind) (bool, error) {
	object, err := c.Get(ctx, APIServices, "", kind.Version+"."+kind.Group)
	if err != nil {
		return false, fmt.Errorf("see who serves %s: %w", kind, err)
	}
	var api struct {
		Spec struct {
			Service *struct{} `json:"service"`
		} `json:"spec"`
	}
	err = object.Decode(&api)
	return api.Spec.Service != nil, err
}
