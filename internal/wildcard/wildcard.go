// Package wildcard matches names against patterns. In a pattern "*" stands for
// any text, "/" and "." included, and every other character for itself.
package wildcard

import (
	"fmt"
	"slices"
	"strings"
)

// Check refuses the wildcards of other dialects, which would silently match nothing.
func Check(patterns ...string) error {
	for _, pattern := range patterns {
		if strings.ContainsAny(pattern, `?[]\`) {
			return fmt.Errorf(`%q: the only wildcard is "*"; in place of "?", "[…]" or "\", list each name`, pattern)
		}
	}
	return nil
}

// IsPattern reports whether text can match a name other than itself.
func IsPattern(text string) bool { return strings.Contains(text, "*") }

// MatchAny reports whether one of the patterns matches. An empty list matches nothing.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}

// Match reports whether a pattern matches the whole of a name.
func Match(pattern, name string) bool {
	literal, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return name == literal
	}
	name, found := strings.CutPrefix(name, literal)
	for found {
		literal, pattern, starred = strings.Cut(pattern, "*")
		if !starred {
			return strings.HasSuffix(name, literal)
		}
		_, name, found = strings.Cut(name, literal)
	}
	return false
}
