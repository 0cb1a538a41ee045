package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "sigs.k8s.io/json"
)

// document is one object of a file, as JSON's types.
type document struct {
	// place finds a document that has no name.
	place  string
	fields map[string]any
	// duplicates are the paths of keys that were given twice.
	duplicates []string
}

// documents reads a stream of JSON or YAML, and unpacks its lists.
func documents(data []byte) ([]document, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the file is empty: if it is meant to hold no policy, put a comment in it")
	}
	values, err := splitJSON(text)
	if err != nil {
		if values, err = splitYAML(text); err != nil {
			return nil, fmt.Errorf("%w%s", err, likelyCause(text))
		}
	}

	var docs []document
	for i, value := range values {
		var decoded any
		duplicates, err := kjson.UnmarshalStrict(value.body, &decoded)
		if err != nil {
			return nil, err
		}
		for _, duplicate := range duplicates {
			if field, ok := errors.AsType[kjson.FieldError](duplicate); ok {
				value.duplicates = append(value.duplicates, field.FieldPath())
			}
		}
		if decoded == nil {
			continue
		}
		if docs, err = unpack(docs, fmt.Sprintf("document %d", i+1), decoded, value.duplicates); err != nil {
			return nil, err
		}
	}
	return docs, nil
}

// likelyCause points at what is hard to see in a file that does not parse.
func likelyCause(text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		switch unindented := strings.TrimLeft(line, " "); {
		case strings.HasPrefix(unindented, "```"):
			return fmt.Sprintf(" (line %d is a Markdown fence)", i+1)
		case strings.HasPrefix(unindented, "\t"):
			return fmt.Sprintf(" (line %d is indented with a tab)", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf(" (line %d has a no-break space)", i+1)
		}
	}
	return ""
}

// unpack appends a policy, or the policies of a list.
func unpack(docs []document, place string, value any, duplicates []string) ([]document, error) {
	fields, _ := value.(map[string]any)
	kind, _ := fields["kind"].(string)
	if kind != "List" && kind != Kind.Kind+"List" {
		if version, _ := fields["apiVersion"].(string); version != Kind.APIVersion() || kind != Kind.Kind {
			return nil, fmt.Errorf("%s has apiVersion %q and kind %q; a policy has apiVersion: %s and kind: %s", place, version, kind, Kind.APIVersion(), Kind.Kind)
		}
		return append(docs, document{place, fields, duplicates}), nil
	}

	items, ok := fields["items"].([]any)
	if !ok {
		return nil, fmt.Errorf("%s: items: a List needs a list of policies", place)
	}
	for key := range fields {
		if key != "apiVersion" && key != "kind" && key != "metadata" && key != "items" {
			return nil, fmt.Errorf("%s: unknown field %q in a List", place, key)
		}
	}
	inItem := map[string][]string{}
	for _, path := range duplicates {
		item, inner, _ := strings.Cut(path, ".")
		if !strings.HasPrefix(item, "items[") {
			return nil, fmt.Errorf("%s: %q is given twice: keep one", place, path)
		}
		inItem[item] = append(inItem[item], inner)
	}
	for i, item := range items {
		var err error
		at := index("items", i)
		if docs, err = unpack(docs, place+", "+at, item, inItem[at]); err != nil {
			return nil, err
		}
	}
	return docs, nil
}

// jsonValue is a document before it is decoded.
type jsonValue struct {
	body       json.RawMessage
	duplicates []string
}

// splitJSON takes what YAML does not: values back to back, and JSON's own escapes.
func splitJSON(text []byte) ([]jsonValue, error) {
	var values []jsonValue
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value jsonValue
		if err := decoder.Decode(&value.body); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

func splitYAML(text []byte) ([]jsonValue, error) {
	var values []jsonValue
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		var value jsonValue
		value.tidy("", root.Content[0])
		var decoded any
		err := root.Decode(&decoded)
		if err == nil {
			value.body, err = json.Marshal(decoded)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", len(values)+1, err)
		}
		values = append(values, value)
	}
}

// tidy makes a YAML tree fit JSON: keys and dates stay the text that they are.
// It takes out repeated keys, to be reported with their policy and rule.
func (v *jsonValue) tidy(path string, node *yaml.Node) {
	switch node.Kind {
	case yaml.SequenceNode:
		for i, item := range node.Content {
			v.tidy(index(path, i), item)
		}
	case yaml.MappingNode:
		var kept []*yaml.Node
		seen := map[string]bool{}
		for i := 0; i < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			if seen[key.Value] {
				v.duplicates = append(v.duplicates, child(path, key.Value))
				continue
			}
			seen[key.Value] = true
			if key.Kind == yaml.ScalarNode && key.Tag != "!!merge" {
				key.Tag = "!!str"
			}
			v.tidy(child(path, key.Value), value)
			kept = append(kept, key, value)
		}
		node.Content = kept
	default:
		if node.Tag == "!!timestamp" {
			node.Tag = "!!str"
		}
	}
}
