package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
)

// rereadRoots drops the roots that are proven gone. One that cannot be read stays as it was.
func (s *Session) rereadRoots(ctx context.Context) {
	var remaining []*kube.Object
	for i, reading := range s.Client.RereadMetadata(ctx, s.roots) {
		if reading.Err == nil {
			remaining = append(remaining, reading.Object)
		} else if !kube.Absent(reading.Err) {
			remaining = append(remaining, s.roots[i])
		}
	}
	s.roots = remaining
}

// diagnose adds to the roots whatever has to go with them and is not below them.
func (s *Session) diagnose(ctx context.Context) (*diagnose.Graph, error) {
	for {
		graph, err := s.Diagnoser.From(ctx, s.roots)
		if err != nil {
			return nil, err
		}
		neighbours, err := s.strandedWith(ctx, graph)
		if err != nil {
			return nil, err
		}
		dependents, err := s.terminatingDependents(ctx, graph)
		if err != nil {
			return nil, err
		}

		before := len(s.roots)
		present := map[string]bool{}
		for _, n := range graph.LeavesFirst() {
			present[string(n.Object.UID)] = true
		}
		for _, object := range slices.Concat(neighbours, dependents) {
			if !present[string(object.UID)] {
				present[string(object.UID)] = true
				s.roots = append(s.roots, object)
			}
		}
		if len(s.roots) == before {
			return graph, nil
		}
	}
}

// strandedWith is all that deleting a recreated namespace would take, so that
// the plan shows it.
func (s *Session) strandedWith(ctx context.Context, graph *diagnose.Graph) (objects []*kube.Object, err error) {
	for _, cause := range graph.Causes {
		namespace := cause.Object.Namespace
		if _, surveyed := s.vanished[namespace]; surveyed || !s.Repair || cause.Reason != diagnose.NamespaceGone {
			continue
		}
		stranded, err := repair.Contents(ctx, s.Client, namespace)
		if err != nil {
			s.vanished[namespace] = "what else is stranded in its namespace cannot be listed: " + err.Error()
			continue
		}
		s.vanished[namespace] = s.objectionTo(ctx, graph, namespace, stranded)
		if s.vanished[namespace] == "" {
			objects = append(objects, stranded...)
		}
	}
	return objects, ctx.Err()
}

// holds returns what says, for one look at the cluster, why an object is or may be held.
func (s *Session) holds(ctx context.Context) func(*kube.Object) string {
	lookup := marks.Remembered(s.Client.Lookup)
	return func(object *kube.Object) string {
		held, err := s.Catalog.FindHold(ctx, object, lookup)
		switch {
		case err != nil:
			return err.Error()
		case held != nil:
			return held.String()
		}
		return ""
	}
}

// objectionTo says why a vanished namespace must not be recreated and deleted.
// Live objects are never deleted for a target that would stay all the same.
func (s *Session) objectionTo(ctx context.Context, graph *diagnose.Graph, namespace string, stranded []*kube.Object) string {
	holdOn := s.holds(ctx)
	for _, object := range stranded {
		if held := holdOn(object); held != "" {
			return "deleting its namespace again would override a hold: " + held
		}
		if !s.Only.mayDelete(object) || cmp.Or(s.Only.reason, diagnose.NamespaceGone) != diagnose.NamespaceGone {
			return fmt.Sprintf("deleting its namespace again would take %s, which the filters leave out", object)
		}
	}
	if !slices.ContainsFunc(stranded, func(object *kube.Object) bool { return !object.Terminating() }) {
		return ""
	}
	nodes := slices.DeleteFunc(graph.LeavesFirst(), func(n *diagnose.Node) bool { return n.Object.Namespace != namespace })
	s.decideNew(ctx, nodes)
	for _, n := range nodes {
		if _, stays := s.obstaclesOf(n, false); stays != "" {
			return stays
		}
		for _, finalizer := range n.Finalizers {
			if step := s.decided[task.On(n.Object, finalizer.Name).ID()]; step != nil && step.Action == Leave {
				return fmt.Sprintf("%s on %s: %s", step.Finalizer, n.Object, step.Message)
			}
		}
	}
	return ""
}

// terminatingDependents is what the pipeline makes an owner wait for, though
// Kubernetes does not, at any depth. Each owner is asked once.
func (s *Session) terminatingDependents(ctx context.Context, graph *diagnose.Graph) (found []*kube.Object, err error) {
	var owners []*kube.Object
	for _, n := range graph.LeavesFirst() {
		owners = append(owners, n.Object)
	}
	for len(owners) > 0 {
		owner := owners[0]
		owners = owners[1:]
		if !awaitsDependents(owner) || s.askedForDependents[owner.UID] {
			continue
		}
		dependents, _, err := s.scope.Dependents(ctx, owner)
		if err != nil {
			return nil, fmt.Errorf("look for the dependents of %s: %w", owner, err)
		}
		s.askedForDependents[owner.UID] = true
		dependents = slices.DeleteFunc(dependents, func(dependent *kube.Object) bool { return !remove.GoesBefore(dependent, owner) })
		found = append(found, dependents...)
		owners = append(owners, dependents...)
	}
	return found, nil
}

// awaitsDependents reports whether an object has a finalizer that the pipeline would remove only after them.
func awaitsDependents(owner *kube.Object) bool {
	return owner.Terminating() && slices.ContainsFunc(owner.AllFinalizers(), func(name string) bool { return !diagnose.OnlyWaits(name) })
}
