package builtin

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// convert gives a setting's text the type that a handler expects. Text stays as
// it is, and all else is written as in a policy.
func convert(text string, want reflect.Type) (json.RawMessage, error) {
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	if want.Kind() == reflect.String {
		return json.Marshal(text)
	}
	if want.ConvertibleTo(reflect.TypeFor[[]string]()) && !strings.HasPrefix(text, "[") {
		return splitList(text)
	}
	value, err := yaml.YAMLToJSONStrict([]byte(text))
	if err == nil {
		err = json.Unmarshal(value, reflect.New(want).Interface())
	}
	// The decoders' errors are dropped because they can quote the value.
	if err != nil || string(value) == "null" {
		return nil, fmt.Errorf("the value must be %s", formOf(want))
	}
	return value, nil
}

func splitList(text string) (json.RawMessage, error) {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		items = append(items, strings.TrimSpace(item))
	}
	if slices.Contains(items, "") {
		return nil, errors.New("the list has an empty item")
	}
	return json.Marshal(items)
}

func formOf(want reflect.Type) string {
	switch want.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list as in a policy: [ITEM, ITEM]"
	case reflect.Struct, reflect.Map:
		return "a map as in a policy: {KEY: VALUE, KEY: VALUE}"
	case reflect.Float32, reflect.Float64:
		return "a number"
	}
	return "a whole number"
}
