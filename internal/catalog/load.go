package catalog

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/lastrites/lastrites/internal/wildcard"
)

const maxFileSize = 1 << 20

//go:embed projects/*.yaml
var projects embed.FS

// Builtin is the catalog that ships with lastrites.
var Builtin = sync.OnceValue(func() *Catalog {
	var all Catalog
	// Reading embedded files cannot fail.
	files, _ := projects.ReadDir("projects")
	for _, file := range files {
		data, _ := projects.ReadFile("projects/" + file.Name())
		project, err := parse(data)
		if err != nil {
			panic(fmt.Sprintf("the built-in catalog: %s: %v", file.Name(), err))
		}
		all.add(project)
	}
	return &all
})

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

func (c *Catalog) add(more *Catalog) {
	c.Entries = append(c.Entries, more.Entries...)
	c.Secrets = append(c.Secrets, more.Secrets...)
}

// parse leaves the expressions to be compiled when they are first wanted.
func parse(data []byte) (*Catalog, error) {
	var all Catalog
	documents := yaml.NewDecoder(bytes.NewReader(data))
	documents.KnownFields(true)
	for {
		var document Catalog
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if misfit, ok := errors.AsType[*yaml.TypeError](err); ok {
			return nil, errors.New(strings.Join(misfit.Errors, "; "))
		}
		if err != nil {
			return nil, fmt.Errorf("%w (if the line looks right, look near it for a tab, a no-break space or a Markdown fence)", err)
		}
		all.add(&document)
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

func (e Entry) validate() error {
	if len(e.Finalizers) == 0 {
		return errors.New("finalizers is required")
	}
	for _, name := range e.Finalizers {
		if strings.Trim(name, "*") == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			return fmt.Errorf("%q is neither a finalizer nor a pattern such as example.com/*", name)
		}
	}
	if !slices.Contains([]Risk{"", None, Leaks, LosesData}, e.Risk) {
		return fmt.Errorf("risk is %q: use %s, %s or %s", e.Risk, None, Leaks, LosesData)
	}
	return cmp.Or(
		wildcard.Check(e.Finalizers...),
		validateEach("controllers", e.Controllers, Controller.validate),
		validateEach("waitsFor", e.WaitsFor, Dependents.validate),
		validateEach("usedBy", e.UsedBy, Use.validate),
		validateEach("needs", e.Needs, Need.validate),
	)
}

func validateEach[T any](field string, items []T, validate func(T) error) error {
	for i, item := range items {
		if err := validate(item); err != nil {
			return fmt.Errorf("%s[%d]: %w", field, i, err)
		}
	}
	return nil
}
