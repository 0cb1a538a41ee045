package render

import (
	"fmt"

	"charm.land/lipgloss/v2"

	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

// title is a group's number, its reason, and what it comes down to.
func title(number int, g *summary.Group) []span {
	reason := span{alarm, fmt.Sprintf("[%d] %s:", number, g.Lead().Reason)}
	if g.Controller != "" {
		return []span{reason, {strong, g.Controller}}
	}
	return []span{reason, {strong, g.Lead().Object.String()}, {normal, andAlike(len(g.Causes) - 1)}}
}

// headline is a title with how many objects the group holds, and what is at stake.
func headline(number int, g *summary.Group, holds int) []span {
	stakes := view.StakesText(g.Stakes)
	if stakes == "" {
		return append(title(number, g), span{normal, fmt.Sprintf("holds %d", holds)})
	}
	return append(title(number, g), span{normal, fmt.Sprintf("holds %d:", holds)}, span{caution, stakes})
}

func (p *page) heading(number int, g *summary.Group) {
	p.wrap("", "    ", title(number, g)...)
	p.wrap("    ", "    ", span{normal, g.Lead().Message})
}

func (p *page) ifStripped(g *summary.Group) {
	if stakes := view.StakesText(g.Stakes); stakes != "" {
		p.wrap("    ", "      ", span{strong, "If stripped:"}, span{caution, stakes})
	}
}

func (p *page) section(title string, style lipgloss.Style, items []string) {
	if len(items) > 0 {
		p.wrap("    ", "    ", span{strong, title})
	}
	for _, item := range items {
		p.wrap("    - ", "      ", span{style, item})
	}
}

func (p *page) remedy(g *summary.Group) {
	title := "Remedy"
	if len(g.Causes) > 1 {
		title = "Remedy, for the first of them"
	}
	p.wrap("    ", "    ", span{strong, title})
	p.wrap("      # ", "      # ", span{normal, g.Lead().Steps.Advice})
	for _, command := range g.Lead().Steps.Commands {
		p.command("      ", command)
	}
	if all := g.Lead().Wholesale; all != nil && len(g.Causes) > 1 {
		p.wrap("      # ", "      # ", span{normal, "Or for everything in the tree:"})
		p.command("      ", all.Commented())
	}
}

func andAlike(others int) string {
	if others == 0 {
		return ""
	}
	return fmt.Sprintf("and %d more like it", others)
}

func rootCauses(s *summary.Summary) string { return safetext.Count(len(s.Groups), "root cause") }
