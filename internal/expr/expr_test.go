package expr_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/expr"
)

var variables = map[string]any{"object": map[string]any{"size": int64(3), "token": "hunter2", "zones": []any{"a", "b"}}}

func compile(t *testing.T, text string) *expr.Program {
	t.Helper()
	program, err := expr.Compile(text, "object")
	require.NoError(t, err, text)
	return program
}

func TestTheLanguageHasItsExtensions(t *testing.T) {
	for _, text := range []string{
		`object.size > 2.5`,
		`object.?absent.orValue('x').upperAscii() == 'X'`,
		`cel.bind(zones, object.zones, sets.contains(zones, ['a']) && zones.reverse()[0] == 'b')`,
		`object.zones.exists(i, zone, i == 1 && zone == 'b')`,
	} {
		holds, err := compile(t, text).Holds(variables)
		require.NoError(t, err, text)
		assert.True(t, holds, text)
	}
}

func TestOnlyDeclaredVariablesCompile(t *testing.T) {
	_, err := expr.Compile("true &&\n user.a", "object")
	assert.ErrorContains(t, err, "(at 2:2 of the expression)")
	_, err = expr.Compile("user.a == object.a", "object", "user")
	assert.NoError(t, err)
	assert.EqualError(t, compile(t, "1 + 1").CheckCondition(), "gives int, not true or false")
}

func TestAParsedExpressionFailsOnlyWhereItNeedsWhatIsMissing(t *testing.T) {
	for text, decided := range map[string]bool{"object.size == 3 || params.open": true, "object.size == 3 && params.open": false} {
		program, err := expr.Parse(text)
		require.NoError(t, err)
		_, err = program.Holds(variables)
		assert.Equal(t, decided, err == nil, text)
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	for text, want := range map[string]string{
		`object.absent`:                "no such key: absent",
		`object[object.token]`:         "no such key",
		`object.token`:                 "it gave string, not true or false",
		`timestamp(object.token) == 1`: "",
	} {
		program, err := expr.Parse(text)
		require.NoError(t, err)
		_, err = program.Holds(variables)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2", text)
	}
}

func TestACostlyExpressionIsStopped(t *testing.T) {
	_, err := compile(t, `lists.range(2000).all(a, lists.range(2000).all(b, a + b >= 0))`).Holds(variables)
	assert.ErrorContains(t, err, "cost limit exceeded")
}

func TestAValueMustFitItsGoType(t *testing.T) {
	zones, err := expr.As[[]string](compile(t, "object.zones"), variables)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b"}, zones)
	for _, text := range []string{"object.token", "dyn(null)", "[object.size]"} {
		_, err := expr.As[[]string](compile(t, text), variables)
		assert.ErrorContains(t, err, "does not fit", text)
	}
}

func TestCanonicalIgnoresLayoutAndComments(t *testing.T) {
	assert.Equal(t, compile(t, `object.zones.all(z, z != "")`).Canonical(), compile(t, "// any\nobject.zones.all(z,z!='')").Canonical())
}
