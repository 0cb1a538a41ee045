package console

import (
	"cmp"
	"math"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/view"
)

// limb is a part of the drawn graph: one object, or siblings that wait for nothing but the same causes, and what follows from it.
type limb struct {
	Nodes  []node
	Blames []blame
	Limbs  []limb
}

// node is an object in the drawn graph.
type node struct {
	*view.Branch
	// Name has the namespace only where the parent does not give it.
	Name string
}

// blame is a root cause in the drawn graph.
type blame struct {
	*summary.Group
	// Subject is empty if the cause is in the objects that lead to it.
	Subject string
}

// draw turns a folded tree into limbs.
func draw(s *summary.Summary, b *view.Branch, parent *kube.Object) limb {
	name := b.Object.Name
	if parent != nil {
		name = view.NameUnder(parent, b.Object)[len(b.Object.Kind.Kind)+1:]
	}
	drawn := limb{Nodes: []node{{b, name}}}
	for _, cause := range b.Leaves {
		blamed := blame{s.GroupOf(cause), s.GroupOf(cause).Controller}
		if blamed.Subject == "" && cause.Object != b.Object.Reference() {
			blamed.Subject = cause.Object.String()
		}
		drawn.Blames = append(drawn.Blames, blamed)
	}
	for _, child := range b.Branches {
		drawn.add(draw(s, child, b.Object))
	}
	slices.SortStableFunc(drawn.Limbs, func(a, b limb) int { return cmp.Compare(a.firstCause(), b.firstCause()) })
	return drawn
}

// add joins a child to the sibling that has its causes, so that each cause is drawn once among them.
func (l *limb) add(child limb) {
	at := slices.IndexFunc(l.Limbs, func(sibling limb) bool {
		return len(child.Blames) > 0 && len(child.Limbs)+len(sibling.Limbs) == 0 && slices.Equal(sibling.Blames, child.Blames)
	})
	if at < 0 {
		l.Limbs = append(l.Limbs, child)
		return
	}
	l.Limbs[at].Nodes = append(l.Limbs[at].Nodes, child.Nodes...)
}

// firstCause is the lowest number that the limb leads to, and the highest there can be if it leads to none.
func (l limb) firstCause() int {
	first := math.MaxInt
	for _, blamed := range l.Blames {
		first = min(first, blamed.Number)
	}
	if len(l.Limbs) > 0 {
		first = min(first, l.Limbs[0].firstCause())
	}
	return first
}

// folds reports whether any node stands for others.
func (l limb) folds() bool {
	return slices.ContainsFunc(l.Nodes, func(n node) bool { return n.Alike > 0 }) || slices.ContainsFunc(l.Limbs, limb.folds)
}
