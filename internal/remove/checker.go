// Package remove is the only code that removes another's finalizer, and the
// safety checks that stand before it and before every cleanup.
package remove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task"
)

// ErrDone means that a task has nothing left to do: its object is gone, is not
// the one that was seen, is not being deleted, or has lost the finalizer.
var ErrDone = errors.New("the finalizer is no longer holding a deletion")

// Rules decides what is done about a finalizer. [policy.Set] is one.
type Rules interface {
	// Match's error is also the rule's Err.
	Match(object *kube.Object, namespaceLabels map[string]string, finalizer string) (*policy.Rule, error)
	Foresee(kind kube.Kind, namespace, finalizer string) (rule *policy.Rule, certain bool)
	Version() string
}

// Scope is the part of a cluster that a process answers for.
type Scope interface {
	// Excludes says why a target is none of its business, or is empty.
	Excludes(task.Target) string
	// Terminating returns the objects being deleted that name an owner, and the
	// kinds in which there may be more. It may lag behind.
	Terminating(ctx context.Context, owner *kube.Object) ([]*kube.Object, []kube.Gap, error)
	// DeletedBy is a time on this process's clock by which an object's deletion had begun. Now will do.
	DeletedBy(*kube.Object) time.Time
}

// Overrides are the checks that a person's command sets aside. The service has none.
type Overrides struct {
	HeadStart bool
	Budgets   bool
	// Approval takes the confirmed plan for the approval that a rule requires.
	Approval bool
	// Uninstall allows the cleanup of an object that was deleted along with its CRD.
	Uninstall bool
	Strip     policy.StripMode
	// Protected has the finalizers that were named exactly.
	Protected []string
}

// ByPerson is what every confirmed command sets aside, with its own way of stripping.
func ByPerson(strip policy.StripMode, protected []string) Overrides {
	return Overrides{HeadStart: true, Budgets: true, Approval: true, Uninstall: true, Strip: strip, Protected: protected}
}

// Config is what a [Checker] works with.
type Config struct {
	Client  *kube.Client
	Catalog *catalog.Catalog
	// Rules returns today's rules.
	Rules     func() Rules
	Scope     Scope
	Overrides Overrides
	// Working, if set, says how a finalizer's controller shows that it is at work on an object, or is empty.
	Working func(ctx context.Context, object *kube.Object, finalizer string) string
}

// Checker says what may be done, and changes nothing. It is safe for concurrent use.
type Checker struct {
	Config
	reads *reads
}

// NewChecker returns a Checker.
func NewChecker(config Config) *Checker {
	return &Checker{Config: config, reads: newReads(config.Client)}
}

// Case is a task as the cluster and the rules have it now.
type Case struct {
	Object    *kube.Object
	Finalizer string
	// Namespace is nil outside a namespace, and if the namespace has vanished.
	Namespace *kube.Object
	// Entry is what the catalog knows of the finalizer, and Stakes its answer for this object.
	Entry  *catalog.Entry
	Stakes catalog.Stakes
	// Rule is nil if none matches.
	Rule     *policy.Rule
	Decision policy.Decision
	// Policy is the version of the rules that were asked.
	Policy string

	// cleaning is set by [Case.forCleanup].
	cleaning bool
}

// Target is what the case is about.
func (c *Case) Target() task.Target { return task.On(c.Object, c.Finalizer) }

// Home is the namespace that the object is in, or is. It may be nil.
func (c *Case) Home() *kube.Object {
	if c.Object.Kind.Is(kube.Namespaces) {
		return c.Object
	}
	return c.Namespace
}

// Inspects reports whether the decision is to release the finalizer with no cleanup, as none is needed.
func (c *Case) Inspects() bool {
	return c.Decision.Action == policy.Clean && c.Rule.HandlerName() == catalog.Inspect
}

// Examine reads a target's case, or fails with [ErrDone].
func (k *Checker) Examine(ctx context.Context, target task.Target) (*Case, error) {
	// The namespace is read meanwhile, to save a round trip.
	var namespace *kube.Object
	var reading errgroup.Group
	reading.Go(func() (err error) {
		namespace, err = k.namespace(ctx, target.Namespace)
		return err
	})
	object, err := Blocked(ctx, k.reads, target)
	namespaceErr := reading.Wait()
	if err := cmp.Or(err, namespaceErr); err != nil {
		return nil, err
	}
	return k.caseOf(object, namespace, target.Finalizer), nil
}

