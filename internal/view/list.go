// Package view holds the JSON shapes that people and their scripts read, whose field names are part of the manual,
// and the wording that the command line and the console share.
package view

// List is the shape of every listing.
type List[T any] struct {
	Items []T `json:"items"`
}

// ListOf lists items as they are.
func ListOf[T any](items []T) List[T] { return List[T]{Items: NonNil(items)} }

// Each gives every item its shape. The result is never nil.
func Each[From, To any](items []From, shape func(From) To) []To {
	shaped := make([]To, len(items))
	for i, item := range items {
		shaped[i] = shape(item)
	}
	return shaped
}

// NonNil makes an empty slice print as [], and not as null.
func NonNil[T any](items []T) []T { return append([]T{}, items...) }
