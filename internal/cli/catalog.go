package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

func (a *app) catalogCommand() *cobra.Command {
	list := a.listCommand("List the finalizers that are known", func(*cobra.Command, []string) error {
		known, err := a.catalog()
		if err != nil {
			return err
		}
		return catalogTable.list(a, view.KnownFinalizers(known))
	})
	show := &cobra.Command{
		Use: "show FINALIZER", Short: "Print a finalizer's entries, in the form of a catalog file", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.showEntries(args[0]) },
	}
	show.ValidArgsFunction = a.completeFinalizer
	a.addFormatFlag(show)
	check := &cobra.Command{
		Use: "check FILE", Short: "Validate a catalog file, and try its samples", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.checkCatalog(args[0]) },
	}
	cmd := group("catalog", "See what is known of finalizers, and check your own entries")
	cmd.AddCommand(list, show, check)
	return cmd
}

var catalogTable = table[view.KnownFinalizer]{
	noun: "finalizers", header: "FINALIZER\tKINDS\tRISK\tPROTECTED\tHANDLER",
	row: func(f view.KnownFinalizer) []string {
		handlers := f.Handler
		if f.OptionalHandler != "" {
			handlers = strings.TrimPrefix(handlers+","+f.OptionalHandler+"(optional)", ",")
		}
		return []string{f.Finalizer, strings.Join(f.Kinds, ","), string(f.Risk), strconv.FormatBool(f.Protected), handlers}
	},
	name: func(f view.KnownFinalizer) string { return f.Finalizer },
}

func (a *app) showEntries(finalizer string) error {
	known, err := a.catalog()
	if err != nil {
		return err
	}
	entries := known.EntriesOf(finalizer)
	if len(entries) == 0 {
		return fmt.Errorf("the catalog does not know %s; `%s catalog list` has those that it does", finalizer, a.name)
	}
	text, err := catalog.Encode(entries)
	if err != nil {
		return err
	}
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		return err
	}
	if a.printsData() && a.format != "yaml" {
		return a.print(json.RawMessage(data), nil)
	}
	_, err = fmt.Fprint(a.Out, safetext.Lines(string(text)))
	return err
}

func (a *app) checkCatalog(path string) error {
	if path == "" {
		return errors.New("the file's name is empty")
	}
	known, err := catalog.Load(path)
	if err != nil {
		return err
	}
	wrong := 0
	for _, sample := range known.Samples {
		if _, err := known.Try(sample); err != nil {
			wrong++
			a.reportf("sample %q: %s", sample.Name, strings.ReplaceAll(err.Error(), "\n", "; "))
		}
	}
	if wrong > 0 {
		return fmt.Errorf("%d of %s did not get the expected answer", wrong, safetext.Count(len(known.Samples), "sample"))
	}
	a.notef("%s is valid, and passes its %s.", path, safetext.Count(len(known.Samples), "sample"))
	return nil
}
