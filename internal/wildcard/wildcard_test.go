package wildcard_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/lastrites/lastrites/internal/wildcard"
)

func TestAStarMatchesAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[a/.*]{0,6}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[a/.]{0,6}`).Draw(t, "name")
		same := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		assert.Equal(t, same.MatchString(name), wildcard.Match(pattern, name))
	})
}

func TestAListMatchesWhatOneOfItsPatternsDoes(t *testing.T) {
	assert.True(t, wildcard.MatchAny([]string{"prod", "team-*-dev"}, "team-a-dev"))
	assert.False(t, wildcard.MatchAny([]string{"prod", "team-*-dev"}, "prod-2"))
	assert.False(t, wildcard.MatchAny(nil, ""))
}

func TestOtherDialectsAreRefused(t *testing.T) {
	assert.NoError(t, wildcard.Check("", "*", "*.example.com/*"))
	for _, pattern := range []string{"team-?", "team-[ab]", `team\-a`} {
		assert.ErrorContains(t, wildcard.Check("prod", pattern), `the only wildcard is "*"`, pattern)
	}
}
