package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
)

// quoteLimit bounds each piece of the cluster's own text.
const quoteLimit = 400

// warnings gathers what could not be checked, one line for each action and excuse.
type warnings map[warningKey]map[string]bool

type warningKey struct{ action, excuse string }

// couldNot records a failure. An absence is an answer, and no failure.
func (w warnings) couldNot(action, subject string, err error) {
	if err == nil || kube.Absent(err) {
		return
	}
	key := warningKey{action, excuse(err)}
	if w[key] == nil {
		w[key] = map[string]bool{}
	}
	w[key][subject] = true
}

func (w warnings) unlisted(list *listing) { w.couldNot("list", list.kind.String(), list.err) }

func (w warnings) undiscovered(discovery kube.Discovery) {
	for version, err := range discovery.Failed {
		w.couldNot("discover the kinds of", version.String(), err)
	}
}

func (w warnings) lines() []string {
	lines := []string{}
	for key, subjects := range w {
		lines = append(lines, fmt.Sprintf("could not %s %s: %s", key.action, safetext.Some(slices.Sorted(maps.Keys(subjects)), 8), key.excuse))
	}
	slices.Sort(lines)
	return lines
}

func excuse(err error) string {
	switch {
	case apierrors.IsForbidden(err):
		return "forbidden"
	case timedOut(err):
		return "no answer in time"
	}
	return quote(err.Error())
}

func quote(text string) string {
	return safetext.Clip(strings.Join(strings.Fields(text), " "), quoteLimit)
}

func namesOf[T fmt.Stringer](items []T) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return names
}
