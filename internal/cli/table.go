package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

const (
	// maxShown bounds the table above a question.
	maxShown = 20
	// maxCell bounds a wide cell, which would otherwise pad every row to its length.
	maxCell = 400
)

// table is how people read a listing.
type table[T any] struct {
	// noun is what the items are called, in the plural.
	noun   string
	header string
	row    func(T) []string
	// wideHeader and wideRow, if set, are the columns that -o wide adds.
	wideHeader string
	wideRow    func(T) []string
	// name is what -o name prints: what other commands take for the item.
	name func(T) string
	// identity tells items apart in a watch, where their names do not.
	identity func(T) string
	// sheet, if set, gives the rows of -o csv, the header first.
	sheet func([]T) [][]string
}

// rows writes items in the columns that -o asks for. Their widths last from one Flush to the next.
type rows[T any] struct {
	aligner
	// header is empty once it has been written.
	header string
	cells  func(T) ([]string, error)
}

type aligner interface {
	io.Writer
	Flush() error
}

func (t table[T]) rows(a *app, out io.Writer) (*rows[T], error) {
	r := &rows[T]{printers.GetNewTabWriter(out), t.header, func(item T) ([]string, error) { return t.row(item), nil }}
	switch {
	case a.format == "wide" && t.wideRow != nil:
		r.header += "\t" + t.wideHeader
		r.cells = func(item T) ([]string, error) {
			return append(t.row(item), view.Each(t.wideRow(item), clipCell)...), nil
		}
	case a.format == "name":
		r.header = ""
		r.cells = func(item T) ([]string, error) { return []string{t.name(item)}, nil }
	case a.format == columnsFormat:
		columns, err := parseColumns(a.template)
		if err != nil {
			return nil, err
		}
		r.header = tableRow(view.Each(columns, func(c column) string { return c.header })...)
		r.cells = func(item T) ([]string, error) { return cellsOf(item, columns) }
	}
	if a.list.noHeaders {
		r.header = ""
	}
	return r, nil
}

func clipCell(cell string) string { return safetext.Clip(cell, maxCell) }

func (r *rows[T]) write(items ...T) error {
	for _, item := range items {
		cells, err := r.cells(item)
		if err != nil {
			return err
		}
		if r.header != "" {
			fmt.Fprintln(r, r.header)
			r.header = ""
		}
		fmt.Fprintln(r, tableRow(cells...))
	}
	return nil
}

func (r *rows[T]) print(items []T) error {
	if err := r.write(items...); err != nil {
		return err
	}
	return r.Flush()
}

// print writes the items as a table, or says that there are none.
func (t table[T]) print(a *app, out io.Writer, items []T) error {
	if len(items) == 0 {
		a.notef("No %s found.", t.noun)
		return nil
	}
	r, err := t.rows(a, out)
	if err != nil {
		return err
	}
	return r.print(items)
}

// showFirst shows the first of the items that a question is about.
func showFirst[From, To any](a *app, t table[To], items []From, shape func(From) To) error {
	shown := view.Each(items[:min(len(items), maxShown)], shape)
	if err := t.print(a, a.ErrOut, shown); err != nil {
		return err
	}
	if len(items) > maxShown {
		a.notef("and %d more", len(items)-maxShown)
	}
	return nil
}

// tableRow keeps every cell plain text.
func tableRow(cells ...string) string {
	return strings.Join(view.Each(cells, func(cell string) string { return safetext.Line(cmp.Or(cell, "-")) }), "\t")
}

func objectCell(object events.ObjectReference) string {
	if object.Name == "" {
		return ""
	}
	return fmt.Sprintf("%s/%s", strings.ToLower(object.Kind), object.Name)
}

// objectName is as kubectl get -o name has it.
func objectName(object events.ObjectReference) string {
	kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
	return strings.ToLower(kind.String()) + "/" + object.Name
}
