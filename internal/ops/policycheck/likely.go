package policycheck

import (
	"slices"

	"github.com/agext/levenshtein"
)

// longName is the length from which two wrong letters still leave a name recognisable.
const longName = 8

// likely is the known name that a slip would most easily turn into this one, or empty.
func likely(name string, known []string) (meant string) {
	least := 3
	for _, candidate := range known {
		distance := levenshtein.Distance(name, candidate, nil)
		if distance < least && (distance <= 1 || len(candidate) >= longName || sameLetters(name, candidate)) {
			meant = candidate
			least = distance
		}
	}
	return meant
}

// sameLetters recognises a swap, which is one slip and two edits.
func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}

func didYouMean(meant string) string {
	if meant == "" {
		return ""
	}
	return "; did you mean " + meant + "?"
}
