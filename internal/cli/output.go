package cli

import (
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
)

// format is the value of -o. Its name is empty for the form that people read.
type format struct {
	name    string
	allowed []string
}

// addFormatFlag offers json, yaml and any more.
func addFormatFlag(cmd *cobra.Command, more ...string) *format {
	f := &format{allowed: append([]string{"json", "yaml"}, more...)}
	cmd.Flags().VarP(f, "output", "o", "Output format: "+strings.Join(f.allowed, ", "))
	completeWith(cmd, "output", f.allowed)
	return f
}

func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "format" }

func (f *format) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("use one of %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}

// print writes value as JSON or YAML if that was asked for, and else calls human.
func (f *format) print(out io.Writer, value any, human func() error) error {
	if f.name != "json" && f.name != "yaml" {
		return human()
	}
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	text = append(escapeJSON(text), '\n')
	if f.name == "yaml" {
		text, err = yaml.JSONToYAML(text)
		if err != nil {
			return err
		}
		// YAML counts direction overrides as printable.
		text = []byte(safetext.Lines(string(text)))
	}
	_, err = out.Write(text)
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
