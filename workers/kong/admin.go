package kong

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	// pageSize is the most that Kong allows.
	pageSize     = "1000"
	maxPageBytes = 32 << 20
)

var errNoCollection = errors.New("check that the rule's url is Kong's Admin API, not its proxy")

// collection is the first segment of a path in the Admin API.
type collection string

const (
	apis      collection = "apis"
	routes    collection = "routes"
	services  collection = "services"
	upstreams collection = "upstreams"
)

func (c collection) resourceType() string { return "kong/" + strings.TrimSuffix(string(c), "s") }

func collectionOf(resourceType string) (collection, bool) {
	kind := collection(strings.TrimPrefix(resourceType, "kong/") + "s")
	return kind, slices.Contains([]collection{apis, routes, services, upstreams}, kind)
}

// entry is an API, a route, a service or an upstream.
type entry struct {
	kind collection

	ID   string          `json:"id"`
	Name string          `json:"name"`
	Tags luaList[string] `json:"tags"`
	// UpstreamURL is an API's, and Host a service's.
	UpstreamURL string `json:"upstream_url"`
	Host        string `json:"host"`
}

func (e entry) String() string {
	return workers.Resource{Type: e.kind.resourceType(), ID: e.ID, Name: e.Name}.String()
}

func (e entry) is(resource workers.Resource) bool {
	return resource.Type == e.kind.resourceType() && resource.ID == e.ID
}

// luaList is a JSON array that may be written {} when empty, as Lua cannot
// tell the two apart.
type luaList[T any] []T

func (l *luaList[T]) UnmarshalJSON(data []byte) error {
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) == nil && len(object) == 0 {
		return nil
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// admin is Kong's Admin API.
type admin struct{ *backend.Client }

func (a *admin) requireDatabase(ctx context.Context) error {
	reply, err := a.call(ctx, backend.Call{Method: http.MethodGet})
	if err != nil {
		return err
	}
	var node struct {
		Configuration struct {
			Database string `json:"database"`
		} `json:"configuration"`
	}
	// A URL that ends in a workspace has no such page. There, DELETE tells.
	if json.Unmarshal(reply.Body, &node) == nil && node.Configuration.Database == "off" {
		return a.errNoDatabase()
	}
	return nil
}

func (a *admin) errNoDatabase() error {
	return backend.Refuse("Kong at %s is DB-less, so its Admin API cannot delete anything: "+
		"remove the entries from its declarative configuration, then strip the finalizer", a)
}

// list reads every page, by offset: the "next" link may name another host.
func (a *admin) list(ctx context.Context, kind collection, tag string) ([]entry, error) {
	query := url.Values{"size": {pageSize}}
	if tag != "" {
		query.Set("tags", tag)
	}
	var entries []entry
	for seen := map[string]bool{"": true}; ; {
		reply, err := a.call(ctx, backend.Call{Method: http.MethodGet, Path: []string{string(kind)}, Query: query})
		if err != nil {
			return entries, err
		}
		if reply.Status == http.StatusNotFound && !query.Has("offset") {
			return nil, backend.Refuse("%s has no /%s: %w", a, kind, errNoCollection)
		}
		var page struct {
			Data   *luaList[entry] `json:"data"`
			Offset string          `json:"offset"`
			Next   string          `json:"next"`
		}
		if reply.Status != http.StatusOK || json.Unmarshal(reply.Body, &page) != nil || page.Data == nil {
			return entries, fmt.Errorf("list %s at %s: the reply is not a page from Kong's Admin API: %s", kind, a, a.Describe(reply))
		}
		for _, e := range *page.Data {
			e.kind = kind
			entries = append(entries, e)
		}
		if page.Offset == "" && page.Next == "" {
			return entries, nil
		}
		if seen[page.Offset] {
			return entries, fmt.Errorf("list %s at %s: there are more pages, but no new offset leads to them", kind, a)
		}
		seen[page.Offset] = true
		query.Set("offset", page.Offset)
	}
}

func (a *admin) exists(ctx context.Context, kind collection, id string) (bool, error) {
	reply, err := a.call(ctx, backend.Call{Method: http.MethodGet, Path: []string{string(kind), id}})
	return err == nil && reply.Status != http.StatusNotFound, err
}

func (a *admin) delete(ctx context.Context, e entry) error {
	reply, err := a.call(ctx, backend.Call{Method: http.MethodDelete, Path: []string{string(e.kind), e.ID}})
	switch {
	case reply.Status == http.StatusMethodNotAllowed && strings.Contains(string(reply.Body), "not using a database"):
		return a.errNoDatabase()
	case reply.Status == http.StatusBadRequest && e.kind == services:
		// Their own object may be about to delete them, so this is retried.
		return fmt.Errorf("%s still has routes that are not this object's; delete or repoint them: %s", e, a.Describe(reply))
	}
	return err
}

// call gives an error, with its reason, for every status but 2xx and 404.
func (a *admin) call(ctx context.Context, call backend.Call) (backend.Reply, error) {
	call.MaxReply = maxPageBytes
	reply, err := a.Do(ctx, call)
	if err != nil || reply.Status/100 == 2 || reply.Status == http.StatusNotFound {
		return reply, err
	}
	err = fmt.Errorf("%s /%s: Kong at %s answered %s", call.Method, strings.Join(call.Path, "/"), a, a.Describe(reply))
	switch status := reply.Status; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return reply, workers.Terminal(workers.CredentialsRejected, fmt.Errorf("%w; check the rule's tokenSecret or tokenFile", err))
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return reply, err
	}
	return reply, workers.Terminal(workers.Refused, err)
}
