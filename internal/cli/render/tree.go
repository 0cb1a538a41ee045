package render

import (
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// Tree writes the tree under a graph's first root, and then each root cause in full.
func Tree(out io.Writer, graph *diagnose.Graph, width int) error {
	p := &page{width: width}
	f := findingsOf(graph.Causes)
	p.branch(fold(graph.Roots[0], f), f, nil, "", "")
	for i, finding := range f.all {
		p.blank()
		p.heading(i+1, finding)
		p.section("Evidence", normal, finding[0].Evidence)
		p.remedy(finding)
		p.section("If forced", caution, finding[0].Forcing)
	}
	return p.flush(out)
}

// branch draws one object after the margin first, and all else after rest.
func (p *page) branch(b *branch, f findings, parent *kube.Object, first, rest string) {
	left := len(b.causes) + len(b.children)
	detail := rest + "  "
	if left > 0 {
		detail = rest + "│ "
	}
	p.wrap(first, detail, span{faint, verbs[b.Relation]}, span{strong, nameUnder(parent, b.Object)},
		span{normal, andAlike(b.alike)}, span{faint, "(" + b.state() + ")"})
	if b.repeated {
		return
	}
	for _, finalizer := range b.Finalizers {
		note := ""
		if finalizer.Protected {
			note = "(protected)"
		}
		p.wrap(detail, detail+"  ", span{faint, "finalizer"}, span{normal, finalizer.Name}, span{faint, note})
		p.stakes(detail+"  ", finalizer.Stakes)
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
		reason := fmt.Sprintf("[%d] %s", f.number[cause], cause.Reason)
		if cause.Object == b.Object.Reference() {
			p.wrap(first, rest, span{alarm, reason})
		} else {
			p.wrap(first, rest, span{alarm, reason + ":"}, span{normal, cause.Object.String()})
		}
	}
	for _, child := range b.children {
		first, rest := margins()
		p.branch(child, f, b.Object, first, rest)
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
