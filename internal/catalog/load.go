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

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

// Each project's samples are in a folder of their own, which is not embedded.
//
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
	builtin := Builtin()
	return &Catalog{
		Entries: builtin.Entries, own: added.Entries, Secrets: slices.Concat(builtin.Secrets, added.Secrets), Samples: added.Samples,
	}, nil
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
	c.Samples = append(c.Samples, more.Samples...)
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
	if len(all.Entries)+len(all.Secrets)+len(all.Samples) == 0 {
		return nil, errors.New("no entries: list them under the key \"entries\"")
	}
	for i := range all.Entries {
		entry := &all.Entries[i]
		entry.Protected = entry.Protected || entry.Risk == LosesData
	}
	return &all, cmp.Or(
		validateEach("entries", all.Entries, Entry.validate),
		validateEach("secrets", all.Secrets, SecretFields.validate),
		validateEach("samples", all.Samples, Sample.validate),
	)
}

// Encode writes entries as a file that [Load] reads.
func Encode(entries []Entry) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(Catalog{Entries: entries})
	return text.Bytes(), err
}
