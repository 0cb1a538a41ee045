package render

import (
	"fmt"
	"io"
	"slices"

	"charm.land/lipgloss/v2"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/safetext"
)

// fewFindings is how many findings of one sort are told one by one.
const fewFindings = 5

// findings numbers a graph's causes as a reader meets them.
type findings struct {
	all    []diagnose.Finding
	number map[*diagnose.Cause]int
}

// findingsOf also joins a crowd of findings of one sort, such as a thousand
// machines that each miss their own Hardware.
func findingsOf(causes []*diagnose.Cause) findings {
	type sort struct {
		reason                   diagnose.Reason
		kind, finalizer, blocked string
	}
	sortOf := func(finding diagnose.Finding) sort {
		first := finding[0]
		return sort{first.Reason, first.Object.Kind, first.Finalizer, first.Blocks[0].Kind.String()}
	}
	separate := diagnose.Findings(causes)
	count := map[sort]int{}
	for _, finding := range separate {
		count[sortOf(finding)]++
	}
	f := findings{number: map[*diagnose.Cause]int{}}
	latest := map[sort]int{}
	for _, finding := range separate {
		key := sortOf(finding)
		if latest[key] == 0 || count[key] <= fewFindings {
			f.all = append(f.all, nil)
			latest[key] = len(f.all)
		}
		number := latest[key]
		f.all[number-1] = append(f.all[number-1], finding...)
		for _, cause := range finding {
			f.number[cause] = number
		}
	}
	return f
}

func (p *page) heading(number int, finding diagnose.Finding) {
	first := finding[0]
	reason := fmt.Sprintf("[%d] %s:", number, first.Reason)
	p.wrap("", "    ", span{alarm, reason}, span{strong, first.Object.String()}, span{normal, andAlike(len(finding) - 1)})
	p.wrap("    ", "    ", span{normal, first.Message})
}

func (p *page) section(title string, style lipgloss.Style, items []string) {
	if len(items) > 0 {
		p.wrap("    ", "    ", span{strong, title})
	}
	for _, item := range items {
		p.wrap("    - ", "      ", span{style, item})
	}
}

func (p *page) remedy(finding diagnose.Finding) {
	title := "Remedy"
	if len(finding) > 1 {
		title = "Remedy, for the first of them"
	}
	p.wrap("    ", "    ", span{strong, title})
	p.wrap("      # ", "      # ", span{normal, finding[0].Steps.Advice})
	for _, command := range finding[0].Steps.Commands {
		p.command("      ", command)
	}
	if all := finding[0].Wholesale; all != nil && len(finding) > 1 {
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

// fewStuck is how many of a finding's objects are named.
const fewStuck = 6

// Findings writes a graph's roots under each of their root causes, starting
// with the cause that holds the most.
func Findings(out io.Writer, graph *diagnose.Graph, width int) error {
	f := findingsOf(graph.Causes)
	type group struct {
		diagnose.Finding
		stuck []*diagnose.Node
	}
	groups := make([]group, len(f.all))
	for i, finding := range f.all {
		groups[i].Finding = finding
	}
	for _, n := range topmostFirst(graph.Roots) {
		for _, cause := range n.RootCauses {
			if g := &groups[f.number[cause]-1]; len(g.stuck) == 0 || g.stuck[len(g.stuck)-1] != n {
				g.stuck = append(g.stuck, n)
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b group) int { return len(b.stuck) - len(a.stuck) })

	p := &page{width: width}
	p.wrap("", "", span{strong, safetext.Count(len(graph.Roots), "stuck object") + ", " + safetext.Count(len(groups), "root cause")})
	for i, g := range groups {
		p.blank()
		p.heading(i+1, g.Finding)
		p.wrap("    ", "    ", span{strong, "Holds " + safetext.Count(len(g.stuck), "object")})
		for _, n := range g.stuck[:min(len(g.stuck), fewStuck)] {
			p.wrap("    - ", "      ", span{normal, n.Object.String()}, span{faint, "(" + stateOf(n.Object) + ")"})
		}
		if more := len(g.stuck) - fewStuck; more > 0 {
			p.wrap("    - ", "      ", span{normal, fmt.Sprintf("and %d more", more)}, span{faint, "(-o json lists them all)"})
		}
		p.remedy(g.Finding)
	}
	return p.flush(out)
}

// topmostFirst starts with what no other object waits for: what somebody deleted.
func topmostFirst(roots []*diagnose.Node) []*diagnose.Node {
	parents := map[*diagnose.Node]int{}
	for _, n := range roots {
		for _, child := range n.Children {
			parents[child.Node]++
		}
	}
	return slices.SortedStableFunc(slices.Values(roots), func(a, b *diagnose.Node) int { return parents[a] - parents[b] })
}
