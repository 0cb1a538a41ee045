package render_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"charm.land/lipgloss/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/view"
)

func node(kind, name string, children ...*diagnose.Node) *diagnose.Node {
	n := &diagnose.Node{Object: &kube.Object{Kind: kube.Kind{Kind: kind, Resource: kind}, ObjectMeta: metav1.ObjectMeta{Name: name}}}
	for _, child := range children {
		n.Children = append(n.Children, diagnose.Edge{Relation: diagnose.Owns, Node: child})
		n.RootCauses = append(n.RootCauses, child.RootCauses...)
	}
	return n
}

func stuck(n *diagnose.Node, message string, command ...string) *diagnose.Node {
	n.Causes = []*diagnose.Cause{{
		RootCause: diagnose.RootCause{Reason: diagnose.FinalizerPending, Object: n.Object.Reference(), Message: message},
		Steps:     diagnose.Remedy{Advice: "Wait.", Commands: []diagnose.Command{append([]string{"kubectl"}, command...)}},
		Blocks:    []*kube.Object{n.Object},
	}}
	n.RootCauses = n.Causes
	return n
}

func graphOf(root *diagnose.Node) *diagnose.Graph {
	return &diagnose.Graph{Roots: []*diagnose.Node{root}, Causes: root.RootCauses}
}

func summaryOf(root *diagnose.Node) *summary.Summary {
	return summary.Of(graphOf(root), []*diagnose.Node{root})
}

func tree(t *testing.T, root *diagnose.Node, width int) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, render.Explain(&text, summaryOf(root), width))
	for line := range strings.Lines(text.String()) {
		assert.LessOrEqual(t, lipgloss.Width(line), width, line)
	}
	return text.String()
}

func TestOnlyAlikeSiblingsFold(t *testing.T) {
	var children []*diagnose.Node
	for i := range 1000 {
		children = append(children, node("Pod", fmt.Sprint("idle-", i)))
	}
	machine := stuck(node("Machine", "worker"), "It is stuck.")
	children = append(children, machine, node("Secret", "a"), node("Secret", "b"), node("Cluster", "edge", machine))
	root := node("Namespace", "fleet", children...)
	root.RootCauses = machine.Causes

	assert.Equal(t, `[1] FinalizerPending: Machine worker
    It is stuck.
    Remedy
      # Wait.
      kubectl

Namespace fleet (not deleted)
├─ owns Cluster edge (not deleted)
│  └─ owns Machine worker (not deleted)
│     └─ [1] FinalizerPending
├─ owns Pod idle-0 and 999 more like it (not deleted)
├─ owns Secret a (not deleted)
└─ owns Secret b (not deleted)
`, tree(t, root, 80))
}

func TestADeepChainStillShowsItsCause(t *testing.T) {
	root := stuck(node("Link", "last"), "It is stuck.")
	for i := range 10_000 {
		root = node("Link", fmt.Sprint(i), root)
	}
	text := tree(t, root, 80)
	assert.Contains(t, text, "└─ [1] FinalizerPending: Link last")
	assert.Less(t, strings.Count(text, "\n"), 30)

	data, err := json.Marshal(view.ExplanationOf(graphOf(root)))
	require.NoError(t, err)
	assert.Contains(t, string(data), `"incomplete":true`)
}

func TestLongTextWrapsAndCommandsContinue(t *testing.T) {
	long := stuck(node("Widget", strings.Repeat("n", 200)), strings.Repeat("幅の広い ", 40), strings.Repeat("a", 25), strings.Repeat("b", 25))
	assert.Contains(t, tree(t, long, 50), "kubectl "+strings.Repeat("a", 25)+" \\\n        "+strings.Repeat("b", 25)+"\n")
}

func TestAClustersTextStaysText(t *testing.T) {
	root := stuck(node("Role", "x\"]-->y[<b>\x1b[2J\n"), "first\n[2] Forged\u202e")
	text := tree(t, root, 80)
	assert.Contains(t, text, `first\n[2] Forged\u202e`)
	assert.Contains(t, text, `\x1b[2J\n`)

	var chart strings.Builder
	require.NoError(t, render.Mermaid(&chart, summaryOf(root)))
	assert.Contains(t, chart.String(), `object1["Role x#34;#93;--#62;y#91;#60;b#62;#92;x1b#91;2J#92;n"]`)
}
