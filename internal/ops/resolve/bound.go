package resolve

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task"
)

// boundRules hold each confirmed step to the rule that its plan showed. A label that changes
// after the plan was made could otherwise turn a cleanup into a strip, or into another backend's.
type boundRules struct {
	rules
	// shown has the ID of each step's rule, by its task's.
	shown sync.Map
}

func (b *boundRules) bind(step *Step) { b.shown.Store(step.target.ID(), step.Rule) }

// Match gives an invalid rule in place of one that was not shown, since nothing cleans or strips by that.
func (b *boundRules) Match(object *kube.Object, namespaceLabels map[string]string, finalizer string) (*policy.Rule, error) {
	rule, err := b.rules.Match(object, namespaceLabels, finalizer)
	shown, confirmed := b.shown.Load(task.On(object, finalizer).ID())
	if err != nil || !confirmed || shown == rule.ID() {
		return rule, err
	}
	err = fmt.Errorf("it has changed since the plan was made, and its rule is now %s; plan again", cmp.Or(rule.ID(), "none"))
	return &policy.Rule{Policy: "resolve", Name: "changed", Err: err}, err
}
