// Package summary boils a diagnosis down for a person: each cause once, with what
// it holds, what is at stake, and what to run next. It changes nothing.
package summary

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/diagnose"
)

// fewGroups is how many groups that differ only in names and numbers are told one by one.
const fewGroups = 5

// Group is the causes that a person takes as one.
type Group struct {
	// Number is its place in the summary, from 1.
	Number int
	// Causes starts with one that has the most at stake, whose remedy then has the gravest warning.
	Causes diagnose.Finding
	// Controller is set if they come down to its being missing.
	Controller string
	// Blocked are stopped directly. Held are the roots that wait for them, or are among them, topmost first.
	Blocked, Held []*diagnose.Node
	Stakes        Stakes
	// Next changes nothing unasked.
	Next diagnose.Command
}

// Lead is the cause that speaks for the group.
func (g *Group) Lead() *diagnose.Cause { return g.Causes[0] }

// Summary is all the groups under some roots.
type Summary struct {
	Roots []*diagnose.Node
	// Groups starts with the one that holds the most.
	Groups []*Group
	// blocked has the nodes under the roots that each cause stops.
	blocked map[*diagnose.Cause][]*diagnose.Node
	groupOf map[*diagnose.Cause]*Group
}

// GroupOf is nil for a cause that is under none of the roots.
func (s *Summary) GroupOf(cause *diagnose.Cause) *Group { return s.groupOf[cause] }

// Of sums up some of a graph's roots.
func Of(graph *diagnose.Graph, roots []*diagnose.Node) *Summary {
	s, findings := start(graph, roots)
	findings = join(findings, 1, s.sourceOf)
	findings = join(findings, fewGroups, s.crowdOf)
	return s.finish(findings)
}

// Apart is [Of] with no more joined than the diagnosis itself takes as alike.
func Apart(graph *diagnose.Graph, roots []*diagnose.Node) *Summary {
	s, findings := start(graph, roots)
	return s.finish(findings)
}

func start(graph *diagnose.Graph, roots []*diagnose.Node) (*Summary, []diagnose.Finding) {
	s := &Summary{Roots: roots, blocked: map[*diagnose.Cause][]*diagnose.Node{}, groupOf: map[*diagnose.Cause]*Group{}}
	seen := map[*diagnose.Node]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if seen[n] {
			continue
		}
		seen[n] = true
		for _, cause := range n.Causes {
			s.blocked[cause] = append(s.blocked[cause], n)
		}
		for _, child := range n.Children {
			queue = append(queue, child.Node)
		}
	}
	causes := slices.DeleteFunc(slices.Clone(graph.Causes), func(cause *diagnose.Cause) bool { return s.blocked[cause] == nil })
	return s, diagnose.Findings(causes)
}

// likeness is shared by findings that may be joined. The zero value joins nothing.
type likeness struct {
	reason              diagnose.Reason
	subject, controller string
	terminating         bool
}

// join makes one finding of each set of more than few that are alike.
func join(findings []diagnose.Finding, few int, likenessOf func(*diagnose.Cause) likeness) (joined []diagnose.Finding) {
	keys := make([]likeness, len(findings))
	count := map[likeness]int{}
	for i, finding := range findings {
		keys[i] = likenessOf(finding[0])
		count[keys[i]]++
	}
	position := map[likeness]int{}
	for i, finding := range findings {
		at, seen := position[keys[i]]
		if !seen || keys[i] == (likeness{}) || count[keys[i]] <= few {
			at = len(joined)
			position[keys[i]] = at
			joined = append(joined, nil)
		}
		joined[at] = append(joined[at], finding...)
	}
	return joined
}

// sourceOf joins, across kinds, what lacks the same controller, and the objects of which the same is said.
func (s *Summary) sourceOf(cause *diagnose.Cause) likeness {
	n := s.blocked[cause][0]
	if controller := n.MissingController(cause); controller != "" {
		return likeness{reason: cause.Reason, controller: controller}
	}
	if cause.Object != n.Object.Reference() || cause.Handling == diagnose.Abandoned {
		return likeness{}
	}
	return likeness{cause.Reason, withoutNames(cause), controllerOf(n, cause), n.Object.Terminating()}
}

// crowdOf joins such as a thousand machines that each miss their own Hardware, but never two controllers.
func (s *Summary) crowdOf(cause *diagnose.Cause) likeness {
	if cause.Handling == diagnose.Abandoned {
		return likeness{}
	}
	n := s.blocked[cause][0]
	gist := numbered.ReplaceAllString(withoutNames(cause), "")
	return likeness{cause.Reason, cause.Object.Kind + " " + gist, controllerOf(n, cause), n.Object.Terminating()}
}

var (
	word     = regexp.MustCompile(`\w([\w./:-]*\w)?`)
	numbered = regexp.MustCompile(`\S*\d\S*`)
)

// withoutNames is a cause's message as it would read for any object.
func withoutNames(cause *diagnose.Cause) string {
	object := cause.Object
	message := strings.ReplaceAll(cause.Message, object.String(), "")
	return word.ReplaceAllStringFunc(message, func(word string) string {
		if word == object.Name {
			return ""
		}
		return word
	})
}

// controllerOf is the state of the controller whose turn it is, in words.
func controllerOf(n *diagnose.Node, cause *diagnose.Cause) string {
	if cause.Handling != diagnose.Overdue {
		return ""
	}
	for _, finalizer := range n.Finalizers {
		if finalizer.Name == cause.Finalizer {
			return finalizer.Controller
		}
	}
	return ""
}

func (s *Summary) finish(findings []diagnose.Finding) *Summary {
	for _, finding := range findings {
		s.Groups = append(s.Groups, s.newGroup(finding))
	}
	for _, n := range topmostFirst(s.Roots) {
		for _, cause := range n.RootCauses {
			if g := s.groupOf[cause]; len(g.Held) == 0 || g.Held[len(g.Held)-1] != n {
				g.Held = append(g.Held, n)
			}
		}
	}
	slices.SortStableFunc(s.Groups, func(a, b *Group) int { return cmp.Or(len(b.Held)-len(a.Held), len(b.Blocked)-len(a.Blocked)) })
	for i, g := range s.Groups {
		g.Number = i + 1
	}
	return s
}

func (s *Summary) newGroup(finding diagnose.Finding) *Group {
	g := &Group{Causes: finding}
	slices.SortStableFunc(g.Causes, func(a, b *diagnose.Cause) int { return graverFirst(s.blocked[a][0], s.blocked[b][0]) })
	g.Controller = s.blocked[g.Lead()][0].MissingController(g.Lead())
	seen := map[*diagnose.Node]bool{}
	for _, cause := range g.Causes {
		s.groupOf[cause] = g
		for _, n := range s.blocked[cause] {
			if !seen[n] {
				g.Blocked = append(g.Blocked, n)
			}
			seen[n] = true
		}
	}
	slices.SortStableFunc(g.Blocked, graverFirst)
	g.Stakes = StakesOf(g.Blocked)
	return g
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
