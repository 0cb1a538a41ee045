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

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
)

const casesAtOnce = 32

// Action is the first thing that a policy would do, once any head start is over.
type Action string

// The actions.
const (
	Clean    Action = "Clean"
	Strip    Action = "Strip"
	Escalate Action = "Escalate"
	Wait     Action = "Wait"
	Ignore   Action = "Ignore"
)

// Item is the forecast for one finalizer on one object.
type Item struct {
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	Rule      string                 `json:"rule"`
	Action    Action                 `json:"action"`
	Message   string                 `json:"message"`

	rule *policy.Rule
}

// Of covers one namespace, or the cluster if namespace is empty.
func Of(ctx context.Context, client *kube.Client, known *catalog.Catalog, rules *policy.Set, namespace string) (items []Item, warnings []string, err error) {
	objects, warnings, err := diagnose.Diagnoser{Client: client, Catalog: known}.Terminating(ctx, namespace)
	if err != nil {
		return nil, warnings, err
	}
	var targets []task.Target
	// Consent takes the checks past the head start, and permits nothing else.
	pastHeadStart := &remove.Consent{Tasks: map[string]bool{}}
	for _, object := range objects {
		for _, finalizer := range object.AllFinalizers() {
			if target := task.On(object, finalizer); finalizer != marks.GuardFinalizer {
				targets, pastHeadStart.Tasks[target.ID()] = append(targets, target), true
			}
		}
	}
	checks := remove.New(remove.Config{Client: client, Catalog: known, Consent: pastHeadStart, Rules: func() remove.Rules { return rules }})

	items = make([]Item, len(targets))
	var cases errgroup.Group
	cases.SetLimit(casesAtOnce)
	for i, target := range targets {
		cases.Go(func() error {
			items[i] = one(ctx, checks, target)
			return nil
		})
	}
	_ = cases.Wait()
	items = slices.DeleteFunc(items, func(item Item) bool { return item.Action == "" })
	slices.SortStableFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.String(), b.Object.String()))
	})
	return items, append(warnings, overBudget(rules, items)...), nil
}

// one has no Action if the finalizer has gone meanwhile.
func one(ctx context.Context, checks *remove.Remover, target task.Target) Item {
	item := Item{Object: target.Object(), Finalizer: target.Finalizer}
	c, err := checks.Examine(ctx, target)
	if errors.Is(err, remove.ErrDone) {
		return item
	}
	if err == nil {
		if item.rule = c.Rule; c.Rule != nil {
			item.Rule = c.Rule.ID()
		}
		item.Action, item.Message, err = decide(ctx, checks, c)
	}
	if wait, ok := errors.AsType[*task.Wait](err); ok && wait.Reason == task.Ignored {
		item.Action, item.Message = Ignore, "ignore"
	} else if err != nil {
		item.Action, item.Message = Wait, "wait: "+err.Error()
	} else if left := time.Until(remove.Due(c.Object.DeletionTimestamp.Time, c.Rule)); left > 0 {
		item.Message = "in " + duration.HumanDuration(left) + ", " + item.Message
	}
	return item
}

func decide(ctx context.Context, checks *remove.Remover, c *remove.Case) (Action, string, error) {
	if err := checks.MayAct(ctx, c); err != nil {
		return "", "", err
	}
	switch rule := c.Rule; {
	case c.RuleErr != nil:
		return Escalate, "escalate: " + c.RuleErr.Error(), nil
	case rule == nil && checks.Catalog.Protected(c.Finalizer):
		return Escalate, "escalate: it is protected", nil
	case rule == nil:
		return Escalate, "escalate: no rule matches", nil
	case rule.Handler != nil:
		if !rule.CleanWhenCRDDeleted {
			if why, err := checks.DeletedWithCRD(ctx, c.Object); why != "" || err != nil {
				return Escalate, "escalate: " + why, err
			}
		}
		return Clean, "clean with " + rule.Handler.Name + ifThatFails(rule.OnDeadLetter), checks.MayClean(ctx, c)
	case rule.OnDeadLetter.Strips(policy.NoHandler):
		return Strip, "strip with no cleanup" + delay(rule.OnDeadLetter), checks.MayRemove(ctx, c)
	}
	return Escalate, "escalate: the rule names no handler", nil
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
		wanted, budget := map[Action]int{}, policy.Budget{}
		for _, item := range items {
			if item.rule != nil && item.rule.Policy == p.Name {
				wanted[item.Action]++
				budget = item.rule.Budget
			}
		}
		warn := func(noun string, wanted, allowed int) {
			if wanted > allowed {
				warnings = append(warnings, fmt.Sprintf("policy %s allows %d %s per %s and would need %d; the rest would wait for approval", p.Name, allowed, noun, budget.Per, wanted))
			}
		}
		warn("cleanups", wanted[Clean], budget.Cleanups)
		warn("strips", wanted[Strip], budget.Strips)
	}
	return warnings
}
