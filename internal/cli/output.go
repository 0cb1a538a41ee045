package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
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

// addFormatFlag offers json, yaml and any more.
func (a *app) addFormatFlag(cmd *cobra.Command, more ...string) {
	allowed := append([]string{"json", "yaml"}, more...)
	cmd.Flags().VarP(choice{&a.format, "format", allowed}, "output", "o", "Output format: "+strings.Join(allowed, ", "))
	completeWith(cmd, "output", allowed)
}

// print writes value as JSON or YAML if that was asked for, and else calls human.
func (a *app) print(value any, human func() error) error {
	if a.format != "json" && a.format != "yaml" {
		return human()
	}
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	text = append(escapeJSON(text), '\n')
	if a.format == "yaml" {
		text, err = yaml.JSONToYAML(text)
		if err != nil {
			return err
		}
		// YAML counts direction overrides as printable.
		text = []byte(safetext.Lines(string(text)))
	}
	_, err = a.Out.Write(text)
	return err
}

// formula is the start of a cell that a spreadsheet would compute, or turn into a number.
var formula = regexp.MustCompile(`^\s*[=+\-@＝＋－＠]|^[\d.]+([eE]\d+)?$`)

// writeCSV keeps every cell text. A semicolon counts, since some spreadsheets split there.
func writeCSV(out io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			parts := strings.Split(safetext.Line(cell), ";")
			for j, part := range parts {
				if formula.MatchString(strings.TrimLeft(part, `"`)) {
					parts[j] = "'" + part
				}
			}
			row[i] = strings.Join(parts, ";")
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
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
