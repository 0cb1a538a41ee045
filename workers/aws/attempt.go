package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// pollInterval is longer than other handlers', since the account's rate limit is shared with the controllers.
const pollInterval = 5 * time.Second

// The types of resource. The last two stand for whatever a survey would find, where none has finished.
const (
	loadBalancerType  = "aws/load-balancer"
	targetGroupType   = "aws/target-group"
	securityGroupType = "aws/security-group"
	rulesType         = "aws/rules-in-security-group"
	targetType        = "aws/target"
	instanceType      = "aws/instance"
	taggedType        = "aws/resources-tagged"
	targetsType       = "aws/targets-in-group"
)

// attempt is one call of the handler.
type attempt struct {
	request    workers.Request
	kind       schema.GroupKind
	kubernetes related.Kubernetes
	config     config
	regions    *regions
	find       func(*attempt, context.Context) error
	// retrying means that the object is a snapshot, whose finalizer was stripped.
	retrying bool
	// cloud is nil until connect has proved where it leads.
	cloud *cloud.Client

	findings
	deleted []workers.Resource
}

// findings are those of the latest survey.
type findings struct {
	// suspected is what may remain, by the object's own word.
	suspected []workers.Resource
	// drain, unless nil, comes before the steps.
	drain *drain
	steps []step
	// leftovers are what the controller would remove too, and the handler does not.
	leftovers []workers.Resource
	// evidence says why it is clean once no step is left.
	evidence []string
}

// step deletes one resource. One that is already gone is a success.
type step struct {
	workers.Resource
	delete func(context.Context) error
	// awaited means that the next step waits until a survey finds it gone.
	awaited bool
}

// notYet is a pending answer. It completes "waiting for …".
type notYet string

func (n notYet) Error() string { return "waiting for " + string(n) }

func waitFor(format string, args ...any) error { return notYet(fmt.Sprintf(format, args...)) }

func (a *attempt) survey(ctx context.Context) error {
	a.findings = findings{}
	return a.find(a, ctx)
}

// finish deletes until a survey finds nothing, since AWS accepting a deletion does not prove it done.
func (a *attempt) finish(ctx context.Context, survey func(context.Context) error) error {
	for {
		if err := survey(ctx); err != nil || len(a.steps) == 0 {
			return err
		}
		if first := a.steps[0].Resource; slices.Contains(a.deleted, first) {
			return waitFor("%s to go", first)
		}
		if err := a.drain.run(ctx, &a.deleted); err != nil {
			return err
		}
		if err := a.takeSteps(ctx); err != nil {
			return err
		}
	}
}

func (a *attempt) takeSteps(ctx context.Context) error {
	for len(a.steps) > 0 {
		next := a.steps[0]
		err := next.delete(ctx)
		if cloud.InUse(err) {
			return waitFor("%s to fall out of use: %v", next.Resource, err)
		}
		if err != nil {
			return fmt.Errorf("delete %s: %w", next.Resource, err)
		}
		if !slices.Contains(a.deleted, next.Resource) {
			a.deleted = append(a.deleted, next.Resource)
		}
		a.steps = a.steps[1:]
		if next.awaited {
			return nil
		}
	}
	return nil
}

// answer turns the way that an attempt ended into its result.
func (a *attempt) answer(err error) (workers.Result, error) {
	result := workers.Result{Deleted: a.deleted, Remaining: slices.Concat(a.doomed(), a.leftovers)}
	if err != nil && len(a.steps) == 0 {
		result.Remaining = slices.Concat(a.suspected, a.leftovers)
	}
	waiting, waits := errors.AsType[notYet](err)
	switch {
	case err == nil:
		result.Outcome = workers.Cleaned
		result.Message = strings.Join(a.evidence, "; ")
		return result, nil
	case waits:
		result.Message = waiting.Error()
	case cloud.Throttled(err), apierrors.IsConflict(err):
		result.Message = "waiting to try again: " + err.Error()
	default:
		return result, err
	}
	result.Outcome = workers.Pending
	result.RetryAfter = pollInterval
	return result, nil
}

func (a *attempt) doomed() []workers.Resource {
	return backend.Resources(a.steps, func(s step) workers.Resource { return s.Resource })
}

func (a *attempt) doom(resource workers.Resource, remove func(context.Context) error) {
	a.steps = append(a.steps, step{Resource: resource, delete: remove})
}

func (a *attempt) note(format string, args ...any) {
	a.evidence = append(a.evidence, fmt.Sprintf(format, args...))
}

func (a *attempt) resource(kind, id, name string) workers.Resource {
	return workers.Resource{Type: kind, ID: id, Name: name, Location: a.config.location()}
}
