package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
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

// describe writes value in the format that was asked for, and else its description.
func (a *app) describe(value any, d *description) error {
	return a.print(value, func() error { return d.print(a.Out) })
}

// indented sets another's text apart, so that its lines cannot pass for ours.
func indented(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
	}
	return lines
}

// entry is an object and the lines under it.
type entry struct {
	object events.ObjectReference
	lines  []string
}

// fold puts a crowd of alike entries under one heading.
func fold[T any](items []T, entryOf func(T) entry) (lines []string) {
	for _, crowd := range view.Crowds(view.Each(items, entryOf), func(e entry) string { return view.Likeness(e.object, e.lines) }) {
		heading := crowd.Last.object.String()
		if len(crowd.Others) > 0 {
			heading = fmt.Sprintf("%s and %d more like it", heading, len(crowd.Others))
		}
		lines = append(lines, heading)
		for _, line := range crowd.Last.lines {
			lines = append(lines, "  "+line)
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
		return fmt.Sprintf("%s (in %s)", t.UTC().Format(time.RFC3339), duration.HumanDuration(time.Until(t)))
	}
	return fmt.Sprintf("%s (%s ago)", t.UTC().Format(time.RFC3339), age(t))
}
