package console

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/view"
	"github.com/lastrites/lastrites/workers"
)

const (
	explainEvery = 3 * time.Second
	// manyLeft is how many resources the page names that a strip would leave.
	manyLeft = 200
)

// objectName is an object as a person names it.
type objectName struct{ Type, Namespace, Name string }

// explanation is what one look found of an object. It has a graph only if the object is still stuck.
type explanation struct {
	graph *diagnose.Graph
	gone  bool
}

func (s *site) explain(ctx context.Context, name objectName) (explanation, error) {
	connection, err := s.Connect()
	if err != nil {
		return explanation{}, err
	}
	object, err := connection.Diagnoser.Target(ctx, name.Type, name.Namespace, name.Name)
	switch {
	case kube.Absent(err), errors.Is(err, diagnose.ErrNotTerminating):
		return explanation{gone: kube.Absent(err)}, nil
	case err != nil:
		return explanation{}, err
	}
	graph, err := connection.Diagnoser.Explain(ctx, object)
	return explanation{graph: graph}, err
}

// objectView is the page of an object that is stuck.
type objectView struct {
	Name   objectName
	Object events.ObjectReference
	State  string
	Graph  limb
	// Unfold and Fold lead to the other way to draw the graph, if there is one.
	Unfold, Fold string
	Causes       []cause
	Stakes       []view.StakeCount
	Left         []leftover
	MoreLeft     int
	Tasks        []view.Task
	// Protected are the finalizers that a plan removes only if they are named.
	Protected []string
	// Handlers are the optional ones for any of the finalizers.
	Handlers []string
}

// leftover is a resource that a strip of an object would leave.
type leftover struct {
	workers.Resource
	Object events.ObjectReference
}

func objectPage(v *visit) error {
	name := objectName{v.r.PathValue("type"), v.r.PathValue("namespace"), v.r.PathValue("name")}
	v.page.Title, v.page.Section = name.Name, "/"
	found := v.site.objects.get(v.life, name, v.pace(explainEvery), func(ctx context.Context, _ explanation) (explanation, error) {
		return v.site.explain(ctx, name)
	})
	graph := found.value.graph
	switch {
	case !v.report("this object", found.sight):
		return v.showFrame()
	case found.value.gone:
		return v.show("gone", name)
	case graph == nil:
		return v.show("alive", name)
	}
	v.warn(graph.Warnings...)
	s := summary.Of(graph, graph.Roots)
	o := objectView{Name: name, Object: graph.Roots[0].Object.Reference(), Stakes: view.CountStakes(summary.StakesOf(graph.LeavesFirst()))}
	v.drawGraph(&o, s)
	o.weigh(graph.LeavesFirst(), v.catalog)
	for _, g := range s.Groups {
		o.Causes = append(o.Causes, cause{Group: g, site: v.site})
	}
	tasks := v.site.seeTasks(v.life, v.site.pace(seldom, 0)).value.records
	o.Tasks = view.Each(keep(tasks, func(t *task.Task) bool { return t.UID == o.Object.UID && needsPerson(t) }), view.TaskOf)
	return v.show("object", o)
}

func (v *visit) drawGraph(o *objectView, s *summary.Summary) {
	told := view.Full
	if v.param("tree") == "whole" {
		told = view.Wide
		o.Fold = v.here("tree", "")
	}
	tree := view.TreeOf(s, told)
	o.State, o.Graph = tree.State(), draw(s, tree, nil)
	if o.Graph.folds() {
		o.Unfold = v.here("tree", "whole")
	}
}

// weigh gathers what stripping everything that has to go would cost, and what a plan could be told instead.
func (o *objectView) weigh(doomed []*diagnose.Node, known *catalog.Catalog) {
	for _, n := range doomed {
		for _, resource := range summary.LeftBehind(n) {
			o.Left = append(o.Left, leftover{resource, n.Object.Reference()})
		}
		for _, finalizer := range n.Finalizers {
			handler := known.Lookup(n.Object.Kind, finalizer.Name).OptionalHandler.Name
			if handler != "" && !slices.Contains(o.Handlers, handler) {
				o.Handlers = append(o.Handlers, handler)
			}
			if finalizer.Protected && !diagnose.OnlyWaits(finalizer.Name) && !slices.Contains(o.Protected, finalizer.Name) {
				o.Protected = append(o.Protected, finalizer.Name)
			}
		}
	}
	o.MoreLeft = max(0, len(o.Left)-manyLeft)
	o.Left = o.Left[:len(o.Left)-o.MoreLeft]
}
