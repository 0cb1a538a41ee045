package diagnose

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
)

// Target reads the object that a person names, with its body. It fails with
// [ErrNotTerminating] unless the object is being deleted or stranded.
func (d Diagnoser) Target(ctx context.Context, typeName, namespace, name string) (*kube.Object, error) {
	w, err := d.newWalk(ctx)
	if err != nil {
		return nil, err
	}
	kinds, err := KindsNamed(w.discovery, typeName)
	if err != nil {
		return nil, err
	}
	object, err := w.readOneOf(kinds, typeName, namespace, name)
	if err != nil {
		return nil, err
	}
	return object, w.checkDoomed(object)
}

// readOneOf settles a name that several kinds share, such as "machine", only
// if it is proved that no more than one of them has the object.
func (s *snapshot) readOneOf(kinds []kube.Served, typeName, namespace, name string) (*kube.Object, error) {
	reads := batch.Map(parallelLists, kinds, func(kind kube.Served) result[*kube.Object] {
		object, err := s.read(kind, namespace, name)
		return result[*kube.Object]{object, err}
	})
	reads = slices.DeleteFunc(reads, func(r result[*kube.Object]) bool { return kube.Absent(r.err) })
	where := ""
	if slices.ContainsFunc(kinds, func(kind kube.Served) bool { return kind.Namespaced }) {
		where = fmt.Sprintf(" in namespace %q", namespace)
	}
	switch {
	case len(reads) == 0 && kinds[0].Is(kube.Namespaces):
		return nil, fmt.Errorf("namespace %q %w; scan -A lists anything that is stranded in it", name, kube.ErrNotFound)
	case len(reads) == 0:
		return nil, fmt.Errorf("%s %q %w%s", strings.Join(namesOf(kinds), " or "), name, kube.ErrNotFound, where)
	case len(reads) > 1:
		return nil, ambiguous(typeName, kinds)
	case reads[0].err != nil:
		return nil, fmt.Errorf("read %s %q%s: %w", typeName, name, where, reads[0].err)
	}
	return reads[0].value, nil
}

// KindsNamed finds the kinds that a type means to kubectl: a plural, singular,
// kind or short name, alone or followed by ".group" or ".version.group". A full
// name may fit several kinds; a short name that does is an error.
func KindsNamed(discovery kube.Discovery, typeName string) ([]kube.Served, error) {
	versioned, resource := schema.ParseResourceArg(strings.ToLower(typeName))
	word := resource.Resource
	var full, short []kube.Served
	for _, kind := range inGroup(discovery.Kinds, resource.Group, versioned) {
		if word == kind.Resource || word == kind.Singular || word == strings.ToLower(kind.Kind.Kind) {
			full = append(full, kind)
		} else if slices.Contains(kind.ShortNames, word) && !kube.IsView(kind.GroupKind()) {
			short = append(short, kind)
		}
	}
	switch {
	case len(full) > 0 && full[0].Group == "":
		// The core group sorts first, and wins as it does in kubectl.
		return full[:1], nil
	case len(full) > 0:
		return full, nil
	case len(short) > 1:
		return nil, ambiguous(typeName, short)
	case len(short) == 1:
		return short, nil
	}
	message := fmt.Sprintf("the server doesn't have a resource type %q; kubectl api-resources lists those that it has", typeName)
	silent := namesOf(slices.Collect(maps.Keys(discovery.Failed)))
	slices.Sort(silent)
	if len(silent) > 0 {
		message += ", apart from the types of " + safetext.Some(silent, 5) + ", which did not answer"
	}
	return nil, errors.New(message)
}

// inGroup takes "group" or "version.group", and failing those the start of a group.
func inGroup(all []kube.Served, group string, versioned *schema.GroupVersionResource) []kube.Served {
	if group == "" {
		return all
	}
	exact := slices.DeleteFunc(slices.Clone(all), func(kind kube.Served) bool {
		atVersion := versioned != nil && kind.Group == versioned.Group && slices.Contains(kind.Versions, versioned.Version)
		return kind.Group != group && !atVersion
	})
	if len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(slices.Clone(all), func(kind kube.Served) bool { return !strings.HasPrefix(kind.Group, group) })
}

func ambiguous(typeName string, kinds []kube.Served) error {
	return fmt.Errorf("the type %q is ambiguous: use %s", typeName, strings.Join(namesOf(kinds), " or "))
}
