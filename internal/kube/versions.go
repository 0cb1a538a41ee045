package kube

import (
	"context"
	"strings"
)

// InAnyVersion reads a kind at its preferred version or, under a dead conversion
// webhook, at whichever its objects are stored in.
func InAnyVersion[T any](served Served, read func(Kind) (T, error)) (T, error) {
	value, err := read(served.Kind)
	if err == nil || !strings.Contains(err.Error(), "conversion webhook for ") {
		return value, err
	}
	for _, version := range served.Versions[1:] {
		if other, otherErr := read(served.At(version)); otherErr == nil {
			return other, nil
		}
	}
	return value, err
}

// ListStored is ListMetadata in any version.
func (c *Client) ListStored(ctx context.Context, served Served, namespace string) ([]*Object, error) {
	return InAnyVersion(served, func(kind Kind) ([]*Object, error) { return c.ListMetadata(ctx, kind, Query{Namespace: namespace}) })
}
