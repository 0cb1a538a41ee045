package policycheck

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/pipeline/forecast"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
)

const casesAtOnce = 32

// Item is the forecast for one finalizer on one object.
type Item struct {
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	Rule      string                 `json:"rule"`
	forecast.Forecast
	// Observed means that the forecast is for when the rule's policy is enforced.
	Observed bool `json:"observed,omitempty"`
	// Strip is nil unless the rule strips it, at once or if its cleanup fails.
	Strip *StripCost `json:"strip,omitempty"`

	rule *policy.Rule
}

// StripCost is what the catalog says of stripping one finalizer.
type StripCost struct {
	// Risk is empty if unknown.
	Risk catalog.Risk `json:"risk"`
	// Cost completes "if it is stripped, …".
	Cost string `json:"cost"`
	catalog.Stakes
}

func forecastAll(
	ctx context.Context, client *kube.Client, known *catalog.Catalog, rules *policy.Set, namespace string,
) ([]Item, []string, error) {
	objects, warnings, err := diagnose.Diagnoser{Client: client, Catalog: known}.Terminating(ctx, namespace)
	if err != nil {
		return nil, nil, err
	}
	var subjects []subject
	for i, reading := range client.Reread(ctx, objects) {
		subjects = append(subjects, subjectsOf(objects[i], reading)...)
	}
	listing := remove.NewListing(client)
	if namespace == "" {
		listing.Widen()
	}
	checker := remove.NewChecker(remove.Config{Client: client, Catalog: known, Rules: func() remove.Rules { return rules }, Scope: listing})

	items := batch.Map(casesAtOnce, subjects, func(s subject) Item { return itemOf(ctx, checker, s) })
	slices.SortStableFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.String(), b.Object.String()))
	})
	return items, warnings, nil
}

// subject is one finalizer, with its object as it is now.
type subject struct {
	task.Target
	now kube.Reading
}

// subjectsOf has none for an object that has gone since it was seen.
func subjectsOf(seen *kube.Object, now kube.Reading) (subjects []subject) {
	if kube.Absent(now.Err) {
		return nil
	}
	for _, finalizer := range cmp.Or(now.Object, seen).AllFinalizers() {
		if finalizer != marks.GuardFinalizer {
			subjects = append(subjects, subject{task.On(seen, finalizer), now})
		}
	}
	return subjects
}

func itemOf(ctx context.Context, checker *remove.Checker, s subject) Item {
	item := Item{Object: s.Object(), Finalizer: s.Finalizer}
	if s.now.Err != nil {
		item.Forecast = forecast.Waiting(fmt.Errorf("read %s: %w", item.Object, s.now.Err))
		return item
	}
	c, err := checker.Judge(ctx, s.now.Object, s.Finalizer)
	if err != nil {
		item.Forecast = forecast.Waiting(err)
		return item
	}
	item.rule = c.Rule
	item.Rule = c.Rule.ID()
	item.Observed = c.Decision.Action == policy.Observe
	item.Strip = stripCost(checker.IfEnforced(c))
	item.Forecast = forecast.Of(ctx, checker, c)
	if item.Action != forecast.Wait && item.Action != policy.Ignore {
		item.Message = startsIn(c) + item.Message
	}
	return item
}

func stripCost(c *remove.Case) *StripCost {
	ifItFails := c.Decision.Action == policy.Clean && c.Rule.OnDeadLetter.Strip && !c.Inspects()
	if c.Decision.Action != policy.Strip && !ifItFails {
		return nil
	}
	cost := &StripCost{Risk: c.Entry.Risk, Cost: c.Entry.Cost(c.Stakes), Stakes: c.Stakes}
	if c.Stakes.NothingToClean != "" {
		cost.Risk = catalog.None
	}
	return cost
}

func startsIn(c *remove.Case) string {
	left := time.Until(remove.Due(c.Object.DeletionTimestamp.Time, c.Rule))
	if left <= 0 {
		return ""
	}
	return "in " + duration.HumanDuration(left) + ", "
}

// overBudget takes each budget as unspent.
func overBudget(rules *policy.Set, items []Item) (warnings []string) {
	for _, p := range rules.Policies() {
		wanted := map[policy.Action]int{}
		var budget policy.Budget
		for _, item := range items {
			if item.rule != nil && item.rule.Policy == p.Name {
				wanted[item.Action]++
				budget = item.rule.Budget
			}
		}
		warn := func(noun string, wanted, allowed int) {
			if wanted > allowed {
				warnings = append(warnings, fmt.Sprintf("policy %s allows %d %s per %s and would need %d; the rest would wait for approval",
					p.Name, allowed, noun, budget.Per, wanted))
			}
		}
		warn("cleanups", wanted[policy.Clean], budget.Cleanups)
		warn("strips", wanted[policy.Strip], budget.Strips)
	}
	return warnings
}