// Getter reads one object afresh. [kube.Client] is one.
type Getter interface {
	Get(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error)
}

// Blocked returns the object whose deletion a target's finalizer still holds
// up, or fails with [ErrDone].
func Blocked(ctx context.Context, cluster Getter, target task.Target) (*kube.Object, error) {
	if kube.IsView(target.Kind.GroupKind()) {
		return nil, ErrDone
	}
	object, err := cluster.Get(ctx, target.Kind, target.Namespace, target.Name)
	switch {
	case kube.Absent(err):
		return nil, ErrDone
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", target.Object(), err)
	case object.Namespace != target.Namespace:
		// A forged task could otherwise have another namespace checked for a hold.
		return nil, ErrDone
	case string(object.UID) != target.UID:
		return nil, ErrDone
	case !object.Terminating():
		return nil, ErrDone
	case !slices.Contains(object.AllFinalizers(), target.Finalizer):
		return nil, ErrDone
	}
	return object, nil
}

// Judge builds the case of an object that has been read already.
func (k *Checker) Judge(ctx context.Context, object *kube.Object, finalizer string) (*Case, error) {
	namespace, err := k.namespace(ctx, object.Namespace)
	if err != nil {
		return nil, err
	}
	return k.caseOf(object, namespace, finalizer), nil
}

// namespace is read afresh, since a hold must work the moment it is set.
func (k *Checker) namespace(ctx context.Context, name string) (*kube.Object, error) {
	if name == "" {
		return nil, nil
	}
	namespace, err := k.reads.namespaces.Do(ctx, name)
	if err != nil && !errors.Is(err, kube.ErrNotFound) {
		return nil, fmt.Errorf("look for a hold on namespace %s: %w", name, err)
	}
	return namespace, nil
}

func (k *Checker) caseOf(object, namespace *kube.Object, finalizer string) *Case {
	rules := k.Rules()
	c := &Case{Object: object, Finalizer: finalizer, Namespace: namespace, Policy: rules.Version()}
	c.Rule, _ = rules.Match(object, cmp.Or(namespace, &kube.Object{}).Labels, finalizer)
	c.Entry = k.Catalog.Lookup(object.Kind, finalizer)
	c.Stakes = c.Entry.Stakes(object, namespace)
	k.decide(c)
	return c
}

func (k *Checker) decide(c *Case) {
	c.Decision = policy.Decide(c.Rule, k.Overrides.Strip)
	// A release judges each version that it patches, so this holds for that very one.
	if c.Inspects() && c.Stakes.NothingToClean == "" {
		c.Decision = policy.Refuse(c.Rule, k.Overrides.Strip, c.Stakes.Refusal())
	}
}

// IfEnforced is the case as it would be if its rule did not only observe. It is
// for telling people: a removal judges the object again, by the real rules.
func (k *Checker) IfEnforced(c *Case) *Case {
	if c.Decision.Action != policy.Observe {
		return c
	}
	enforced := *c
	enforced.Rule = new(*c.Rule)
	enforced.Rule.Observe = false
	k.decide(&enforced)
	return &enforced
}

// Due is when the owning controller's head start ends. The rule may be nil.
func (k *Checker) Due(deletionTimestamp time.Time, rule *policy.Rule) time.Time {
	if k.Overrides.HeadStart {
		return time.Time{}
	}
	return Due(deletionTimestamp, rule)
}

// Due is [Checker.Due] with no override.
func Due(deletionTimestamp time.Time, rule *policy.Rule) time.Time {
	if rule == nil {
		return deletionTimestamp.Add(policy.DefaultAfter)
	}
	return deletionTimestamp.Add(rule.After)
}

// Strips reports whether a person, or else the case's rule, wants a dead letter stripped.
func (k *Checker) Strips(c *Case, t *task.Task) bool {
	return policy.Strips(c.Rule, k.Overrides.Strip, t.Dead.Reason)
}
