package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
)

// description builds a page like kubectl describe's. All of it stays plain text.
type description struct{ page strings.Builder }

// field leaves out an empty value.
func (d *description) field(name, value string) {
	if value != "" {
		fmt.Fprintf(&d.page, "%-12s%s\n", name+":", safetext.Line(value))
	}
}

// section leaves out a heading that has no lines.
func (d *description) section(heading string, lines ...string) {
	if len(lines) > 0 {
		fmt.Fprintf(&d.page, "\n%s:\n", heading)
	}
	for _, line := range lines {
		fmt.Fprintf(&d.page, "  %s\n", safetext.Line(line))
	}
}

func (d *description) print(out io.Writer) error {
	_, err := io.WriteString(out, d.page.String())
	return err
}

// indented sets another's text apart, so that its lines cannot pass for ours.
func indented(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
	}
	return lines
}

func resourceLines(resources []workers.Resource) []string {
	lines := make([]string, len(resources))
	for i, resource := range resources {
		if lines[i] = resource.String(); resource.Location != "" {
			lines[i] += " at " + resource.Location
		}
	}
	return lines
}

// moment is a time with its distance from now, or empty if it is zero.
func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	if t.After(time.Now()) {
		return fmt.Sprintf("%s (in %s)", t.UTC().Format(time.RFC3339), age(time.Now().Add(-time.Until(t))))
	}
	return fmt.Sprintf("%s (%s ago)", t.UTC().Format(time.RFC3339), age(t))
}

// counted is "1 dead letter" or "2 dead letters".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
