package query

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/memo"
	"github.com/lastrites/lastrites/internal/store/task"
)

// labelReader makes one list for each kind, however many records there are.
type labelReader struct {
	byUID      memo.Map[kube.Kind, map[string]labels.Set]
	listed     memo.Map[struct{}, map[string]labels.Set]
	namespaces memo.Map[string, labels.Set]
}

// selects hides what it cannot judge, so that a selector never widens a command.
func (s *Sieve) selects(read func() (labels.Set, error)) bool {
	if s.selector.Empty() {
		return true
	}
	known, err := read()
	requirements, _ := s.selector.Requirements()
	lacksKey := slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return !known.Has(r.Key()) })
	if err != nil && lacksKey {
		s.unjudged++
		s.unjudgedErr = err
		return false
	}
	return s.selector.Matches(known)
}

func recorded(set map[string]string) func() (labels.Set, error) {
	return func() (labels.Set, error) {
		if set == nil {
			return nil, errors.New("no labels were recorded")
		}
		return set, nil
	}
}

func (s *Sieve) labelsOfTask(t *task.Task) (labels.Set, error) {
	if s.client == nil {
		return nil, errors.New("a task's labels are read from its object, and the cluster was not reached")
	}
	byUID, err := s.labels.byUID.Get(t.Kind, func() (map[string]labels.Set, error) {
		return s.listLabels(t.Kind, func(object *kube.Object) string { return string(object.UID) })
	})
	if err != nil {
		return nil, err
	}
	own, exists := byUID[t.UID]
	if !exists {
		return nil, fmt.Errorf("%s is gone", t.Object())
	}
	return s.overNamespace(own, t.Namespace)
}

func (s *Sieve) listLabels(kind kube.Kind, key func(*kube.Object) string) (map[string]labels.Set, error) {
	objects, err := s.client.ListMetadata(s.ctx, kind, kube.Query{Namespace: s.filter.Namespace})
	sets := make(map[string]labels.Set, len(objects))
	for _, object := range objects {
		sets[key(object)] = object.Labels
	}
	return sets, err
}

// overNamespace still returns the object's own labels if the namespace cannot be read.
func (s *Sieve) overNamespace(own labels.Set, namespace string) (labels.Set, error) {
	if namespace == "" {
		return own, nil
	}
	inherited, err := s.labels.namespaces.Get(namespace, func() (labels.Set, error) { return s.readNamespace(namespace) })
	return labels.Merge(inherited, own), err
}

func (s *Sieve) readNamespace(name string) (labels.Set, error) {
	listed, err := s.labels.listed.Get(struct{}{}, func() (map[string]labels.Set, error) {
		return s.listLabels(kube.Namespaces, func(namespace *kube.Object) string { return namespace.Name })
	})
	if set, found := listed[name]; found && err == nil {
		return set, nil
	}
	// A team may get its own namespace, though it may list none. One that is gone took its labels along.
	namespace, err := s.client.Get(s.ctx, kube.Namespaces, "", name)
	if err != nil {
		return nil, fmt.Errorf("read namespace %s: %w", name, err)
	}
	return namespace.Labels, nil
}
