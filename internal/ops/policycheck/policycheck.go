// Package policycheck says what a set of policies would do to the deletions that
// are waiting now. It asks the checks that the workers ask, and changes nothing.
package policycheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

const casesAtOnce = 32

// Wait is the action of an item that a safety check refuses for now.
const Wait policy.Action = "Wait"

// Item is the forecast for one finalizer on one object.
type Item struct {
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	Rule      string                 `json:"rule"`
	Action    policy.Action          `json:"action"`
	Message   string                 `json:"message"`

	rule *policy.Rule
}

// Of covers one namespace, or the cluster if namespace is empty.
func Of(ctx context.Context, client *kube.Client, known *catalog.Catalog, rules *policy.Set, namespace string) ([]Item, []string, error) {
	objects, warnings, err := diagnose.Diagnoser{Client: client, Catalog: known}.Terminating(ctx, namespace)
	if err != nil {
		return nil, warnings, err
	}
	var subjects []subject
	for i, reading := range client.Reread(ctx, objects) {
		subjects = append(subjects, subjectsOf(objects[i], reading)...)
	}
	listing := remove.NewListing(client)
	if namespace == "" {
		listing.Widen()
	}
	checker := remove.NewChecker(remove.Config{
		Client: client, Catalog: known, Rules: func() remove.Rules { return rules },
		Scope: listing, Overrides: remove.Overrides{HeadStart: true},
	})

	items := batch.Map(casesAtOnce, subjects, func(s subject) Item { return forecast(ctx, checker, s) })
	slices.SortStableFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.String(), b.Object.String()))
	})
	return items, append(warnings, overBudget(rules, items)...), nil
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

func forecast(ctx context.Context, checker *remove.Checker, s subject) Item {
	item := Item{Object: s.Object(), Finalizer: s.Finalizer}
	if s.now.Err != nil {
		return item.is(Wait, fmt.Sprintf("wait: read %s: %s", item.Object, s.now.Err))
	}
	c, err := checker.Judge(ctx, s.now.Object, s.Finalizer)
	if err == nil {
		item.rule = c.Rule
		item.Rule = c.Rule.ID()
		err = checker.MayProceed(ctx, c)
	}

	_, givenUp := errors.AsType[*workers.Error](err)
	switch {
	case givenUp:
		return item.is(policy.Escalate, startsIn(c)+"escalate: "+err.Error())
	case err != nil && task.AsWait(err).Reason == task.Ignored:
		return item.is(policy.Ignore, "ignore")
	case err != nil:
		return item.is(Wait, "wait: "+err.Error())
	}
	return item.is(c.Decision.Action, startsIn(c)+describe(c, checker.Catalog))
}

func (item Item) is(action policy.Action, message string) Item {
	item.Action = action
	item.Message = message
	return item
}

func startsIn(c *remove.Case) string {
	left := time.Until(remove.Due(c.Object.DeletionTimestamp.Time, c.Rule))
	if left <= 0 {
		return ""
	}
	return "in " + duration.HumanDuration(left) + ", "
}

func describe(c *remove.Case, known *catalog.Catalog) string {
	switch {
	case c.Inspects():
		return "release, as there is nothing to clean: " + c.Stakes.NothingToClean
	case c.Decision.Action == policy.Clean:
		return c.Decision.Message + ifThatFails(c.Rule.OnDeadLetter)
	case c.Decision.Action == policy.Strip:
		return "strip with no cleanup" + delay(c.Rule.OnDeadLetter)
	case c.Rule == nil && known.Protected(c.Object.Kind, c.Finalizer):
		return "escalate: it is protected"
	}
	return "escalate: " + c.Decision.Message
}

func ifThatFails(then policy.OnDeadLetter) string {
	if !then.Strip {
		return ", else escalate"
	}
	reasons := make([]string, len(then.Reasons))
	for i, reason := range then.Reasons {
		reasons[i] = string(reason)
	}
	return "; if " + strings.Join(reasons, " or ") + ", strip" + delay(then)
}

func delay(then policy.OnDeadLetter) string {
	if then.After == 0 {
		return ""
	}
	return " after " + duration.HumanDuration(then.After)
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
