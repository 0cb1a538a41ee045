package remove

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	// A page is worth reading for minPageReaders objects or more.
	minPageReaders = 4
	// A page has room for the other objects that the last one met, and spareRoom more. A
	// long one, for when that is not known, has longPage objects, or longPerReader for each reader.
	spareRoom     = 8
	longPage      = 100
	longPerReader = 3
	// After maxMisses pages in a row that had hardly any of them, objects are read by name for a while.
	maxMisses = 2
	// maxTakenSize keeps a request's URL under the 8 KiB that proxies commonly allow.
	maxTakenSize = 5 << 10
	// termSize is what a name costs in the URL, besides itself.
	termSize = len("metadata.name%21%3D%2C")
	// pageTimeout is short, since the others of its collection wait for a page.
	pageTimeout = 3 * time.Second
	// frontLife is how long a page is taken to say something about the next.
	frontLife = 2 * time.Second
)

type collection struct {
	kind      kube.Kind
	namespace string
}

// front is what the last pages of a collection have shown of its beginning.
type front struct {
	// taken are the names that they found, oldest first. Most are being released, and would only fill the next page.
	taken []string
	// room is how many other objects the next page needs room for, or zero if that is not known.
	room   int
	misses int
}

// pager reads many objects with one request. That pays in a mass deletion: tasks
// come in the order of their names, and each release makes room.
type pager struct {
	client *kube.Client
	fronts *cache.Expiring
}

// read must not run twice at once for a collection.
func (p pager) read(of collection, names []string) (map[string]*kube.Object, error) {
	var last front
	if remembered, known := p.fronts.Get(of); known {
		last = remembered.(front)
	}
	if last.misses >= maxMisses || len(names) < minPageReaders || of.kind.Is(kube.Secrets) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), pageTimeout)
	defer cancel()
	query := last.query(of.namespace, names)
	page, err := p.client.FirstPage(ctx, of.kind, query)
	if err != nil && len(query.Without) > 0 {
		// An API server whose cache does not fill, as under a dead conversion webhook, takes no selector.
		query = front{}.query(of.namespace, names)
		page, err = p.client.FirstPage(ctx, of.kind, query)
	}
	p.fronts.Set(of, last.after(query, page), frontLife)
	return page.Found, err
}

func (f front) query(namespace string, names []string) kube.PageQuery {
	length := max(longPage, longPerReader*len(names))
	if f.room > 0 {
		length = min(length, len(names)+f.room)
	}
	without := slices.DeleteFunc(slices.Clone(f.taken), func(name string) bool { return slices.Contains(names, name) })
	return kube.PageQuery{Namespace: namespace, Names: names, Length: length, Without: without}
}

func (f front) after(query kube.PageQuery, page kube.Page) front {
	found := slices.Sorted(maps.Keys(page.Found))
	next := front{taken: newest(slices.Concat(query.Without, found))}
	switch {
	case !slices.ContainsFunc(query.Names, func(name string) bool { return page.Found[name] == nil }):
		next.room = page.Others + spareRoom
	case len(found) < minPageReaders/2:
		next.misses = f.misses + 1
	}
	return next
}

// newest returns as many of the last names as fit in a request.
func newest(names []string) []string {
	size := 0
	for i, name := range slices.Backward(names) {
		size += termSize + len(name)
		if size > maxTakenSize {
			return names[i+1:]
		}
	}
	return names
}
