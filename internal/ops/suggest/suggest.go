// Package suggest drafts a policy, in Observe mode, for the finalizers that a cluster has. It changes nothing.
package suggest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
)

// Name is the drafted policy's.
const Name = "suggested"

// Draft is what a policy is suggested from.
type Draft struct {
	policy.Options
	// Objects need no bodies.
	Objects []*kube.Object
	// Namespace limits the rules, unless it is empty.
	Namespace string
	// Installed policies keep what they match: an observing rule could take it from them.
	Installed []policy.Policy
}

// use is one finalizer in one API group, on the kinds that get the same advice.
type use struct {
	Finalizer, Group string
	advice
}

// tally is the objects of one use.
type tally struct {
	use
	resources      sets.Set[string]
	objects, stuck int
}

// YAML is the commented policy. It fails unless that is valid.
func (d Draft) YAML() ([]byte, error) {
	text, err := render(d.Namespace, d.tallies())
	if err != nil {
		return nil, err
	}
	if _, err := policy.Parse("the suggested policy", text, d.Options); err != nil {
		return nil, err
	}
	return text, nil
}

// tallies has what is stuck first.
func (d Draft) tallies() []*tally {
	installed := policy.NewSet(slices.DeleteFunc(slices.Clone(d.Installed), func(p policy.Policy) bool { return p.Name == Name })...)
	type onKind struct {
		kind      kube.Kind
		finalizer string
	}
	alike := map[onKind][]*kube.Object{}
	for _, object := range d.Objects {
		for _, finalizer := range object.Finalizers {
			if finalizer != marks.GuardFinalizer {
				key := onKind{object.Kind, finalizer}
				alike[key] = append(alike[key], object)
			}
		}
	}

	tallies := map[use]*tally{}
	for key, objects := range alike {
		u := use{key.finalizer, key.kind.Group, d.advise(key.kind, key.finalizer, governing(installed, objects, key.finalizer))}
		if tallies[u] == nil {
			tallies[u] = &tally{use: u, resources: sets.New[string]()}
		}
		tallies[u].add(objects)
	}
	return slices.SortedFunc(maps.Values(tallies), func(a, b *tally) int {
		return cmp.Or(b.stuck-a.stuck, cmp.Compare(a.Finalizer, b.Finalizer), cmp.Compare(a.subject(), b.subject()))
	})
}

func (t *tally) add(objects []*kube.Object) {
	for _, object := range objects {
		t.resources.Insert(object.Kind.Resource)
		t.objects++
		if object.Terminating() {
			t.stuck++
		}
	}
}

// subject names the finalizer's kinds as kubectl takes them.
func (t *tally) subject() string {
	var kinds []string
	for _, resource := range sets.List(t.resources) {
		kinds = append(kinds, kube.Kind{Group: t.Group, Resource: resource}.String())
	}
	return strings.Join(kinds, ", ")
}

// governing is a rule that may match one of the objects, or nil.
func governing(installed *policy.Set, objects []*kube.Object, finalizer string) *policy.Rule {
	for _, object := range objects {
		if rule, _ := installed.Foresee(object.Kind, object.Namespace, finalizer); rule != nil {
			return rule
		}
	}
	return nil
}
