// Package remove is the only code that removes a finalizer, and the safety
// checks that stand before it and before every cleanup.
package remove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// ErrDone means that a task has nothing left to do: its object is gone, is not
// the one that was seen, is not being deleted, or has lost the finalizer.
var ErrDone = errors.New("the finalizer is no longer holding a deletion")

// Rules decides what is done about a finalizer. [policy.Set] is one.
type Rules interface {
	Match(object *kube.Object, namespaceLabels map[string]string, finalizer string) (*policy.Rule, error)
	Foresee(kind kube.Kind, namespace, finalizer string) (rule *policy.Rule, certain bool)
	Version() string
}

// Consent is what a person has confirmed. It overrides head starts and budgets,
// and no other check.
type Consent struct {
	User string
	// Tasks are the IDs that it covers.
	Tasks          map[string]bool
	Strip          bool
	AllowProtected []string
}

// Config is what a [Remover] works with.
type Config struct {
	Client  *kube.Client
	Catalog *catalog.Catalog
	// Ledger may be nil if only the checks are used.
	Ledger *ledger.Ledger
	// Rules returns today's rules.
	Rules func() Rules
	// Consent is nil when policy acts alone.
	Consent *Consent
	// Watched is nil if every object is this process's business.
	Watched func(events.ObjectReference) bool
	// Terminating is nil in a process with no watcher, which then lists.
	Terminating Terminating
}

// Remover is safe for concurrent use.
type Remover struct {
	Config
	namespaces  *batch.Batcher[string, struct{}, *kube.Object]
	inventories *inventories
	definitions *batch.Batcher[schema.GroupResource, struct{}, *kube.Object]
	reviews     *batch.Batcher[kube.Access, struct{}, bool]
	granted     *cache.Expiring
}

// New returns a Remover.
func New(config Config) *Remover {
	r := &Remover{Config: config, granted: cache.NewExpiring()}
	r.namespaces = batch.New(func(name string, _ []struct{}) (*kube.Object, error) {
		return r.Client.Get(context.Background(), kube.Namespaces, "", name)
	})
	r.definitions = batch.New(func(resource schema.GroupResource, _ []struct{}) (*kube.Object, error) {
		return r.Client.Definition(context.Background(), resource)
	})
	r.reviews = batch.New(func(access kube.Access, _ []struct{}) (bool, error) {
		return r.Client.Allowed(context.Background(), access)
	})
	r.inventories = newInventories(r.Client)
	if r.Terminating == nil {
		r.Terminating = r.inventories
	}
	return r
}

// Actor is who the ledger says is acting.
func (r *Remover) Actor() string {
	if r.Consent != nil {
		return r.Consent.User
	}
	return ledger.ByPolicy
}

// Case is a task as the cluster and the rules have it now.
type Case struct {
	Object    *kube.Object
	Finalizer string
	// Namespace is nil outside a namespace, and if the namespace has vanished.
	Namespace *kube.Object
	// Rule is nil if none matches. RuleErr means that it must not be acted on.
	Rule    *policy.Rule
	RuleErr error
	// Policy is the version of the rules that were asked.
	Policy string
}

// Target is what the case is about.
func (c *Case) Target() task.Target { return task.On(c.Object, c.Finalizer) }

// Due is when the owning controller's head start ends.
func Due(deletionTimestamp time.Time, rule *policy.Rule) time.Time {
	if rule == nil {
		return deletionTimestamp.Add(policy.DefaultAfter)
	}
	return deletionTimestamp.Add(rule.After)
}

// Examine reads a target's case, or fails with [ErrDone].
func (r *Remover) Examine(ctx context.Context, target task.Target) (*Case, error) {
	object, err := Blocked(ctx, r.Client, target)
	if err != nil {
		return nil, err
	}
	return r.Judge(ctx, object, target.Finalizer)
}

// Blocked returns the object whose deletion a target's finalizer still holds
// up, or fails with [ErrDone].
func Blocked(ctx context.Context, client *kube.Client, target task.Target) (*kube.Object, error) {
	if kube.IsView(target.Kind.GroupKind()) {
		return nil, ErrDone
	}
	object, err := client.Get(ctx, target.Kind, target.Namespace, target.Name)
	switch {
	case kube.Absent(err):
		return nil, ErrDone
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", target.Object(), err)
	case string(object.UID) != target.UID, !object.Terminating(), !slices.Contains(object.AllFinalizers(), target.Finalizer):
		return nil, ErrDone
	}
	return object, nil
}

// Judge builds the case of an object that has been read already.
func (r *Remover) Judge(ctx context.Context, object *kube.Object, finalizer string) (*Case, error) {
	namespace, err := r.namespaceOf(ctx, object)
	if err != nil {
		return nil, err
	}
	rules := r.Rules()
	c := &Case{Object: object, Finalizer: finalizer, Namespace: namespace, Policy: rules.Version()}
	c.Rule, c.RuleErr = rules.Match(object, cmp.Or(namespace, &kube.Object{}).Labels, finalizer)
	return c, nil
}

// namespaceOf reads afresh each time, since a hold must work the moment it is set.
func (r *Remover) namespaceOf(ctx context.Context, object *kube.Object) (*kube.Object, error) {
	if object.Namespace == "" {
		return nil, nil
	}
	namespace, err := r.namespaces.Do(ctx, object.Namespace)
	if err != nil && !errors.Is(err, kube.ErrNotFound) {
		return nil, fmt.Errorf("look for a hold on namespace %s: %w", object.Namespace, err)
	}
	return namespace, nil
}
