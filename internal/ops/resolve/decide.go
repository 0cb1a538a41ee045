package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/pipeline/forecast"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
)

// judgedAtOnce is large because objects that are judged together share one read of their namespace and their CRD.
const judgedAtOnce = 256

// decideNew gives a step to each finalizer that has none yet.
func (s *Session) decideNew(ctx context.Context, nodes []*diagnose.Node) {
	var objects, bodiless []*kube.Object
	readings := map[*kube.Object]kube.Reading{}
	for _, n := range nodes {
		if !slices.ContainsFunc(n.Finalizers, func(f diagnose.Finalizer) bool { return s.undecided(task.On(n.Object, f.Name)) }) {
			continue
		}
		objects = append(objects, n.Object)
		readings[n.Object] = kube.Reading{Object: n.Object}
		if n.Object.Body == nil {
			bodiless = append(bodiless, n.Object)
		}
	}
	for i, reading := range s.Client.Reread(ctx, bodiless) {
		readings[bodiless[i]] = reading
	}
	decisions := batch.Map(judgedAtOnce, objects, func(seen *kube.Object) []decision { return s.decideObject(ctx, seen, readings[seen]) })

	fresh := slices.DeleteFunc(slices.Concat(decisions...), func(d decision) bool { return !s.undecided(d.step.target) })
	if s.Preview {
		s.previewAll(ctx, fresh)
	}
	for _, d := range fresh {
		s.decided[d.step.target.ID()] = d.step
	}
}

// decision is a step with the case that it rests on, which is nil if that could not be read.
type decision struct {
	step   *Step
	judged *remove.Case
}

func (s *Session) undecided(target task.Target) bool {
	step := s.decided[target.ID()]
	return step == nil || step.unread
}

// decideObject has no steps for an object that has gone since it was seen.
func (s *Session) decideObject(ctx context.Context, seen *kube.Object, now kube.Reading) (decisions []decision) {
	if kube.Absent(now.Err) {
		return nil
	}
	for _, finalizer := range seen.AllFinalizers() {
		step := &Step{Finalizer: finalizer, target: task.On(seen, finalizer)}
		c, err := s.judge(ctx, now, finalizer)
		if err != nil {
			step.set(Leave, "it cannot be read: "+err.Error())
			step.unread = true
		} else {
			s.decide(step, c)
		}
		if step.Action == Clean && !c.Inspects() {
			step.Notes = append(s.uninstallWarning(ctx, c), step.Notes...)
		}
		if step.Acts() {
			for _, effect := range s.Catalog.SetsOff(c.Object, c.Namespace, finalizer) {
				step.Notes = append(step.Notes, "WARNING: removing it sets off "+effect+".")
			}
		}
		decisions = append(decisions, decision{step, c})
	}
	if i := slices.IndexFunc(decisions, func(d decision) bool { return d.step.Acts() }); i >= 0 {
		first := decisions[i].step
		first.Notes = append(first.Notes, s.collateral(ctx, seen)...)
		if seen.Kind.Group == "" && seen.Kind.Kind == "Node" {
			first.Notes = append(first.Notes, "Once the Node has gone, Kubernetes force-deletes any Pod on it, running or not.")
		}
	}
	return decisions
}

func (s *Session) judge(ctx context.Context, now kube.Reading, finalizer string) (*remove.Case, error) {
	if now.Err != nil {
		return nil, now.Err
	}
	return s.checks.Judge(ctx, now.Object, finalizer)
}

// uninstallWarning is for the cleanup of an object that nobody may have meant to delete.
func (s *Session) uninstallWarning(ctx context.Context, c *remove.Case) []string {
	why, err := s.checks.DeletedWithCRD(ctx, c)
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
	step.Stakes = c.Stakes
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
	case c.Inspects():
		step.set(Clean, forecast.Cleaning(c))
		step.Handler = catalog.Inspect
	case decision.Action == policy.Clean:
		step.set(Clean, decision.Message+", then release"+s.ifThatFails(c.Rule))
		step.Handler = c.Rule.HandlerName()
		step.deletesDependents = s.checks.DeletesDependents(c)
		if destroyed := c.Entry.Destroys(c.Stakes); destroyed != "" {
			step.Notes = append(step.Notes, "The cleanup destroys "+destroyed+".")
		}
		s.checkConfig(step, c)
	case decision.Action == policy.Strip:
		step.set(Strip, forecast.Stripping)
		step.Notes = []string{costOfStripping(c.Entry, c.Stakes)}
		s.offer(step, c)
	default:
		step.set(Leave, "no handler can clean up after it; --strip removes it regardless")
		s.offer(step, c)
	}
	step.stripsOnFailure = step.Action == Clean && (s.Strip || len(s.stripReasons(c.Rule)) > 0)
	step.drains = s.checks.Drains(c, cmp.Or(step.Handler, step.OptionalHandler))
}

func (s *Session) ifThatFails(rule *policy.Rule) string {
	if s.Strip {
		return "; strip if that fails"
	}
	if reasons := s.stripReasons(rule); len(reasons) > 0 {
		return "; strip if " + strings.Join(reasons, " or ")
	}
	return ""
}

// stripReasons are the failures after which the rule itself has the session strip.
func (s *Session) stripReasons(rule *policy.Rule) (reasons []string) {
	for _, reason := range rule.OnDeadLetter.Reasons {
		if policy.Strips(rule, s.checks.Overrides.Strip, reason) {
			reasons = append(reasons, string(reason))
		}
	}
	return reasons
}

func costOfStripping(entry *catalog.Entry, stakes catalog.Stakes) string {
	if entry.Forcing == "" && !entry.ReadsBody() && len(stakes.LeftBehind) == 0 {
		return "What it guards is unknown, and may be left behind."
	}
	return "If it is stripped, " + entry.Cost(stakes) + "."
}
