package console

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/query"
)

const (
	pageSize = 50
	// maxOptions keeps a menu short enough to use. Past it, the value is typed.
	maxOptions = 200
	// momentLayout is what a browser's date and time field sends.
	momentLayout = "2006-01-02T15:04"
)

// filterForm narrows a list. Its state is the page's URL.
type filterForm struct {
	Fields, Hidden []field
	// Clear is empty unless something is filled in.
	Clear string
}

// field is a menu if it has options.
type field struct {
	Name, Label, Value, Hint, Type string
	Options                        []string
}

var (
	objectField    = field{Name: "object", Label: "Object", Hint: "Any part of its name", Type: "search"}
	namespaceField = field{Name: "namespace", Label: "Namespace", Hint: "All", Type: "search"}
	selectorField  = field{Name: "selector", Label: "Labels", Hint: "team=shop", Type: "search"}
	kindField      = field{Name: "kind", Label: "Kind", Type: "search"}
	reasonField    = field{Name: "reason", Label: "Reason", Type: "search"}
)

// options are the values that a field could take.
type options map[string]bool

func (f field) among(values options) field {
	delete(values, "")
	if len(values) <= maxOptions {
		f.Options = slices.Sorted(maps.Keys(values))
	}
	return f
}

// offer puts a filter form on the page. It keeps the context, and the view of a list that has several.
func (v *visit) offer(fields ...field) {
	form := &filterForm{Hidden: []field{{Name: "context", Value: v.param("context")}, {Name: "view", Value: v.param("view")}}}
	for _, f := range fields {
		f.Value = v.param(f.Name)
		if f.Value != "" {
			form.Clear = link(v.r.URL.EscapedPath(), "context", v.param("context"), "view", v.param("view"))
		}
		if f.Options != nil && f.Value != "" && !slices.Contains(f.Options, f.Value) {
			f.Options = append(f.Options, f.Value)
		}
		form.Fields = append(form.Fields, f)
	}
	v.page.Filters = form
}

func (v *visit) filtered() bool { return v.page.Filters != nil && v.page.Filters.Clear != "" }

func (v *visit) filter() (f query.Filter, err error) {
	f = query.Filter{
		Object: v.param("object"), Namespace: v.param("namespace"), Selector: v.param("selector"), Kind: v.param("kind"),
		Reason: v.param("reason"), Actor: v.param("actor"), Action: v.param("action"),
	}
	f.From, err = parseMoment(v.param("from"))
	if err != nil {
		return f, err
	}
	f.Until, err = parseMoment(v.param("until"))
	return f, err
}

func parseMoment(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	parsed, err := time.Parse(momentLayout, text)
	if err != nil {
		return parsed, fmt.Errorf("%q is not a time in UTC, such as 2030-01-31T17:00", text)
	}
	return parsed, nil
}

// sieve is the URL's filter, for records that carry all that it asks about.
func (v *visit) sieve() (*query.Sieve, error) {
	filter, err := v.filter()
	if err != nil {
		return nil, err
	}
	return filter.Sieve(v.r.Context(), nil)
}

// sieveTasks reaches the cluster only for a selector, since a task does not carry its labels.
func (s *site) sieveTasks(ctx context.Context, filter query.Filter) (*query.Sieve, error) {
	var client *kube.Client
	if filter.Selector != "" {
		connection, err := s.Connect()
		if err != nil {
			return nil, err
		}
		client = connection.Client
	}
	return filter.Sieve(ctx, client)
}

// pager is where a page is in its list.
type pager struct {
	First, Last, Total int
	Previous, Next     string
	// Filtered means that the list may be shorter than the whole, and Partial that the whole could not be read.
	Filtered, Partial bool
}

// paginate returns the items on the URL's page, or on the last one if the list has shrunk.
func paginate[T any](v *visit, items []T) ([]T, pager) {
	pages := max(1, (len(items)+pageSize-1)/pageSize)
	at, _ := strconv.Atoi(v.param("page"))
	at = min(max(at, 1), pages)
	p := pager{First: (at-1)*pageSize + 1, Last: min(at*pageSize, len(items)), Total: len(items), Filtered: v.filtered(), Partial: v.partial}
	if at > 1 {
		p.Previous = v.here("page", strconv.Itoa(at-1))
	}
	if at < pages {
		p.Next = v.here("page", strconv.Itoa(at+1))
	}
	return items[p.First-1 : p.Last], p
}

// keep leaves the items as they are, since other pages share them.
func keep[T any](items []T, keeps func(T) bool) (kept []T) {
	for _, item := range items {
		if keeps(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
