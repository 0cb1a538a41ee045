package render

import (
	"io"

	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

// fewCauses is how many are told in full, however many objects they stop.
const fewCauses = 2

// Explain writes the causes under a summary's one root, and then its tree. It is brief where they are many.
func Explain(out io.Writer, s *summary.Summary, width int) error {
	blocked := 0
	for _, g := range s.Groups {
		blocked += len(g.Blocked)
	}
	if len(s.Groups) > fewCauses && blocked > view.FewSiblings && len(s.Roots[0].Children) > 0 {
		return explain(out, s, width, view.Brief)
	}
	return explain(out, s, width, view.Full)
}

// WideExplain is [Explain] with nothing left out.
func WideExplain(out io.Writer, s *summary.Summary, width int) error {
	return explain(out, s, width, view.Wide)
}

func explain(out io.Writer, s *summary.Summary, width int, told view.Detail) error {
	p := &page{width: width}
	if told == view.Brief {
		p.briefCauses(s)
	} else {
		p.fullCauses(s)
	}
	tree{p, s, told}.branch(view.TreeOf(s, told), nil, "", "")
	if told == view.Brief {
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
