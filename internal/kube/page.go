package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// FirstPage returns, by name, those of the named objects that are among the first
// of a consistent list. That one is not among them proves nothing.
func (c *Client) FirstPage(ctx context.Context, kind Kind, namespace string, length int, names []string) (map[string]*Object, error) {
	body, err := Do(ctx, kind.Request(c.REST.Get(), namespace).Param("limit", strconv.Itoa(length)).MaxRetries(0))
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind, err)
	}
	var page struct {
		Items []map[string]json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(body, &page); err != nil {
		return nil, fmt.Errorf("list %s: %w", kind, err)
	}
	found := map[string]*Object{}
	for _, fields := range page.Items {
		var metadata struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		}
		if err := kjson.Unmarshal(fields["metadata"], &metadata); err != nil {
			return nil, fmt.Errorf("list %s: %w", kind, err)
		}
		if metadata.Namespace != namespace || !slices.Contains(names, metadata.Name) {
			continue
		}
		found[metadata.Name], err = listedObject(kind, fields)
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
