package view

import (
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/task"
)

// fewOffers is how many commands are shown.
const fewOffers = 10

// Reaching adds a reader's connection flags to each command of the remedies that a task has kept. Whoever wrote them
// could not know those, and of a flag that is repeated the last one counts. A remedy's first line is its advice.
func Reaching(causes []task.Cause, flags []string) []task.Cause {
	return Each(causes, func(cause task.Cause) task.Cause {
		lines := strings.Split(cause.Remedy, "\n")
		for i := 1; i < len(lines); i++ {
			lines[i] = strings.Join(append([]string{lines[i]}, Each(flags, safetext.Word)...), " ")
		}
		cause.Remedy = strings.Join(lines, "\n")
		return cause
	})
}

// Offers are the first commands that would clean up what a plan leaves or strips.
type Offers struct {
	Commands []string
	// Remarks say where to find each VALUE in them.
	Remarks []string
	// More counts the commands that are left out.
	More int
}

// OffersOf keeps the commands apart from the prose, so that they can be pasted.
func OffersOf(all []resolve.Offer) Offers {
	shown := Offers{More: max(0, len(all)-fewOffers)}
	for _, offer := range all[:len(all)-shown.More] {
		shown.Commands = append(shown.Commands, offer.Command)
		for _, missing := range offer.MissingConfig {
			if remark := WhereToFind(missing); !slices.Contains(shown.Remarks, remark) {
				shown.Remarks = append(shown.Remarks, remark)
			}
		}
	}
	return shown
}
