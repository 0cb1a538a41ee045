package kube

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// FirstPage returns, by name, those of the named objects that are among the first
// of a consistent list. That one is not among them proves nothing.
func (c *Client) FirstPage(ctx context.Context, kind Kind, namespace string, length int, names []string) (map[string]*Object, error) {
	body, err := Do(ctx, kind.Request(c.REST.Get(), namespace).Param("limit", strconv.Itoa(length)).MaxRetries(0))
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind, err)
	}
	found := map[string]*Object{}
	// Most of a page is passed over, which gjson does without decoding it.
	for _, item := range gjson.GetBytes(body, "items").Array() {
		if !slices.Contains(names, item.Get("metadata.name").Str) {
			continue
		}
		object, err := listedObject(kind, []byte(item.Raw))
		if err != nil {
			return nil, err
		}
		if object.Namespace == namespace {
			found[object.Name] = object
		}
	}
	return found, nil
}
