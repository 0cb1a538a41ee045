package render

import (
	"fmt"

	"charm.land/lipgloss/v2"

	"github.com/lastrites/lastrites/internal/diagnose"
)

// fewFindings is how many findings of one sort are told one by one.
const fewFindings = 5

// findings numbers a graph's causes as a reader meets them.
type findings struct {
	all    []diagnose.Finding
	number map[*diagnose.Cause]int
}

// findingsOf also joins a crowd of findings of one sort, such as a thousand
// machines that each miss their own Hardware.
func findingsOf(causes []*diagnose.Cause) []diagnose.Finding {
	type sort struct {
		reason                   diagnose.Reason
		kind, finalizer, blocked string
	}
	sortOf := func(finding diagnose.Finding) sort {
		first := finding[0]
		return sort{first.Reason, first.Object.Kind, first.Finalizer, first.Blocks[0].Kind.String()}
	}
	separate := diagnose.Findings(causes)
	count := map[sort]int{}
	for _, finding := range separate {
		count[sortOf(finding)]++
	}
	var joined []diagnose.Finding
	position := map[sort]int{}
	for _, finding := range separate {
		key := sortOf(finding)
		if at, seen := position[key]; seen && count[key] > fewFindings {
			joined[at] = append(joined[at], finding...)
		} else {
			position[key] = len(joined)
			joined = append(joined, finding)
		}
	}
	return joined
}

func numbered(all []diagnose.Finding) findings {
	f := findings{all: all, number: map[*diagnose.Cause]int{}}
	for i, finding := range all {
		for _, cause := range finding {
			f.number[cause] = i + 1
		}
	}
	return f
}

func (p *page) heading(number int, finding diagnose.Finding) {
	first := finding[0]
	reason := fmt.Sprintf("[%d] %s:", number, first.Reason)
	p.wrap("", "    ", span{alarm, reason}, span{strong, first.Object.String()}, span{normal, andAlike(len(finding) - 1)})
	p.wrap("    ", "    ", span{normal, first.Message})
}

func (p *page) section(title string, style lipgloss.Style, items []string) {
	if len(items) > 0 {
		p.wrap("    ", "    ", span{strong, title})
	}
	for _, item := range items {
		p.wrap("    - ", "      ", span{style, item})
	}
}

func (p *page) remedy(finding diagnose.Finding) {
	title := "Remedy"
	if len(finding) > 1 {
		title = "Remedy, for the first of them"
	}
	p.wrap("    ", "    ", span{strong, title})
	p.wrap("      # ", "      # ", span{normal, finding[0].Steps.Advice})
	for _, command := range finding[0].Steps.Commands {
		p.command("      ", command)
	}
	if all := finding[0].Wholesale; all != nil && len(finding) > 1 {
		p.wrap("      # ", "      # ", span{normal, "Or for everything in the tree:"})
		p.command("      ", all.Commented())
	}
}

func andAlike(others int) string {
	if others == 0 {
		return ""
	}
	return fmt.Sprintf("and %d more like it", others)
}
