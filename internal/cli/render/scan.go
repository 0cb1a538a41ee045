package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/safetext"
)

// fewStuck is how many of a finding's objects are named.
const fewStuck = 6

// Findings writes a graph's roots under each of their root causes, starting
// with the cause that holds the most.
func Findings(out io.Writer, graph *diagnose.Graph, width int) error {
	f := numbered(findingsOf(graph.Causes))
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
