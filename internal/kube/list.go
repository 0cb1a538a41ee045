package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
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
	// PageSize replaces the default, to hold less at once where bodies are large.
	PageSize int
	// PageTimeout shortens the wait for each page, so that a list that hangs
	// fails soon and a long one still ends.
	PageTimeout time.Duration

	// unretried takes a 429 for an answer.
	unretried bool
}

// eachPage calls read with each page's token, until it gives none for a next
// page. client-go's pager would read ahead, or fall back to one unbounded list.
func (q Query) eachPage(ctx context.Context, kind Kind, read func(ctx context.Context, token string) (next string, err error)) error {
	token := ""
	for {
		pageCtx, cancel := context.WithTimeout(ctx, cmp.Or(q.PageTimeout, requestTimeout))
		next, err := read(pageCtx, token)
		cancel()
		if err != nil {
			return fmt.Errorf("list %s: %w", kind, err)
		}
		if next == "" {
			return nil
		}
		token = next
	}
}

// ListMetadata returns every match without its body, or an error: never part.
func (c *Client) ListMetadata(ctx context.Context, kind Kind, query Query) ([]*Object, error) {
	if !kind.Namespaced {
		query.Namespace = ""
	}
	var objects []*Object
	err := query.eachPage(ctx, kind, func(ctx context.Context, token string) (string, error) {
		page, err := c.metadata.Resource(kind.GVR()).Namespace(query.Namespace).List(ctx, metav1.ListOptions{
			LabelSelector: query.Labels, FieldSelector: query.Fields, Limit: int64(cmp.Or(query.PageSize, metadataPageSize)), Continue: token,
		})
		if err != nil {
			return "", err
		}
		for _, item := range page.Items {
			objects = append(objects, &Object{Kind: kind, ObjectMeta: item.ObjectMeta})
		}
		return page.Continue, nil
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// List returns every match with its body, or an error: never part.
func (c *Client) List(ctx context.Context, kind Kind, query Query) ([]*Object, error) {
	var objects []*Object
	err := c.Each(ctx, kind, query, func(object *Object) { objects = append(objects, object) })
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// Each visits every match with its body, and holds one page at a time. After an
// error it may have visited some.
func (c *Client) Each(ctx context.Context, kind Kind, query Query, visit func(*Object)) error {
	return query.eachPage(ctx, kind, func(ctx context.Context, token string) (string, error) {
		request := kind.Request(c.REST.Get(), query.Namespace).
			Param("labelSelector", query.Labels).Param("fieldSelector", query.Fields).
			Param("limit", strconv.Itoa(cmp.Or(query.PageSize, pageSize))).Param("continue", token)
		if query.unretried {
			request.MaxRetries(0)
		}
		body, err := Do(ctx, request)
		if err != nil {
			return "", err
		}
		var page struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return "", err
		}
		for _, item := range page.Items {
			object, err := listedObject(kind, item)
			if err != nil {
				return "", err
			}
			visit(object)
		}
		return page.Metadata.Continue, nil
	})
}

// listedObject restores the type that lists of built-in kinds leave out.
func listedObject(kind Kind, item []byte) (*Object, error) {
	if gjson.GetBytes(item, "kind").Exists() {
		return NewObject(kind, item)
	}
	fields := bytes.TrimPrefix(item, []byte("{"))
	return NewObject(kind, fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,%s`, kind.APIVersion(), kind.Kind, fields))
}

// ConversionFailed reports whether a request failed for a CRD's conversion webhook.
func ConversionFailed(err error) bool {
	return err != nil && strings.Contains(err.Error(), "conversion webhook for ")
}

// InAnyVersion reads a kind at its preferred version or, under a dead conversion
// webhook, at whichever its objects are stored in.
func InAnyVersion[T any](served Served, read func(Kind) (T, error)) (T, error) {
	value, err := read(served.Kind)
	if !ConversionFailed(err) {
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
