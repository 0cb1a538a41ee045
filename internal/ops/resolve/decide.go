package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/dispatch"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// previewTimeout bounds the asking of all handlers what they would delete.
const previewTimeout = 30 * time.Second

// decideNew gives a step to each finalizer that has none yet.
func (s *Session) decideNew(ctx context.Context, nodes []*diagnose.Node) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *diagnose.Node) bool {
		return !slices.ContainsFunc(n.Finalizers, func(f diagnose.Finalizer) bool { return s.undecided(task.On(n.Object, f.Name)) })
	})
	previews, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	steps := make([][]*Step, len(nodes))
	inParallel(nodes, func(i int, n *diagnose.Node) { steps[i] = s.decideObject(ctx, previews, n) })
	for _, step := range slices.Concat(steps...) {
		if s.undecided(step.target) {
			s.decided[step.target.ID()] = step
		}
	}
}

func (s *Session) undecided(target task.Target) bool {
	step := s.decided[target.ID()]
	return step == nil || step.unread
}

// decideObject has no steps for an object that has gone meanwhile.
func (s *Session) decideObject(ctx, previews context.Context, n *diagnose.Node) (steps []*Step) {
	object, err := s.Client.Get(ctx, n.Object.Kind, n.Object.Namespace, n.Object.Name)
	for _, finalizer := range n.Finalizers {
		step := &Step{Finalizer: finalizer.Name, target: task.On(n.Object, finalizer.Name)}
		var c *remove.Case
		if err == nil {
			c, err = s.checks.Judge(ctx, object, finalizer.Name)
		}
		if kube.Absent(err) {
			return nil
		} else if err != nil {
			step.Action, step.Message, step.unread = Leave, "it cannot be read: "+err.Error(), true
		} else {
			s.decide(step, c)
		}
		if step.Action == Clean {
			step.Notes = append(s.uninstallWarning(ctx, object), step.Notes...)
		}
		if step.Action == Clean && s.Preview {
			s.preview(previews, step, c)
		}
		steps = append(steps, step)
	}
	if i := slices.IndexFunc(steps, (*Step).acts); i >= 0 {
		steps[i].Notes = append(steps[i].Notes, s.collateral(ctx, n.Object)...)
		if n.Object.Kind.Group == "" && n.Object.Kind.Kind == "Node" {
			steps[i].Notes = append(steps[i].Notes, "Once the Node has gone, Kubernetes force-deletes any Pod on it, running or not.")
		}
	}
	return steps
}

// uninstallWarning is for the cleanup of an object that nobody may have meant to delete.
func (s *Session) uninstallWarning(ctx context.Context, object *kube.Object) []string {
	why, err := s.checks.DeletedWithCRD(ctx, object)
	switch {
	case err != nil:
		return []string{"It may have been deleted only because its CRD was: cannot " + err.Error()}
	case why != "":
		return []string{"WARNING: " + why + ". Uninstalling an operator does that; the cleanup destroys what the object stands for."}
	}
	return nil
}

// collateral says what garbage collection takes once an owner has gone.
func (s *Session) collateral(ctx context.Context, owner *kube.Object) []string {
	dependents, _ := s.checks.Dependents(ctx, owner)
	dependents = slices.DeleteFunc(dependents, func(d *kube.Object) bool { return d.Terminating() || len(d.OwnerReferences) > 1 })
	if len(dependents) == 0 || slices.Contains(owner.Finalizers, metav1.FinalizerOrphanDependents) {
		return nil
	}
	what := slices.MinFunc(dependents, func(a, b *kube.Object) int { return strings.Compare(a.String(), b.String()) }).String()
	if len(dependents) > 1 {
		what += fmt.Sprintf(" and %d more", len(dependents)-1)
	}
	return []string{"What it owns goes with it: " + what + "."}
}

