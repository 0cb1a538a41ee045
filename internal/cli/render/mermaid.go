package render

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

// Mermaid writes the tree under a summary's one root as a flowchart.
func Mermaid(out io.Writer, s *summary.Summary) error {
	chart := flowchart{groups: s, ids: map[*diagnose.Node]int{}}
	chart.WriteString("flowchart TD\n")
	chart.branch(view.TreeOf(s, view.Full))
	for i, g := range s.Groups {
		first := g.Lead()
		fmt.Fprintf(&chart, "  cause%d([%s]):::cause\n", i+1, label(string(first.Reason), first.Object.String(), andAlike(len(g.Causes)-1)))
	}
	chart.WriteString("  classDef cause fill:#fdd,stroke:#c00,color:#000\n")
	_, err := io.WriteString(out, chart.String())
	return err
}

type flowchart struct {
	strings.Builder
	groups *summary.Summary
	ids    map[*diagnose.Node]int
}

func (c *flowchart) branch(b *view.Branch) (id int) {
	if b.Repeated {
		return c.ids[b.Node]
	}
	id = len(c.ids) + 1
	c.ids[b.Node] = id
	fmt.Fprintf(c, "  object%d[%s]\n", id, label(append([]string{b.Object.String(), andAlike(b.Alike)}, b.Object.AllFinalizers()...)...))
	for _, cause := range b.Leaves {
		fmt.Fprintf(c, "  object%d -.-> cause%d\n", id, c.groups.GroupOf(cause).Number)
	}
	for _, child := range b.Branches {
		fmt.Fprintf(c, "  object%d -->|%s| object%d\n", id, child.Verb(), c.branch(child))
	}
	return id
}

// label writes as an entity whatever could be Mermaid, Markdown or HTML.
func label(lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		if line != "" && text.Len() > 0 {
			text.WriteString("<br>")
		}
		for _, r := range safetext.Line(line) {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ./-", r) {
				text.WriteRune(r)
			} else {
				fmt.Fprintf(&text, "#%d;", r)
			}
		}
	}
	return `"` + text.String() + `"`
}
