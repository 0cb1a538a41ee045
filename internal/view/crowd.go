package view

import (
	"strings"

	"github.com/lastrites/lastrites/events"
)

// maxAlike is how many objects of which the same is said are all named.
const maxAlike = 10

// Crowd is an item that speaks for more like it.
type Crowd[T any] struct {
	Last   T
	Others []T
}

// Likeness is the same for objects that differ only in their names, and of which the same is said.
func Likeness(object events.ObjectReference, said []string) string {
	return strings.Join(append([]string{object.Kind, object.Namespace}, said...), "\x00")
}

// Crowds makes one of many alike items, at the place of the last, which keeps leaves first.
func Crowds[T any](items []T, likeness func(T) string) (crowds []Crowd[T]) {
	keys := Each(items, likeness)
	alike := map[string][]int{}
	for i, key := range keys {
		alike[key] = append(alike[key], i)
	}
	for i, item := range items {
		switch all := alike[keys[i]]; {
		case len(all) <= maxAlike:
			crowds = append(crowds, Crowd[T]{Last: item})
		case i == all[len(all)-1]:
			crowds = append(crowds, Crowd[T]{item, Each(all[:len(all)-1], func(other int) T { return items[other] })})
		}
	}
	return crowds
}
