package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/lastrites/lastrites/internal/safetext"
)

// The formats that take a template.
const (
	jsonPathFormat = "jsonpath"
	columnsFormat  = "custom-columns"
)

func parseTemplate(template string) (*printers.JSONPathPrinter, error) {
	if template == "" {
		return nil, errors.New("give a template, as in jsonpath='{.items[*].object.name}'")
	}
	printer, err := printers.NewJSONPathPrinter(template)
	if err != nil {
		return nil, fmt.Errorf("read the JSONPath %s: %w", template, err)
	}
	printer.AllowMissingKeys(true)
	return printer, nil
}

func printTemplate(out io.Writer, template string, value any) error {
	data, err := plainData(value)
	if err != nil {
		return err
	}
	return runTemplate(out, template, data)
}

func printTemplateOnItems[T any](out io.Writer, template string, items []T) (err error) {
	// The items are all held twice now, so garbage must not pile up as well.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	data := make([]any, len(items))
	for i, item := range items {
		data[i], err = plainData(item)
		if err != nil {
			return err
		}
	}
	return runTemplate(out, template, map[string]any{"items": data})
}

// runTemplate parses anew each time, since running a range uses a template up.
func runTemplate(out io.Writer, template string, data any) error {
	printer, err := parseTemplate(template)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	// PrintObj would put the whole document in its error.
	if err := printer.Execute(&text, data); err != nil {
		return fmt.Errorf("run the JSONPath %s: %w", template, err)
	}
	_, err = text.WriteTo(out)
	return err
}

// plainData is value as its JSON decodes, with control codes spelt out. Only a template's own then reach the terminal.
func plainData(value any) (data any, err error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	err = kjson.Unmarshal(text, &data)
	return plain(data), err
}

func plain(data any) any {
	switch data := data.(type) {
	case string:
		return safetext.Line(data)
	case []any:
		for i, item := range data {
			data[i] = plain(item)
		}
	case map[string]any:
		for key, item := range data {
			plainField(data, key, item)
		}
	}
	return data
}

func plainField(fields map[string]any, key string, value any) {
	// A remedy is a script of our own, which its line breaks are part of.
	if script, isText := value.(string); isText && key == "remedy" {
		fields[key] = safetext.Lines(script)
		return
	}
	plainKey := safetext.Line(key)
	if plainKey != key {
		delete(fields, key)
	}
	fields[plainKey] = plain(value)
}

// field is one path into an item, which kubectl lets people write as {.a.b}, .a.b or a.b.
type field struct{ *printers.JSONPathPrinter }

func parseField(path string) (field, error) {
	bare := strings.TrimPrefix(strings.TrimSuffix(strings.TrimPrefix(path, "{"), "}"), ".")
	if bare == "" || strings.ContainsAny(bare, "{}") {
		return field{}, fmt.Errorf("%q is not a path such as .object.name", path)
	}
	printer, err := parseTemplate("{." + bare + "}")
	return field{printer}, err
}

// in returns what the path finds in plain data, but for nulls.
func (f field) in(data any) (values []any, err error) {
	results, err := f.FindResults(data)
	for _, result := range results {
		for _, value := range result {
			if found := value.Interface(); found != nil {
				values = append(values, found)
			}
		}
	}
	return values, err
}
