package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
)

// conform reports each part of a decoded value that does not fit a Go type,
// and returns the value without those parts. A strict decoder would stop at
// the first, read null as "omitted", and leave no scope for an invalid rule.
func (c *compiler) conform(path string, value any, t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[json.RawMessage]() {
		return value
	}
	if value == nil {
		c.fail(path, "has no value: give it one, or leave it out")
		return nil
	}

	// Some JSON writers spell 20 as 20.0.
	if number, ok := value.(float64); ok && number == float64(int32(number)) {
		value = int64(number)
	}

	kind := t.Kind()
	switch value := value.(type) {
	case map[string]any:
		if kind == reflect.Struct || kind == reflect.Map {
			return c.conformFields(path, value, t)
		}
	case []any:
		if kind == reflect.Slice {
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = c.conform(index(path, i), item, t.Elem())
			}
			return items
		}
	case string, bool:
		if kind == reflect.TypeOf(value).Kind() {
			return value
		}
	case int64:
		if kind == reflect.Int && math.MinInt32 <= value && value <= math.MaxInt32 {
			return value
		}
	}
	c.fail(path, "must be %s", describe(t))
	return nil
}

func (c *compiler) conformFields(path string, fields map[string]any, t reflect.Type) map[string]any {
	kept := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		at := child(path, key)
		if t.Kind() == reflect.Map {
			kept[key] = c.conform(at, fields[key], t.Elem())
			continue
		}
		names := fieldNames(t)
		if i := slices.Index(names, key); i >= 0 {
			kept[key] = c.conform(at, fields[key], t.Field(i).Type)
			continue
		}
		c.fail(at, "unknown field; the fields here are %s", strings.Join(names, ", "))
		// A misspelled or misplaced field may hold a whole rule, or its finalizers.
		if strings.Contains(strings.ToLower(fmt.Sprint(key, fields[key])), "finalizer") {
			c.scopeUnknown = true
		}
	}
	return kept
}

func fieldNames(t reflect.Type) []string {
	var names []string
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}

const durationForm = "a duration with a unit, such as 0s, 90s, 10m, 7d or 1d12h"

var forms = map[reflect.Kind]string{
	reflect.Slice:  "a list, such as [a, b]",
	reflect.String: "text; quote it if it looks like anything else",
	reflect.Bool:   "true or false, without quotes",
	reflect.Int:    fmt.Sprintf("a whole number up to %d, without quotes", math.MaxInt32),
}

func describe(t reflect.Type) string {
	if t == reflect.TypeFor[durationText]() {
		return durationForm
	}
	return cmp.Or(forms[t.Kind()], "a mapping, such as {key: value}")
}

func child(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }
