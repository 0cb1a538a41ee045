package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Served is a kind as the cluster offers it, at its preferred version.
type Served struct {
	Kind
	// Versions is every version that serves the kind, the preferred one first.
	Versions   []string
	Verbs      []string
	Singular   string
	ShortNames []string
}

// Can reports whether the kind supports all of the verbs.
func (s Served) Can(verbs ...string) bool {
	return !slices.ContainsFunc(verbs, func(verb string) bool { return !slices.Contains(s.Verbs, verb) })
}

// At is the kind at another of its versions.
func (s Served) At(version string) Kind {
	s.Version = version
	return s.Kind
}

// Discovery is what a cluster serves, and what it would not say.
type Discovery struct {
	Kinds []Served
	// Failed holds the API versions whose kinds are unknown.
	Failed map[schema.GroupVersion]error
}

// Find looks a kind up.
func (d Discovery) Find(kind schema.GroupKind) (Served, bool) {
	return d.first(func(served Served) bool { return served.GroupKind() == kind })
}

// FindResource is Find for a CRD's name.
func (d Discovery) FindResource(resource schema.GroupResource) (Served, bool) {
	return d.first(func(served Served) bool { return served.GVR().GroupResource() == resource })
}

func (d Discovery) first(wanted func(Served) bool) (Served, bool) {
	i := slices.IndexFunc(d.Kinds, wanted)
	if i < 0 {
		return Served{}, false
	}
	return d.Kinds[i], true
}

// FailureOf is why some of an API group's kinds are unknown, or nil.
func (d Discovery) FailureOf(group string) error {
	for version, err := range d.Failed {
		if version.Group == group {
			return fmt.Errorf("discover %s: %w", version, err)
		}
	}
	return nil
}

// Discover asks the cluster afresh. A group that fails is no error; it is
// named in the result.
func (c *Client) Discover(ctx context.Context) (Discovery, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	var found Discovery
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		found.Failed = partial.Groups
	} else if err != nil {
		return found, fmt.Errorf("discover the cluster's kinds: %w", err)
	}

	resourcesOf := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resourcesOf[list.GroupVersion] = list.APIResources
	}
	position := map[schema.GroupResource]int{}
	for _, group := range groups {
		for _, version := range group.Versions {
			for _, resource := range resourcesOf[version.GroupVersion] {
				if strings.Contains(resource.Name, "/") {
					continue
				}
				key := schema.GroupResource{Group: group.Name, Resource: resource.Name}
				if at, seen := position[key]; seen {
					found.Kinds[at].Versions = append(found.Kinds[at].Versions, version.Version)
					continue
				}
				position[key] = len(found.Kinds)
				found.Kinds = append(found.Kinds, Served{
					Kind:     Kind{group.Name, version.Version, resource.Kind, resource.Name, resource.Namespaced},
					Versions: []string{version.Version}, Verbs: resource.Verbs,
					Singular: resource.SingularName, ShortNames: resource.ShortNames,
				})
			}
		}
	}
	slices.SortFunc(found.Kinds, func(a, b Served) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
	})
	c.known.Store(&found)
	return found, nil
}

// Find returns how the cluster serves a kind, from memory if it can. It gives
// [ErrNoSuchKind] only on proof.
func (c *Client) Find(ctx context.Context, kind schema.GroupKind) (Served, error) {
	if served, ok := c.known.Load().Find(kind); ok {
		return served, nil
	}
	return c.FindAfresh(ctx, kind)
}

// ErrNotServed means that discovery does not have a resource, which may still have objects.
var ErrNotServed = errors.New("not served")

// FindResource is Find for a CRD's name. It never proves a kind absent.
func (c *Client) FindResource(ctx context.Context, resource schema.GroupResource) (Served, error) {
	if served, ok := c.known.Load().FindResource(resource); ok {
		return served, nil
	}
	found, err := c.Discover(ctx)
	if err != nil {
		return Served{}, err
	}
	if served, ok := found.FindResource(resource); ok {
		return served, nil
	}
	return Served{}, fmt.Errorf("%s is %w", resource, ErrNotServed)
}

// FindAfresh is Find with no memory.
func (c *Client) FindAfresh(ctx context.Context, kind schema.GroupKind) (Served, error) {
	found, err := c.Discover(ctx)
	if err != nil {
		return Served{}, err
	}
	if served, ok := found.Find(kind); ok {
		return served, nil
	}
	if err := found.FailureOf(kind.Group); err != nil {
		return Served{}, err
	}
	// A CRD that serves no version is missing from discovery and still has objects.
	definitions, err := c.ListMetadata(ctx, CRDs, Query{})
	if err != nil {
		return Served{}, err
	}
	for _, definition := range definitions {
		resource := schema.ParseGroupResource(definition.Name)
		if _, served := found.FindResource(resource); served || resource.Group != kind.Group {
			continue
		}
		defined, err := c.get(ctx, CRDs, "", definition.Name)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return Served{}, err
		}
		if named, err := DefinedKind(defined); err != nil || named == kind {
			return Served{}, fmt.Errorf("the CRD %s exists and serves no version", definition.Name)
		}
	}
	return Served{}, fmt.Errorf("%s: %w", kind, ErrNoSuchKind)
}

// DefinedKind is the kind that a CRD defines.
func DefinedKind(crd *Object) (schema.GroupKind, error) {
	var definition struct {
		Spec struct {
			Group string `json:"group"`
			Names struct {
				Kind string `json:"kind"`
			} `json:"names"`
		} `json:"spec"`
	}
	err := crd.Decode(&definition)
	return schema.GroupKind{Group: definition.Spec.Group, Kind: definition.Spec.Names.Kind}, err
}
