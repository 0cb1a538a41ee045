package render

import (
	"io"

	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/safetext"
)

// fewCauses is how many are told in full, however many objects they stop.
const fewCauses = 2

// detail is how much of a diagnosis is told.
type detail int

const (
	// brief has a few lines for each cause, and one for all the siblings that it stops.
	brief detail = iota
	// full has evidence, remedies and stakes, and folds only siblings that differ in nothing but their names.
	full
	// wide folds nothing.
	wide
)

// Explain writes the causes under a summary's one root, and then its tree. It is brief where they are many.
func Explain(out io.Writer, s *summary.Summary, width int) error {
	blocked := 0
	for _, g := range s.Groups {
		blocked += len(g.Blocked)
	}
	if len(s.Groups) > fewCauses && blocked > fewSiblings && len(s.Roots[0].Children) > 0 {
		return explain(out, s, width, brief)
	}
	return explain(out, s, width, full)
}

// WideExplain is [Explain] with nothing left out.
func WideExplain(out io.Writer, s *summary.Summary, width int) error {
	return explain(out, s, width, wide)
}

func explain(out io.Writer, s *summary.Summary, width int, told detail) error {
	p := &page{width: width}
	groups := number(s)
	if told == brief {
		p.briefCauses(s)
	} else {
		p.fullCauses(s)
	}
	tree{p, groups, told}.branch(fold(s.Roots[0], groups, told), nil, "", "")
	if told == brief {
		p.wrap("", "", span{faint, "The stakes are those of a strip. -o wide has all evidence, remedies and objects."})
	}
	return p.flush(out)
}

func (p *page) fullCauses(s *summary.Summary) {
	for i, g := range s.Groups {
		p.heading(i+1, g)
		if len(g.Blocked) > 1 {
			p.wrap("    ", "    ", span{strong, "Holds " + safetext.Count(len(g.Blocked), "object")})
			p.ifStripped(g)
		}
		p.section("Evidence", normal, g.Lead().Evidence)
		p.remedy(g)
		p.section("If forced", caution, g.Lead().Forcing)
		p.blank()
	}
}

func (p *page) briefCauses(s *summary.Summary) {
	p.wrap("", "", span{strong, s.Roots[0].Object.String() + " has " + rootCauses(s)})
	for i, g := range s.Groups {
		p.wrap("", "    ", headline(i+1, g, len(g.Blocked))...)
		// A missing controller has said nothing, and the headline names it.
		if g.Controller == "" {
			p.wrap("    ", "    ", span{normal, g.Lead().Message})
		}
		// To explain the root again would lead in a circle.
		if g.Blocked[0] == s.Roots[0] || !g.Blocked[0].Object.Terminating() {
			p.remedy(g)
		} else {
			p.command("      ", g.Next)
		}
	}
	p.blank()
}
