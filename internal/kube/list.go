package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Metadata is small, so its pages can be long.
const (
	pageSize         = 500
	metadataPageSize = 2500
)

// Query narrows a list. The zero value asks for every object of the kind.
type Query struct {
	Namespace string
	Labels    string
	Fields    string
	// PageTimeout shortens the wait for each page, so that a list that hangs
	// fails soon and a long one still ends.
	PageTimeout time.Duration

	// unretried takes a 429 for an answer.
	unretried bool
}

func (q Query) pageContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(q.PageTimeout, requestTimeout))
}

// ListMetadata returns every match without its body, or an error: never part.
func (c *Client) ListMetadata(ctx context.Context, kind Kind, query Query) ([]*Object, error) {
	if !kind.Namespaced {
		query.Namespace = ""
	}
	options := metav1.ListOptions{LabelSelector: query.Labels, FieldSelector: query.Fields, Limit: metadataPageSize}
	var objects []*Object
	for {
		pageCtx, cancel := query.pageContext(ctx)
		page, err := c.metadata.Resource(kind.GVR()).Namespace(query.Namespace).List(pageCtx, options)
		cancel()
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", kind, err)
		}
		for _, item := range page.Items {
			objects = append(objects, &Object{Kind: kind, ObjectMeta: item.ObjectMeta})
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return objects, nil
		}
	}
}

// List returns every match with its body, or an error: never part.
func (c *Client) List(ctx context.Context, kind Kind, query Query) ([]*Object, error) {
	var objects []*Object
	for next := ""; ; {
		pageCtx, cancel := query.pageContext(ctx)
		request := kind.Request(c.REST.Get(), query.Namespace).
			Param("labelSelector", query.Labels).Param("fieldSelector", query.Fields).
			Param("limit", strconv.Itoa(pageSize)).Param("continue", next)
		if query.unretried {
			request.MaxRetries(0)
		}
		body, err := Do(pageCtx, request)
		cancel()
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", kind, err)
		}
		var page struct {
			Metadata metav1.ListMeta              `json:"metadata"`
			Items    []map[string]json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, fmt.Errorf("list %s: %w", kind, err)
		}
		for _, fields := range page.Items {
			object, err := listedObject(kind, fields)
			if err != nil {
				return nil, err
			}
			objects = append(objects, object)
		}
		if next = page.Metadata.Continue; next == "" {
			return objects, nil
		}
	}
}

// listedObject restores the type that lists of built-in kinds leave out.
func listedObject(kind Kind, fields map[string]json.RawMessage) (*Object, error) {
	fields["apiVersion"] = json.RawMessage(strconv.Quote(kind.APIVersion()))
	fields["kind"] = json.RawMessage(strconv.Quote(kind.Kind))
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return NewObject(kind, body)
}
