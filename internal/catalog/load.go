package catalog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const maxFileSize = 1 << 20

// Load returns the built-in catalog, extended by the file at path if there is
// one. A file only adds: it lifts no protection and drops no dependent.
func Load(path string) (*Catalog, error) {
	if path == "" {
		return Builtin(), nil
	}
	added, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("catalog %s: %w", path, err)
	}
	entries := slices.Clone(Builtin().Entries)
	for _, entry := range added.Entries {
		for i := range entries {
			if slices.ContainsFunc(entry.Finalizers, entries[i].Covers) {
				entries[i].extend(entry)
			}
		}
		entries = append(entries, entry)
	}
	return &Catalog{Entries: entries, Secrets: slices.Concat(Builtin().Secrets, added.Secrets)}, nil
}

func (e *Entry) extend(more Entry) {
	e.Controllers = slices.Concat(e.Controllers, more.Controllers)
	e.WaitsFor = slices.Concat(e.WaitsFor, more.WaitsFor)
	e.UsedBy = slices.Concat(e.UsedBy, more.UsedBy)
	e.CleanupDestroys = cmp.Or(e.CleanupDestroys, more.CleanupDestroys)
	e.LeftBehind = cmp.Or(e.LeftBehind, more.LeftBehind)
	e.Needs = slices.Concat(e.Needs, more.Needs)
	e.Handler = cmp.Or(e.Handler, more.Handler)
}

func read(path string) (*Catalog, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, errors.New("the file is larger than the limit of 1 MiB")
	}
	added, err := parse(data)
	if err != nil {
		return nil, err
	}
	return added, validateEach("entries", added.Entries, Entry.compile)
}

func parse(data []byte) (*Catalog, error) {
	var all Catalog
	documents := yamlv2.NewDecoder(bytes.NewReader(data))
	documents.SetStrict(true)
	for {
		var document any
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		part, err := decodeDocument(document)
		if err != nil {
			return nil, err
		}
		all.Entries = append(all.Entries, part.Entries...)
		all.Secrets = append(all.Secrets, part.Secrets...)
	}
	if len(all.Entries) == 0 && len(all.Secrets) == 0 {
		return nil, errors.New("no entries: list them under the key \"entries\"")
	}
	for i := range all.Entries {
		entry := &all.Entries[i]
		entry.Protected = entry.Protected || entry.Risk == LosesData
	}
	return &all, cmp.Or(validateEach("entries", all.Entries, Entry.validate), validateEach("secrets", all.Secrets, SecretFields.validate))
}

// decodeDocument goes through JSON for its strictness: field names match by
// case, and an unknown one is reported with its path.
func decodeDocument(document any) (*Catalog, error) {
	text, err := yamlv2.Marshal(document)
	if err != nil {
		return nil, err
	}
	if text, err = yaml.YAMLToJSON(text); err != nil {
		return nil, err
	}
	var c Catalog
	unknown, err := json.UnmarshalStrict(text, &c)
	return &c, errors.Join(append(unknown, err)...)
}

func (e Entry) validate() error {
	if len(e.Finalizers) == 0 {
		return errors.New("finalizers is required")
	}
	for _, name := range e.Finalizers {
		if stem := strings.TrimSuffix(name, "*"); stem == "" || strings.Contains(stem, "*") || strings.ContainsFunc(stem, unicode.IsSpace) {
			return fmt.Errorf("%q is neither a finalizer nor a prefix that ends in *", name)
		}
	}
	if !slices.Contains([]Risk{"", None, Leaks, LosesData}, e.Risk) {
		return fmt.Errorf("risk is %q: use %s, %s or %s", e.Risk, None, Leaks, LosesData)
	}
	return cmp.Or(
		validateEach("controllers", e.Controllers, Controller.validate),
		validateEach("waitsFor", e.WaitsFor, Dependents.validate),
		validateEach("usedBy", e.UsedBy, Use.validate),
		validateEach("needs", e.Needs, Need.validate),
	)
}

func (d Dependents) validate() error {
	if (d.Kind == "") == (d.Reference == "") || d.Reference != "" && d.Group+d.Label != "" {
		return errors.New("give either kind, with its group and label, or reference")
	}
	return nil
}

func validateEach[T any](field string, items []T, validate func(T) error) error {
	for i, item := range items {
		if err := validate(item); err != nil {
			return fmt.Errorf("%s[%d]: %w", field, i, err)
		}
	}
	return nil
}
