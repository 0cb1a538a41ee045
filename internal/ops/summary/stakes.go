package summary

import (
	"cmp"
	"slices"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/workers"
)

// Stake is what stripping an object's finalizers would cost.
type Stake string

// The stakes.
const (
	// Leaks leaves behind something that the catalog names.
	Leaks Stake = "Leaks"
	// Protected can lose data or strand objects.
	Protected Stake = "Protected"
	// Unknown is shown neither to leak nor not to.
	Unknown Stake = "Unknown"
	// NothingToClean is proved by the object's own fields.
	NothingToClean Stake = "NothingToClean"
	// OnlyWaits has no finalizer that stands for a cleanup.
	OnlyWaits Stake = "OnlyWaits"
)

var gravestFirst = []Stake{Leaks, Protected, Unknown, NothingToClean, OnlyWaits}

func compareStakes(a, b Stake) int {
	return cmp.Compare(slices.Index(gravestFirst, a), slices.Index(gravestFirst, b))
}

func graverFirst(a, b *diagnose.Node) int { return compareStakes(StakeOf(a), StakeOf(b)) }

// StakeOf is the gravest under any of an object's finalizers.
func StakeOf(n *diagnose.Node) Stake {
	stakes := []Stake{OnlyWaits}
	for _, finalizer := range n.Finalizers {
		stakes = append(stakes, stakeUnder(finalizer))
	}
	return slices.MinFunc(stakes, compareStakes)
}

func stakeUnder(finalizer diagnose.Finalizer) Stake {
	switch {
	case len(finalizer.LeftBehind) > 0:
		return Leaks
	case finalizer.Protected:
		return Protected
	case finalizer.NothingToClean != "":
		return NothingToClean
	case diagnose.OnlyWaits(finalizer.Name):
		return OnlyWaits
	}
	return Unknown
}

// LeftBehind is all that the catalog names under an object's finalizers.
func LeftBehind(n *diagnose.Node) (resources []workers.Resource) {
	for _, finalizer := range n.Finalizers {
		resources = append(resources, finalizer.LeftBehind...)
	}
	return resources
}

// Stakes counts objects by their [Stake].
type Stakes struct {
	Leak           int `json:"leak"`
	Protected      int `json:"protected"`
	Unknown        int `json:"unknown"`
	NothingToClean int `json:"nothingToClean"`
	// Types are those of the resources that would leak, each once.
	Types []string `json:"types,omitempty"`
}

// StakesOf counts some objects.
func StakesOf(nodes []*diagnose.Node) (stakes Stakes) {
	count := map[Stake]int{}
	seen := map[string]bool{}
	for _, n := range nodes {
		count[StakeOf(n)]++
		for _, resource := range LeftBehind(n) {
			if !seen[resource.Type] {
				stakes.Types = append(stakes.Types, resource.Type)
			}
			seen[resource.Type] = true
		}
	}
	return Stakes{count[Leaks], count[Protected], count[Unknown], count[NothingToClean], stakes.Types}
}
