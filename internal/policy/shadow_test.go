package policy_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestShadows(t *testing.T) {
	const a, b = "finalizers: [example.com/a]", "finalizers: [example.com/b]"
	for _, c := range []struct {
		earlier, later string
		shadowed       int
	}{
		{a, a, 1},
		{a, b, 0},
		{`finalizers: ["*"]`, `finalizers: [example.com/a, "example.org/*"]`, 2},
		{a, `finalizers: [example.com/a, example.com/b]`, 1},
		{a, `finalizers: ["example.com/*"]`, 0},
		{`finalizers: ["*"]`, `finalizers: [kubernetes.io/pvc-protection]`, 0},
		{a, a + `, namespaces: [x], when: "true"`, 1},
		{a + `, namespaces: ["team-*"]`, a + `, namespaces: ["team-a*", team-b]`, 1},
		{a + `, namespaces: ["team-a*"]`, a + `, namespaces: ["team-*"]`, 0},
		{a + `, namespaces: ["*"]`, a, 0},
		{a + `, apiGroups: ["*"]`, a, 1},
		{a + `, resources: [widgets]`, a, 0},
		{a + `, objectSelector: {matchLabels: {x: a}}`, a + `, objectSelector: {matchLabels: {x: a, z: b}}`, 1},
		{a + `, namespaceSelector: {matchLabels: {x: a}}`, a + `, namespaceSelector: {matchLabels: {x: b}}`, 0},
		{a + `, when: "has(object.spec)"`, a + `, when: "has( object.spec )"`, 1},
		{a + `, when: "has(object.spec)"`, a, 0},
	} {
		set := parse(t, manifest("p", fmt.Sprintf("{name: earlier, match: {%s}}, {name: later, ignore: true, match: {%s}}", c.earlier, c.later)))
		rules := set.Policies()[0].Rules
		assert.Empty(t, set.Shadows(rules[0]))
		assert.Len(t, set.Shadows(rules[1]), c.shadowed, "%s above %s", c.earlier, c.later)
	}
}