func (s *Session) decide(step *Step, c *remove.Case) {
	rule, entry := c.Rule, s.Catalog.Lookup(c.Finalizer)
	if rule == nil {
		rule = &policy.Rule{}
	} else {
		step.Rule = rule.ID()
	}
	step.rule = rule
	forbidden := s.Catalog.Protected(c.Finalizer) && !rule.AllowProtected && !slices.Contains(s.AllowProtected, c.Finalizer)
	strips := s.stripsAfter(rule, policy.NoHandler)

	switch {
	case c.Finalizer == marks.GuardFinalizer:
		step.Action, step.Message = Await, "the credential guard removes it"
	case diagnose.OnlyWaits(c.Finalizer) && (forbidden || !strips && rule.Handler == nil):
		step.Action, step.Message = Await, "Kubernetes removes it"
	case c.RuleErr != nil:
		step.Action, step.Message = Leave, "its policy has to be corrected: "+c.RuleErr.Error()
	case rule.Ignore:
		step.Action, step.Message = Leave, "rule "+rule.ID()+" ignores it"
	case forbidden:
		step.Action, step.Message = Leave, "it is protected, so stripping it takes --strip --allow-protected "+c.Finalizer
	case rule.Handler != nil:
		step.Action, step.Handler, step.Message = Clean, rule.Handler.Name, "clean with "+rule.Handler.Name+", then release"+s.ifThatFails(rule)
		step.deletesDependents = entry != nil && len(entry.WaitsFor) > 0 && entry.Handler == rule.Handler.Name
		if destruction := s.Catalog.Destroys(c.Object, c.Finalizer); destruction.What != "" {
			step.Notes = append(step.Notes, "The cleanup destroys "+destruction.String()+".")
		}
	case strips:
		step.Action, step.Message, step.Notes = Strip, "strip with no cleanup", []string{costOfStripping(entry)}
	default:
		step.Action, step.Message = Leave, "no handler can clean up after it; --strip removes it regardless"
	}
}

// stripsAfter reports whether a dead letter is stripped. A strip that a rule
// delays is left to the service.
func (s *Session) stripsAfter(rule *policy.Rule, reason workers.Reason) bool {
	return s.Strip && reason != policy.PolicyError && reason != policy.UpdateRejected || rule.OnDeadLetter.Strips(reason) && rule.OnDeadLetter.After == 0
}

func (s *Session) ifThatFails(rule *policy.Rule) string {
	if s.Strip {
		return "; strip if that fails"
	}
	var reasons []string
	for _, reason := range rule.OnDeadLetter.Reasons {
		if s.stripsAfter(rule, reason) {
			reasons = append(reasons, string(reason))
		}
	}
	if len(reasons) == 0 {
		return ""
	}
	return "; strip if " + strings.Join(reasons, " or ")
}

func costOfStripping(entry *catalog.Entry) string {
	if entry == nil || entry.Forcing == "" {
		return "What it guards is unknown, and may be left behind."
	}
	return "If it is stripped, " + entry.Forcing + "."
}

// preview asks a handler what it would delete. The handler can only read.
func (s *Session) preview(ctx context.Context, step *Step, c *remove.Case) {
	planner, can := s.Handlers[step.Handler].(capability.Planner)
	if !can {
		return
	}
	body, err := c.Object.Redacted()
	if err == nil {
		var result workers.Result
		result, err = dispatch.Contain(ctx, func() (workers.Result, error) {
			resources, err := planner.Plan(ctx, workers.Request{
				Task: step.target.ID(), Cluster: s.Cluster, Object: c.Object.Reference(), Finalizer: c.Finalizer, Attempt: 1,
				Body: body, Config: c.Rule.Handler.Config, Kubernetes: s.checks.Related(&task.Task{Target: step.target}),
			})
			return workers.Result{Outcome: workers.Pending, Remaining: resources}, err
		})
		step.Deletes = result.Remaining
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer in time")
	}
	if err != nil {
		step.Notes = append(step.Notes, fmt.Sprintf("The cleanup is likely to fail: %s", err))
	}
}
