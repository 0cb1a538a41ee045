package resolve

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
)

// atOnce bounds the reads and the attempts in flight.
const atOnce = 32

// rereadRoots drops the roots that are proven gone. One that cannot be read stays as it was.
func (s *Session) rereadRoots(ctx context.Context) {
	s.roots = batch.Map(atOnce, s.roots, func(root *kube.Object) *kube.Object {
		current, err := s.Client.Get(ctx, root.Kind, root.Namespace, root.Name)
		switch {
		case kube.Absent(err):
			return nil
		case err != nil:
			return root
		case current.UID != root.UID:
			return nil
		}
		return current
	})
	s.roots = slices.DeleteFunc(s.roots, func(root *kube.Object) bool { return root == nil })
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
		held, err := marks.FindHold(ctx, object, lookup)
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
// Kubernetes does not. Each owner is asked once.
func (s *Session) terminatingDependents(ctx context.Context, graph *diagnose.Graph) (objects []*kube.Object, err error) {
	for _, n := range graph.LeavesFirst() {
		foreign := slices.ContainsFunc(n.Finalizers, func(f diagnose.Finalizer) bool { return !diagnose.OnlyWaits(f.Name) })
		if !foreign || !n.Object.Terminating() || s.askedForDependents[n.Object.UID] {
			continue
		}
		candidates, _, err := s.scope.Terminating(ctx, n.Object)
		if err != nil {
			return nil, fmt.Errorf("look for the dependents of %s: %w", n.Object, err)
		}
		s.askedForDependents[n.Object.UID] = true
		for _, candidate := range candidates {
			if remove.GoesBefore(candidate, n.Object) {
				objects = append(objects, candidate)
			}
		}
	}
	return objects, nil
}
