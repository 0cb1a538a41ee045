// Package orphans carries out a person's decisions on what a strip left behind: retry its cleanup, or dismiss it.
package orphans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/invoke"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

const (
	// DefaultTimeout is how long a retry waits for its backend.
	DefaultTimeout = 10 * time.Minute

	defaultPoll = 2 * time.Second
	minPoll     = 100 * time.Millisecond
)

// ErrCannot marks an orphan that no retry can close.
var ErrCannot = errors.New("cannot be retried")

// Config is what a retry works with.
type Config struct {
	Editor   remove.Editor
	Cluster  string
	Handlers builtin.Registry
	// Policies, unless nil, give the handler's config in place of the record.
	Policies *policy.Set
	Settings builtin.Settings
}

// Retry is one orphan's cleanup, ready to be confirmed.
type Retry struct {
	// Strip lists all that was ever recorded. A deletion that an earlier retry
	// began may not have ended, so the handler is asked about it again.
	Strip *ledger.Act
	// Rule is whose config the handler gets, and GivenConfig has the keys that come from the settings instead.
	Rule        string
	GivenConfig []string

	handler    capability.Retrier
	configured policy.Handler
	config     Config
	target     task.Target
	snapshot   *kube.Object
}

// Prepare reads an orphan record and checks that it may be retried. It changes nothing.
func Prepare(ctx context.Context, config Config, id string) (*Retry, error) {
	open, err := FindOpen(ctx, config.Editor.Ledger, id)
	if err != nil {
		return nil, err
	}
	if err := query.CheckPrefix(id); err != nil {
		return nil, err
	}
	strip, err := config.Editor.Ledger.Get(ctx, open[0].ID)
	if err != nil {
		return nil, err
	}
	handler, retries := config.Handlers[strip.Handler].(capability.Retrier)
	if strip.Handler == "" {
		return nil, fmt.Errorf("orphan %s %w: no handler ever saw it", id, ErrCannot)
	}
	if !retries {
		return nil, fmt.Errorf("orphan %s %w: handler %s does not delete by recorded ID", id, ErrCannot, strip.Handler)
	}
	// The catalog's names are an object's own text. With none of its own, a handler would find its work done.
	if len(strip.Remaining) == 0 && len(strip.LeftBehind) > 0 {
		return nil, fmt.Errorf("orphan %s %w: only the catalog names its resources, and no handler deletes by that", id, ErrCannot)
	}
	snapshot, err := kube.NewObject(strip.Kind, strip.Snapshot)
	if err != nil || !snapshot.Terminating() {
		return nil, fmt.Errorf("orphan %s %w: its snapshot is not of an object that was being deleted", id, ErrCannot)
	}

	r := &Retry{Strip: strip, handler: handler, config: config, target: task.On(snapshot, strip.Finalizer), snapshot: snapshot}
	if err := r.check(ctx); err != nil {
		return nil, err
	}
	if err := r.configure(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// check refuses while the finalizer is still in place, or while there is a hold
// on what is left of the object, its namespace or its Cluster.
func (r *Retry) check(ctx context.Context) error {
	object := r.snapshot
	current, err := r.config.Editor.Client.Get(ctx, r.target.Kind, r.target.Namespace, r.target.Name)
	switch {
	case kube.Absent(err), err == nil && current.UID != r.snapshot.UID:
	case err != nil:
		return fmt.Errorf("read %s: %w", r.snapshot, err)
	case slices.Contains(current.AllFinalizers(), r.target.Finalizer):
		return fmt.Errorf("%s still has the finalizer %s, so it is not an orphan yet; replay or strip its dead letter",
			current, r.target.Finalizer)
	default:
		object = current
	}
	return remove.NotHeld(ctx, r.config.Editor.Catalog, object, r.config.Editor.Client.Lookup)
}

// Run calls the handler until it has an outcome, and tells waiting what each new
// pending answer says. The record closes only if the error is nil. The result
// has all that was deleted, with an error too.
func (r *Retry) Run(ctx context.Context, waiting func(message string)) (workers.Result, error) {
	acts := r.config.Editor.Ledger
	// The question may have stood for a long time.
	if _, err := FindOpen(ctx, acts, r.Strip.ID); err != nil {
		return workers.Result{}, err
	}
	act := ledger.FollowUp(ledger.Reclaim, r.Strip, r.config.Editor.Actor)
	act.Rule, act.Handler = r.Rule, r.Strip.Handler
	if err := acts.Begin(ctx, act); err != nil {
		return workers.Result{}, err
	}

	result, err := r.poll(ctx, waiting)
	outcome := ledger.Result{Outcome: ledger.Done, Note: result.Message, Deleted: result.Deleted}
	if err != nil {
		outcome.Outcome = ledger.Failed
		outcome.Note = err.Error()
	}
	return result, errors.Join(err, acts.Finish(ctx, act.ID, outcome))
}

func (r *Retry) poll(ctx context.Context, waiting func(string)) (total workers.Result, err error) {
	t := &task.Task{Target: r.target, Rule: r.Rule, Handler: r.Strip.Handler}
	call := invoke.Call{
		Cluster: r.config.Cluster, Task: t, Object: r.snapshot, Config: r.configured.Config, Kubernetes: r.config.Editor.Related(t),
	}
	for {
		if err := r.check(ctx); err != nil {
			return total, err
		}
		result, err := call.To(ctx, func(ctx context.Context, request workers.Request) (workers.Result, error) {
			return r.handler.Retry(ctx, request, slices.Clone(r.Strip.Remaining))
		})
		result.Deleted = append(total.Deleted, ledger.Without(result.Deleted, total.Deleted)...)
		if err != nil || result.Outcome == workers.Cleaned {
			return result, err
		}
		if result.Message != total.Message {
			waiting(result.Message)
		}
		total = result
		select {
		case <-time.After(max(cmp.Or(result.RetryAfter, defaultPoll), minPoll)):
		case <-ctx.Done():
			return total, fmt.Errorf("%w; last: %s", context.Cause(ctx), result.Message)
		}
	}
}
