package resolve

import (
	"context"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/workers"
)

// followMembers brings into the plan the objects that a cleanup waits for and that have finalizers of their own, such as
// a child Application. It goes by the handler, which has proved them to be the owner's, and not by the owner's status.
func (r *run) followMembers(ctx context.Context) {
	for _, s := range r.started {
		t := s.latest.Load()
		if t == nil || s.ended.Load() || r.Catalog.Lookup(t.Kind, t.Finalizer).Manages == nil {
			continue
		}
		owner := types.UID(t.UID)
		fresh := slices.DeleteFunc(slices.Clone(t.Remaining), func(resource workers.Resource) bool {
			return slices.Contains(r.members[owner], types.UID(resource.ID))
		})
		for _, member := range batch.Map(atOnce, fresh, func(resource workers.Resource) *kube.Object { return r.readMember(ctx, resource) }) {
			if member == nil || !awaitsDependents(member) {
				continue
			}
			r.members[owner] = append(r.members[owner], member.UID)
			if !slices.ContainsFunc(r.roots, func(root *kube.Object) bool { return root.UID == member.UID }) {
				r.roots = append(r.roots, member)
			}
		}
	}
}

// readMember takes a resource that is an object of the cluster: KIND.GROUP, a UID and NAMESPACE/NAME. It is nil for any
// other, and for one that cannot be read, which the next plan tries again.
func (s *Session) readMember(ctx context.Context, resource workers.Resource) *kube.Object {
	namespace, name := path.Split(resource.Name)
	if name == "" {
		return nil
	}
	object, err := s.Client.Lookup(ctx, schema.ParseGroupKind(resource.Type), strings.TrimSuffix(namespace, "/"), name)
	if err != nil || string(object.UID) != resource.ID {
		return nil
	}
	return object
}

// addMembers has each owner wait for its members, but for one that waits for the owner, as its namespace does.
func (s *Session) addMembers(below map[*diagnose.Node][]diagnose.Edge, nodes []*diagnose.Node, byUID map[types.UID]*diagnose.Node) {
	for _, owner := range nodes {
		for _, uid := range s.members[owner.Object.UID] {
			if member := byUID[uid]; member != nil && !reaches(below, member, owner, map[*diagnose.Node]bool{}) {
				below[owner] = append(below[owner], diagnose.Edge{Relation: diagnose.WaitsFor, Node: member})
			}
		}
	}
}

func reaches(below map[*diagnose.Node][]diagnose.Edge, from, to *diagnose.Node, seen map[*diagnose.Node]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(below[from], func(edge diagnose.Edge) bool { return reaches(below, edge.Node, to, seen) })
}
