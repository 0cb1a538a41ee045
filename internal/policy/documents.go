package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "k8s.io/apimachinery/pkg/util/json"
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
	var docs []document
	decoder := yaml.NewDecoder(bytes.NewReader(asYAML(text)))
	for number := 1; ; number++ {
		var root yaml.Node
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%w (if the line looks right, look near it for a tab, a no-break space or a Markdown fence)", err)
		}
		found, err := decodeDocument(fmt.Sprintf("document %d", number), root.Content[0])
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
}

var jsonString = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// asYAML respells the two things of JSON that the YAML decoder lacks: values
// back to back, and some escapes. Text that is not JSON stays as it is.
func asYAML(text []byte) []byte {
	var respelled []byte
	values := json.NewDecoder(bytes.NewReader(text))
	for {
		var value json.RawMessage
		err := values.Decode(&value)
		if errors.Is(err, io.EOF) {
			return respelled
		}
		if err != nil {
			return text
		}
		value, _ = json.Marshal(value) // It is valid, and comes back on one line.
		respelled = fmt.Appendf(respelled, "--- %s\n", jsonString.ReplaceAllFunc(value, requote))
	}
}

func requote(literal []byte) []byte {
	var text string
	_ = json.Unmarshal(literal, &text) // It is part of a valid value.
	return strconv.AppendQuote(nil, text)
}

// decodeDocument goes through JSON, so that a file gives the types that a cluster's object does.
func decodeDocument(place string, root *yaml.Node) ([]document, error) {
	duplicates := tidy("", root)
	var written, value any
	if err := root.Decode(&written); err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	if written == nil {
		return nil, nil
	}
	body, err := json.Marshal(written)
	if err == nil {
		err = kjson.Unmarshal(body, &value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	return unpack(place, value, duplicates)
}

// unpack returns a policy, or the policies of a list.
func unpack(place string, value any, duplicates []string) ([]document, error) {
	fields, _ := value.(map[string]any)
	kind, _ := fields["kind"].(string)
	version, _ := fields["apiVersion"].(string)
	if kind == Kind.Kind && version == Kind.APIVersion() {
		return []document{{place, fields, duplicates}}, nil
	}
	if kind != "List" && kind != Kind.Kind+"List" {
		return nil, fmt.Errorf("%s has apiVersion %q and kind %q; a policy has apiVersion: %s and kind: %s",
			place, version, kind, Kind.APIVersion(), Kind.Kind)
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
	var docs []document
	for i, item := range items {
		at := index("items", i)
		found, err := unpack(place+", "+at, item, inItem[at])
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

// tidy makes a YAML tree fit JSON: keys and dates stay the text that they are.
// It takes out repeated keys and returns their paths, to be reported with their policy and rule.
func tidy(path string, node *yaml.Node) (duplicates []string) {
	switch node.Kind {
	case yaml.SequenceNode:
		for i, item := range node.Content {
			duplicates = append(duplicates, tidy(index(path, i), item)...)
		}
	case yaml.MappingNode:
		var kept []*yaml.Node
		seen := map[string]bool{}
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := pair[0], pair[1]
			if seen[key.Value] {
				duplicates = append(duplicates, child(path, key.Value))
				continue
			}
			seen[key.Value] = true
			if key.Kind == yaml.ScalarNode && key.Tag != "!!merge" {
				key.Tag = "!!str"
			}
			duplicates = append(duplicates, tidy(child(path, key.Value), value)...)
			kept = append(kept, key, value)
		}
		node.Content = kept
	default:
		if node.Tag == "!!timestamp" {
			node.Tag = "!!str"
		}
	}
	return duplicates
}
