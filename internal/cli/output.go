package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

// choice is a flag that refuses a misspelt value.
type choice struct {
	value   *string
	kind    string
	allowed []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return c.kind }

func (c choice) Set(name string) error {
	at := slices.IndexFunc(c.allowed, func(known string) bool { return strings.EqualFold(known, name) })
	if at < 0 {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = c.allowed[at]
	return nil
}

// formatFlag is -o. It tries a template at once, so that no command acts and then cannot report.
type formatFlag struct {
	choice
	template *string
}

func (f formatFlag) Set(text string) (err error) {
	name, template, hasTemplate := strings.Cut(text, "=")
	if err := f.choice.Set(name); err != nil {
		return err
	}
	*f.template = template
	switch {
	case *f.value == jsonPathFormat:
		_, err = parseTemplate(template)
	case *f.value == columnsFormat:
		_, err = parseColumns(template)
	case hasTemplate:
		err = fmt.Errorf("%s takes no template", name)
	}
	return err
}

// addFormatFlag offers json, yaml, jsonpath and any more.
func (a *app) addFormatFlag(cmd *cobra.Command, more ...string) {
	allowed := append([]string{"json", "yaml", jsonPathFormat}, more...)
	typed := slices.Clone(allowed)
	for i, name := range typed {
		if name == jsonPathFormat || name == columnsFormat {
			typed[i] += "=…"
		}
	}
	flag := formatFlag{choice{&a.format, "format", allowed}, &a.template}
	cmd.Flags().VarP(flag, "output", "o", "Output format: "+strings.Join(typed, ", "))
	completeWith(cmd, "output", allowed)
}

// printsData reports whether -o asks for the JSON document, in some form.
func (a *app) printsData() bool {
	return slices.Contains([]string{"json", "yaml", jsonPathFormat}, a.format)
}

// print writes value as data if that was asked for, and else calls human.
func (a *app) print(value any, human func() error) error {
	if !a.printsData() {
		return human()
	}
	if a.format == jsonPathFormat {
		return printTemplate(a.Out, a.template, value)
	}
	text, err := a.encode(value, "")
	if err != nil {
		return err
	}
	if a.format == "json" {
		text = append(text, '\n')
	}
	_, err = a.Out.Write(text)
	return err
}

// encode gives YAML if that was asked for, and else JSON with a margin on all lines but its first.
func (a *app) encode(value any, margin string) ([]byte, error) {
	text, err := json.MarshalIndent(value, margin, "  ")
	if err != nil || a.format != "yaml" {
		return escapeJSON(text), err
	}
	text, err = yaml.JSONToYAML(escapeJSON(text))
	// YAML counts direction overrides as printable.
	return []byte(safetext.Lines(string(text))), err
}

// printItems is print for a [view.List]. It encodes one item at a time, since all at once takes many times their size.
func printItems[T any](a *app, items []T) error {
	switch {
	case len(items) == 0:
		return a.print(view.ListOf(items), nil)
	case a.format == jsonPathFormat:
		return printTemplateOnItems(a.Out, a.template, items)
	}
	const margin = "    "
	start, between, end := "{\n  \"items\": [\n"+margin, ",\n"+margin, "\n  ]\n}\n"
	shape := func(item T) any { return item }
	if a.format == "yaml" {
		start, between, end = "items:\n", "", ""
		shape = func(item T) any { return []T{item} }
	}
	out := bufio.NewWriter(a.Out)
	before := start
	for _, item := range items {
		text, err := a.encode(shape(item), margin)
		if err != nil {
			return err
		}
		fmt.Fprint(out, before, string(text))
		before = between
	}
	fmt.Fprint(out, end)
	return out.Flush()
}

func printJSONLine(out io.Writer, value any) error {
	line, err := json.Marshal(value)
	if err == nil {
		_, err = out.Write(append(escapeJSON(line), '\n'))
	}
	return err
}

// escapeJSON covers the control codes that JSON allows raw and terminals obey.
func escapeJSON(text []byte) []byte {
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r < unicode.MaxASCII || unicode.IsGraphic(r) || utf16.RuneLen(r) != 1 {
			escaped = utf8.AppendRune(escaped, r)
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		}
	}
	return escaped
}

func age(since time.Time) string { return duration.HumanDuration(time.Since(since)) }
