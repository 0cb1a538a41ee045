package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lastrites/lastrites/internal/view"
)

// column is one of -o custom-columns.
type column struct {
	header string
	field
}

func parseColumns(spec string) (columns []column, err error) {
	for part := range strings.SplitSeq(spec, ",") {
		header, path, complete := strings.Cut(part, ":")
		if !complete {
			return nil, fmt.Errorf("%q is not a column: write HEADER:PATH, as in custom-columns=NAME:.object.name,UID:.object.uid", part)
		}
		field, err := parseField(path)
		if err != nil {
			return nil, err
		}
		columns = append(columns, column{header, field})
	}
	return columns, nil
}

func cellsOf(item any, columns []column) (cells []string, err error) {
	data, err := plainData(item)
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		values, err := column.in(data)
		if err != nil {
			return nil, fmt.Errorf("fill the column %s: %w", column.header, err)
		}
		cells = append(cells, cmp.Or(strings.Join(view.Each(values, cellText), ","), "<none>"))
	}
	return cells, nil
}

func cellText(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	// What came from JSON goes back into it.
	text, _ := json.Marshal(value)
	return string(text)
}

// sortKey orders items that lack the field first, and times and numbers by their values.
type sortKey struct {
	found  int
	time   time.Time
	number float64
	text   string
}

func sortKeyOf(item any, by field) (sortKey, error) {
	data, err := plainData(item)
	if err != nil {
		return sortKey{}, err
	}
	values, err := by.in(data)
	if len(values) == 0 {
		return sortKey{}, err
	}
	key := sortKey{found: 1, text: cellText(values[0])}
	switch value := values[0].(type) {
	case int64:
		key.number = float64(value)
	case float64:
		key.number = value
	case string:
		key.time, _ = time.Parse(time.RFC3339, value) // Other text has the zero time.
	}
	return key, err
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(k.found-other.found, k.time.Compare(other.time), cmp.Compare(k.number, other.number), cmp.Compare(k.text, other.text))
}

// sortBy keeps the order of items that are equal under a path. It fails if none has the field, which is then likely misspelt.
func sortBy[T any](path string, items []T) error {
	if path == "" {
		return nil
	}
	by, err := parseField(path)
	if err != nil {
		return fmt.Errorf("--sort-by: %w", err)
	}
	type keyed struct {
		sortKey
		item T
	}
	all := make([]*keyed, len(items))
	for i, item := range items {
		key, err := sortKeyOf(item, by)
		if err != nil {
			return fmt.Errorf("--sort-by %s: %w", path, err)
		}
		all[i] = &keyed{key, item}
	}
	slices.SortStableFunc(all, func(a, b *keyed) int { return a.compare(b.sortKey) })
	if len(all) > 0 && all[len(all)-1].found == 0 {
		return fmt.Errorf("--sort-by: no item has %s; -o json shows their fields", path)
	}
	for i, sorted := range all {
		items[i] = sorted.item
	}
	return nil
}
