package render

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// tree draws what waits for what.
type tree struct {
	*page
	groups numbered
	told   detail
}

// branch draws one object after the margin first, and all else after rest.
func (p tree) branch(b *branch, parent *kube.Object, first, rest string) {
	// In brief, an object's causes are numbers on its own line.
	var numbers string
	if p.told == brief {
		for _, cause := range b.causes {
			numbers += fmt.Sprintf("[%d]", p.groups.of(cause))
		}
		b.causes = nil
	}
	left := len(b.causes) + len(b.children)
	detail := rest + "  "
	if left > 0 {
		detail = rest + "│ "
	}
	terse := p.told == brief && parent != nil
	state := "(" + b.state() + ")"
	if terse && b.Object.Terminating() && !b.repeated {
		state = ""
	}
	p.wrap(first, detail, span{faint, verbs[b.Relation]}, span{strong, nameUnder(parent, b.Object)},
		span{normal, andAlike(b.alike)}, span{faint, state}, span{alarm, numbers})
	if b.repeated {
		return
	}
	if !terse {
		p.finalizers(detail, b.Finalizers)
	}
	if b.Incomplete {
		p.wrap(detail, detail+"  ", span{caution, "may wait for more, which could not be listed"})
	}
	if b.cut {
		p.wrap(detail, detail+"  ", span{faint, "further down:"})
	}

	margins := func() (string, string) {
		left--
		if left == 0 {
			return rest + "└─ ", rest + "   "
		}
		return rest + "├─ ", rest + "│  "
	}
	for _, cause := range b.causes {
		first, rest := margins()
		reason := fmt.Sprintf("[%d] %s", p.groups.of(cause), cause.Reason)
		if cause.Object == b.Object.Reference() {
			p.wrap(first, rest, span{alarm, reason})
		} else {
			p.wrap(first, rest, span{alarm, reason + ":"}, span{normal, cause.Object.String()})
		}
	}
	for _, child := range b.children {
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

func (b *branch) state() string {
	if b.repeated {
		return "see above"
	}
	if len(b.AfterPods) > 0 {
		return "not deleted until the Pods have gone"
	}
	return stateOf(b.Object)
}

func stateOf(object *kube.Object) string {
	switch {
	case !object.Terminating():
		return "not deleted"
	case diagnose.Graceful(object, time.Now()):
		return "in its grace period"
	}
	return "terminating " + duration.HumanDuration(max(0, time.Since(object.DeletionTimestamp.Time)))
}

// nameUnder leaves out a namespace that the parent already gives.
func nameUnder(parent, object *kube.Object) string {
	if parent != nil && (parent.Namespace == object.Namespace || (parent.Kind.Is(kube.Namespaces) && parent.Name == object.Namespace)) {
		return object.Kind.Kind + " " + object.Name
	}
	return object.String()
}
