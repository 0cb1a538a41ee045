package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/safetext"
)

const (
	// screenful leaves room, in 40 lines, for what is said on stderr.
	screenful = 36
	// fewHeld is how many of a group's objects are named.
	fewHeld = 3
)

// Scan writes each group with its message and some of its objects or, if that is more than a screenful, in two lines.
func Scan(out io.Writer, s *summary.Summary, width int) error {
	p := roomy(s, width, false)
	if strings.Count(p.text.String(), "\n") > screenful {
		p = compact(s, width)
	}
	return p.flush(out)
}

// WideScan writes each group with its remedy, however long that takes.
func WideScan(out io.Writer, s *summary.Summary, width int) error {
	p := roomy(s, width, true)
	p.blank()
	return p.flush(out)
}

func (p *page) totals(s *summary.Summary) {
	p.wrap("", "", span{strong, safetext.Count(len(s.Roots), "stuck object") + ", " + rootCauses(s)})
}

func roomy(s *summary.Summary, width int, remedies bool) *page {
	p := &page{width: width}
	p.totals(s)
	for i, g := range s.Groups {
		p.blank()
		p.heading(i+1, g)
		p.held(g)
		p.ifStripped(g)
		if remedies {
			p.remedy(g)
		}
		p.wrap("    ", "    ", span{strong, "Next"})
		p.command("      ", g.Next)
	}
	return p
}

func (p *page) held(g *summary.Group) {
	spans := []span{{strong, "Holds " + safetext.Count(len(g.Held), "object") + ":"}}
	named := g.Held[:min(len(g.Held), fewHeld)]
	for i, n := range named {
		name := n.Object.String()
		if i < len(named)-1 {
			name += ","
		}
		spans = append(spans, span{normal, name})
	}
	if more := len(g.Held) - len(named); more > 0 {
		spans = append(spans, span{normal, fmt.Sprintf("and %d more", more)})
	}
	p.wrap("    ", "      ", spans...)
}

// compact lets its lines run on, as a table does.
func compact(s *summary.Summary, width int) *page {
	p := &page{width: width}
	p.totals(s)
	const totalsAndFooter = 2
	spare := screenful - totalsAndFooter - 2*len(s.Groups)
	for i, g := range s.Groups {
		p.line("", headline(i+1, g, len(g.Held))...)
		// This reason says nothing by itself, and its message may have the controller's words.
		if spare > 0 && g.Lead().Reason == diagnose.FinalizerPending {
			p.line("    ", span{normal, safetext.Clip(g.Lead().Message, 2*width)})
			spare--
		}
		p.line("    ", span{typed, strings.Join(g.Next, " ")})
	}
	p.wrap("", "", span{faint, "The stakes are those of a strip. -o wide has each remedy, and every object."})
	return p
}
