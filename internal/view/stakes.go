package view

import (
	"fmt"
	"strings"

	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/safetext"
)

// typesRoom is how many characters name the types of resource that are at stake.
const typesRoom = 28

// StakeCount is how many objects have one stake, in words.
type StakeCount struct {
	Stake summary.Stake
	Text  string
}

// CountStakes leaves out the stakes that no object has.
func CountStakes(stakes summary.Stakes) (counts []StakeCount) {
	add := func(stake summary.Stake, count int, what string) {
		if count > 0 {
			counts = append(counts, StakeCount{stake, fmt.Sprint(count, " ", what)})
		}
	}
	add(summary.Leaks, stakes.Leak, "would leak ("+someTypes(stakes.Types)+")")
	add(summary.Protected, stakes.Protected, "protected")
	add(summary.Unknown, stakes.Unknown, "unknown")
	add(summary.NothingToClean, stakes.NothingToClean, "nothing to clean")
	return counts
}

// StakesText is [CountStakes] on one line.
func StakesText(stakes summary.Stakes) string {
	return strings.Join(Each(CountStakes(stakes), func(count StakeCount) string { return count.Text }), ", ")
}

func someTypes(types []string) (text string) {
	for i, name := range types {
		switch {
		case i == 0:
			text = safetext.Clip(name, typesRoom)
		case len(text+name) > typesRoom:
			return text + ", …"
		default:
			text += ", " + name
		}
	}
	return text
}
