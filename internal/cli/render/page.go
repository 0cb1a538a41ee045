// Package render shows a diagnosis: as text and as a diagram.
package render

import (
	"io"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/safetext"
)

// minRoom keeps text readable however deep its indent.
const minRoom = 24

var (
	normal  = lipgloss.NewStyle()
	strong  = normal.Bold(true)
	faint   = normal.Faint(true)
	alarm   = strong.Foreground(lipgloss.Red)
	caution = normal.Foreground(lipgloss.Yellow)
	typed   = normal.Foreground(lipgloss.Cyan)
)

// page lays text out within a width. Everything on it passes through
// [safetext.Line], since most of it quotes the cluster.
type page struct {
	width int
	text  strings.Builder
}

type span struct {
	style lipgloss.Style
	text  string
}

// flush drops the colours unless out is a terminal that wants them.
func (p *page) flush(out io.Writer) error {
	_, err := lipgloss.Fprint(out, p.text.String())
	return err
}

func (p *page) blank() { p.text.WriteByte('\n') }

// These stand for a space and a hyphen at which no line may break. [safetext.Line] lets neither through.
const heldSpace, heldHyphen = "\ue000", "\ue001"

var unhold = strings.NewReplacer(heldSpace, " ", heldHyphen, "-")

// wrap fills lines with words. It splits a span, or a word, only if no line could hold it.
func (p *page) wrap(first, rest string, spans ...span) {
	room := max(minRoom, p.width-max(lipgloss.Width(first), lipgloss.Width(rest)))
	var styled []string
	for _, s := range spans {
		text := strings.ReplaceAll(safetext.Line(s.text), "-", heldHyphen)
		if lipgloss.Width(text) <= room {
			text = strings.ReplaceAll(text, " ", heldSpace)
		}
		if text != "" {
			styled = append(styled, s.style.Render(text))
		}
	}
	margin := first
	for line := range strings.SplitSeq(lipgloss.Wrap(strings.Join(styled, " "), room, ""), "\n") {
		p.text.WriteString(faint.Render(margin) + unhold.Replace(line) + "\n")
		margin = rest
	}
}

// line is never broken.
func (p *page) line(indent string, spans ...span) {
	var styled []string
	for _, s := range spans {
		if s.text != "" {
			styled = append(styled, s.style.Render(safetext.Line(s.text)))
		}
	}
	p.text.WriteString(indent + strings.Join(styled, " ") + "\n")
}

// command breaks only between words, with a backslash, so that it can be pasted.
func (p *page) command(indent string, words diagnose.Command) {
	if words.IsComment() {
		// A backslash does not continue a comment.
		indent, words = indent+"# ", words[1:]
	}
	line := indent + words[0]
	for _, word := range words[1:] {
		if lipgloss.Width(line+" "+word+` \`) > p.width {
			p.text.WriteString(typed.Render(line+` \`) + "\n")
			line = indent + " "
		}
		line += " " + word
	}
	p.text.WriteString(typed.Render(line) + "\n")
}
