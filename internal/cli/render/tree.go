package render

import (
	"fmt"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/view"
)

// tree draws what waits for what.
type tree struct {
	*page
	groups *summary.Summary
	told   view.Detail
}

// branch draws one object after the margin first, and all else after rest.
func (p tree) branch(b *view.Branch, parent *kube.Object, first, rest string) {
	// In brief, an object's causes are numbers on its own line.
	var numbers string
	if p.told == view.Brief {
		for _, cause := range b.Leaves {
			numbers += fmt.Sprintf("[%d]", p.groups.GroupOf(cause).Number)
		}
		b.Leaves = nil
	}
	left := len(b.Leaves) + len(b.Branches)
	detail := rest + "  "
	if left > 0 {
		detail = rest + "│ "
	}
	terse := p.told == view.Brief && parent != nil
	state := "(" + b.State() + ")"
	if terse && b.Object.Terminating() && !b.Repeated {
		state = ""
	}
	p.wrap(first, detail, span{faint, b.Verb()}, span{strong, view.NameUnder(parent, b.Object)},
		span{normal, andAlike(b.Alike)}, span{faint, state}, span{alarm, numbers})
	if b.Repeated {
		return
	}
	if !terse {
		p.finalizers(detail, b.Finalizers)
	}
	if b.Incomplete {
		p.wrap(detail, detail+"  ", span{caution, "may wait for more, which could not be listed"})
	}
	if b.Cut {
		p.wrap(detail, detail+"  ", span{faint, "further down:"})
	}

	margins := func() (string, string) {
		left--
		if left == 0 {
			return rest + "└─ ", rest + "   "
		}
		return rest + "├─ ", rest + "│  "
	}
	for _, cause := range b.Leaves {
		first, rest := margins()
		reason := fmt.Sprintf("[%d] %s", p.groups.GroupOf(cause).Number, cause.Reason)
		if cause.Object == b.Object.Reference() {
			p.wrap(first, rest, span{alarm, reason})
		} else {
			p.wrap(first, rest, span{alarm, reason + ":"}, span{normal, cause.Object.String()})
		}
	}
	for _, child := range b.Branches {
		first, rest := margins()
		p.branch(child, b.Object, first, rest)
	}
}

func (p *page) finalizers(margin string, finalizers []diagnose.Finalizer) {
	for _, finalizer := range finalizers {
		note := ""
		if finalizer.Protected {
			note = "(protected)"
		}
		p.wrap(margin, margin+"  ", span{faint, "finalizer"}, span{normal, finalizer.Name}, span{faint, note})
		p.stakes(margin+"  ", finalizer.Stakes)
	}
}

func (p *page) stakes(margin string, stakes catalog.Stakes) {
	if stakes.NothingToClean != "" {
		p.wrap(margin, margin+"  ", span{faint, "nothing to clean:"}, span{normal, stakes.NothingToClean})
	} else if len(stakes.LeftBehind) > 0 {
		p.wrap(margin, margin+"  ", span{faint, "a strip leaves"}, span{caution, stakes.Names()})
	}
}
