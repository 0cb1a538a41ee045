// Package render shows a diagnosis: as text, as data and as a diagram.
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
// [plain.Line], since most of it quotes the cluster.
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

// wrap fills lines with words. It splits a span, or a word, only if no line could hold it.
func (p *page) wrap(first, rest string, spans ...span) {
	room := max(minRoom, p.width-max(lipgloss.Width(first), lipgloss.Width(rest)))
	p.margin(first)
	used := 0
	for _, s := range spans {
		var run strings.Builder
		for _, word := range pieces(s.text, room) {
			width := lipgloss.Width(word)
			if used > 0 && used+1+width > room {
				p.text.WriteString(s.style.Render(run.String()) + "\n")
				p.margin(rest)
				run.Reset()
				used = 0
			} else if used > 0 {
				run.WriteByte(' ')
				used++
			}
			run.WriteString(word)
			used += width
		}
		p.text.WriteString(s.style.Render(run.String()))
	}
	p.blank()
}

func (p *page) margin(text string) { p.text.WriteString(faint.Render(text)) }

func pieces(text string, room int) []string {
	var words []string
	if text = safetext.Line(text); text != "" && lipgloss.Width(text) <= room {
		return []string{text}
	}
	for word := range strings.FieldsSeq(text) {
		words = append(words, strings.Split(lipgloss.Wrap(word, room, "/"), "\n")...)
	}
	return words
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
