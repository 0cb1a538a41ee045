package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/invoke"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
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
	steps := batch.Map(atOnce, nodes, func(n *diagnose.Node) []*Step { return s.decideObject(ctx, previews, n) })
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
		}
		if err != nil {
			step.set(Leave, "it cannot be read: "+err.Error())
			step.unread = true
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
	dependents, _, _ := s.scope.Dependents(ctx, owner)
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

// decide words the policy's decision, which the pipeline will come to again.
func (s *Session) decide(step *Step, c *remove.Case) {
	step.Rule = c.Rule.ID()
	decision := c.Decision
	forbidden := s.checks.Forbidden(c)
	acts := decision.Action == policy.Clean || decision.Action == policy.Strip

	switch {
	case c.Finalizer == marks.GuardFinalizer:
		step.set(Await, "the credential guard removes it")
	case diagnose.OnlyWaits(c.Finalizer) && (forbidden || !acts):
		step.set(Await, "Kubernetes removes it")
	case decision.Reason == deadletter.PolicyError:
		step.set(Leave, "its policy has to be corrected: "+decision.Message)
	case decision.Action == policy.Ignore:
		step.set(Leave, decision.Message)
	case forbidden:
		step.set(Leave, "it is protected, so stripping it takes --strip --allow-protected "+c.Finalizer)
	case decision.Action == policy.Clean:
		step.set(Clean, decision.Message+", then release"+s.ifThatFails(c.Rule))
		step.Handler = c.Rule.HandlerName()
		step.deletesDependents = s.checks.DeletesDependents(c)
		if destruction := s.Catalog.Destroys(c.Object, c.Finalizer); destruction.What != "" {
			step.Notes = append(step.Notes, "The cleanup destroys "+destruction.String()+".")
		}
	case decision.Action == policy.Strip:
		step.set(Strip, "strip with no cleanup")
		step.Notes = []string{costOfStripping(s.Catalog.Lookup(c.Finalizer))}
	default:
		step.set(Leave, "no handler can clean up after it; --strip removes it regardless")
	}
}

func (s *Session) ifThatFails(rule *policy.Rule) string {
	if s.Strip {
		return "; strip if that fails"
	}
	var reasons []string
	for _, reason := range rule.OnDeadLetter.Reasons {
		if policy.Strips(rule, s.checks.Overrides.Strip, reason) {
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
	call := invoke.Call{
		Cluster: s.Cluster, Task: &task.Task{Target: step.target}, Object: c.Object,
		Config: c.Rule.Handler.Config, Kubernetes: remove.ReadOnly(s.Client),
	}
	result, err := call.To(ctx, func(ctx context.Context, request workers.Request) (workers.Result, error) {
		resources, err := planner.Plan(ctx, request)
		return workers.Result{Outcome: workers.Pending, Remaining: resources}, err
	})
	step.Deletes = result.Remaining
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer in time")
	}
	if err != nil {
		step.Notes = append(step.Notes, fmt.Sprintf("The cleanup is likely to fail: %s", err))
	}
}
