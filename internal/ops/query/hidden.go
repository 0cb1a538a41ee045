package query

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
)

// fewKinds is how many are offered in place of one that nothing has.
const fewKinds = 12

// tally is what a [Sieve] has been asked about.
type tally struct {
	kept, hidden int
	// unjudged are the hidden ones whose labels are unknown.
	unjudged    int
	unjudgedErr error
	kinds       map[string]bool
	kindMatched bool
}

func (t *tally) count(kept bool) {
	if kept {
		t.kept++
	} else {
		t.hidden++
	}
}

func (t *tally) sawKind(kind kube.Kind, matched bool) {
	t.kindMatched = t.kindMatched || matched
	if kind.Kind != "" {
		t.kinds[kind.Kind] = true
	}
}

// Hide counts something that a filter of the caller's own has left out.
func (s *Sieve) Hide() { s.count(false) }

// Hidden counts what the filter has not kept.
func (s *Sieve) Hidden() int { return s.hidden }

// Warnings say why the filter may have hidden what was wanted.
func (s *Sieve) Warnings() (warnings []string) {
	if s.unjudged > 0 {
		warnings = append(warnings, fmt.Sprintf("-l left out %d whose labels are unknown: %s", s.unjudged, s.unjudgedErr))
	}
	if len(s.kinds) > 0 && !s.kindMatched {
		kinds := safetext.Some(slices.Sorted(maps.Keys(s.kinds)), fewKinds)
		warnings = append(warnings, fmt.Sprintf("no record is of the kind %q; they are of %s", s.filter.Kind, kinds))
		if s.kindErr != nil {
			warnings = append(warnings, s.kindErr.Error())
		}
	}
	return warnings
}

// CheckNamespace warns of a filter that kept nothing, for a namespace that does not exist.
func (s *Sieve) CheckNamespace() error {
	if s.kept > 0 || s.client == nil {
		return nil
	}
	return CheckNamespace(s.ctx, s.client, s.filter.Namespace)
}

// CheckNamespace fails only for a namespace that is proved not to exist.
func CheckNamespace(ctx context.Context, client *kube.Client, name string) error {
	if name == "" {
		return nil
	}
	if _, err := client.Get(ctx, kube.Namespaces, "", name); kube.Absent(err) {
		return fmt.Errorf("the namespace %s does not exist", name)
	}
	return nil
}

// Summary says how many of some things, named in the plural, the filter has hidden. It is empty if none.
func (s *Sieve) Summary(things string) string {
	if s.hidden == 0 {
		return ""
	}
	return fmt.Sprintf("The filters hide %d of %d %s.", s.hidden, s.hidden+s.kept, things)
}
