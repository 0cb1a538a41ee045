package kube

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// PageQuery asks for objects by name from the beginning of a consistent list.
type PageQuery struct {
	Namespace string
	Names     []string
	// Length is how many objects the page may have, and Without those that it leaves out.
	Length  int
	Without []string
}

// Page is the answer to a [PageQuery]. That an object is not in it proves nothing.
type Page struct {
	Found map[string]*Object
	// Others counts the objects that stand before the last that was found.
	Others int
}

// FirstPage makes one request.
func (c *Client) FirstPage(ctx context.Context, kind Kind, query PageQuery) (Page, error) {
	request := kind.Request(c.REST.Get(), query.Namespace).Param("limit", strconv.Itoa(query.Length)).MaxRetries(0)
	if len(query.Without) > 0 {
		request.Param("fieldSelector", notNamed(query.Without))
	}
	body, err := Do(ctx, request)
	if err != nil {
		return Page{}, fmt.Errorf("list %s: %w", kind, err)
	}
	page := Page{Found: map[string]*Object{}}
	// gjson passes over the others without decoding them.
	for i, item := range gjson.GetBytes(body, "items").Array() {
		if !slices.Contains(query.Names, item.Get("metadata.name").Str) {
			continue
		}
		object, err := listedObject(kind, []byte(item.Raw))
		if err != nil {
			return Page{}, err
		}
		if object.Namespace == query.Namespace {
			page.Found[object.Name] = object
			page.Others = i + 1 - len(page.Found)
		}
	}
	return page, nil
}

func notNamed(names []string) string {
	terms := make([]fields.Selector, len(names))
	for i, name := range names {
		terms[i] = fields.OneTermNotEqualSelector(metav1.ObjectNameField, name)
	}
	return fields.AndSelectors(terms...).String()
}
