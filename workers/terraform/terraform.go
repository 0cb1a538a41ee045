// Package terraform finishes the deletion of terraform-operator's objects.
//
// By default it only looks for evidence that there is nothing to destroy.
// Destroying runs the object's own code, so a rule has to ask for it.
package terraform

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const pollInterval = 2 * time.Second

// Options is what the process allows, whatever a rule asks for.
type Options struct {
	// LocalPrograms lets a rule destroy with the tofu or terraform on this
	// machine's PATH. An object's module then runs as the current user.
	LocalPrograms bool
}

// New returns the handler. It is also a [capability.ConfigChecker], a
// [capability.Planner] and a [capability.Retrier].
func New(options Options) workers.Handler { return handler{options} }

type handler struct{ options Options }

func (handler) CheckConfig(raw json.RawMessage) error {
	_, err := parseConfig(raw)
	return err
}

func (h handler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	if isSecret(req) {
		return cleanGitSecret(ctx, req)
	}
	c, err := h.begin(req)
	if err != nil {
		return workers.Result{}, err
	}
	return c.run(ctx)
}

func (h handler) Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error) {
	if isSecret(req) {
		_, err := cleanGitSecret(ctx, req)
		return nil, err
	}
	c, err := h.begin(req)
	if err != nil {
		return nil, err
	}
	if c.operatorsVerdict() != "" {
		return nil, nil
	}
	if err := c.survey(ctx); err != nil {
		return nil, err
	}
	if c.job != nil {
		return c.remaining(), nil
	}
	if evidence, err := c.evidence(ctx); evidence != "" || err != nil {
		return nil, err
	}
	if _, err := c.prepare(ctx); err != nil {
		return nil, err
	}
	return c.remaining(), nil
}

func (h handler) Retry(ctx context.Context, req workers.Request, orphans []workers.Resource) (workers.Result, error) {
	if isSecret(req) {
		return workers.Result{Outcome: workers.Cleaned, Message: "a lock on a Secret leaves nothing behind"}, nil
	}
	c, err := h.begin(req)
	if err != nil {
		return workers.Result{Remaining: orphans}, err
	}
	c.reclaiming, c.orphans = true, orphans
	result, err := c.run(ctx)
	if result.Outcome != workers.Cleaned {
		result.Remaining = slices.DeleteFunc(slices.Clone(orphans), func(orphan workers.Resource) bool { return slices.Contains(result.Deleted, orphan) })
	}
	return result, err
}

// cleanup is one attempt on one object.
type cleanup struct {
	cluster related.Kubernetes
	options Options
	config  config
	object  *object
	where   location
	// orphans bounds what may be destroyed, when reclaiming.
	reclaiming bool
	orphans    []workers.Resource

	pods []*backend.Object[pod]
	// state is nil unless it could be read, and then unread says why.
	state  *storedState
	unread error
	lease  *backend.Object[lease]
	// job is a destroy whose outcome has yet to be acted on, or that succeeded.
	job *backend.Object[job]
	// lastRun is the number of the latest Job, whatever became of it.
	lastRun int
	// begun has the attempts of the Jobs that failed after they began to destroy.
	begun []string

	deleted []workers.Resource
}

func (h handler) begin(req workers.Request) (c *cleanup, err error) {
	c = &cleanup{cluster: req.Kubernetes, options: h.options}
	if c.object, err = decodeObject(req.Body); err != nil {
		return nil, err
	}
	if req.Finalizer != c.object.finalizer() {
		return nil, backend.Refuse("the terraform handler does not know what %s guards on %s; narrow the rule's match", req.Finalizer, c.object)
	}
	if c.config, err = parseConfig(req.Config); err != nil {
		return nil, backend.BadConfig(err)
	}
	c.where = locate(c.object)
	return c, nil
}

// progress is how far an attempt got without failing.
type progress struct {
	done    bool
	message string
}

func done(format string, args ...any) progress {
	return progress{done: true, message: fmt.Sprintf(format, args...)}
}

func waiting(format string, args ...any) progress {
	return progress{message: "waiting for " + fmt.Sprintf(format, args...)}
}

func (c *cleanup) run(ctx context.Context) (workers.Result, error) {
	reached, err := c.advance(ctx)
	if err == nil && reached.done {
		err = c.releaseGitSecrets(ctx)
	}
	result := workers.Result{Message: reached.message, Deleted: c.deleted}
	if !reached.done {
		result.Remaining = c.remaining()
	}
	switch {
	case err != nil:
	case reached.done:
		result.Outcome = workers.Cleaned
	default:
		result.Outcome, result.RetryAfter = workers.Pending, pollInterval
	}
	return result, err
}

func (c *cleanup) advance(ctx context.Context) (progress, error) {
	verdict := c.operatorsVerdict()
	if verdict != "" && !c.config.usesJob() {
		return done("%s", verdict), nil
	}
	if err := c.survey(ctx); err != nil {
		return progress{}, err
	}
	if c.job != nil {
		return c.followJob(ctx)
	}
	if verdict != "" {
		return done("%s", verdict), c.unlock(ctx, c.jobLock())
	}
	if running := c.applying(); running != nil {
		return waiting("the operator's %s, which is still running", running), nil
	}
	if evidence, err := c.evidence(ctx); evidence != "" || err != nil {
		return progress{done: err == nil, message: evidence}, err
	}
	run, err := c.prepare(ctx)
	if err != nil {
		return progress{}, err
	}
	if c.config.usesJob() {
		return c.startJob(ctx, run)
	}
	return c.destroyLocally(ctx, run)
}

// survey reads the lock before the state: a run that ends in between is then
// seen as a lock, not as a state that was empty a moment ago.
func (c *cleanup) survey(ctx context.Context) (err error) {
	if c.pods, err = c.operatorPods(ctx); err != nil {
		return err
	}
	if c.unread = c.where.readableBy(c.object, c.config); c.unread == nil {
		if err := c.readLock(ctx); err != nil {
			return err
		}
		if err := c.readState(ctx); err != nil {
			return err
		}
	}
	return c.findJob(ctx)
}

// operatorsVerdict is why the operator itself would let go, or empty.
func (c *cleanup) operatorsVerdict() string {
	switch {
	case c.object.Fields.Spec.IgnoreDelete:
		return "spec.ignoreDelete is set, so the infrastructure is meant to stay"
	case c.object.Fields.Status.Phase == "deleted":
		return "the operator's own destroy finished"
	}
	return ""
}

// evidence says why there is nothing to destroy. With neither that nor an
// error, a destroy is called for and the rule allows one.
func (c *cleanup) evidence(ctx context.Context) (string, error) {
	history, err := c.neverApplied(ctx)
	if err != nil {
		return "", err
	}
	live := c.state != nil && len(c.state.instances) > 0
	// Resources that were once seen outweigh a status that says there never were any.
	recorded := slices.ContainsFunc(c.orphans, func(orphan workers.Resource) bool { return orphan.Type == "terraform/resource" })
	switch {
	case recorded && !live:
	case history != "" && !live:
		return "never applied: " + history, nil
	case history != "":
		return "", backend.Refuse("%s never applied (%s), yet %s; they may be an earlier object's, so destroy them yourself if they should go, then replay",
			c.object, history, c.holdings())
	}
	if err := c.checkUnlocked(); err != nil {
		return "", err
	}
	switch {
	case live && c.config.Destroy == nil:
		return "", backend.Refuse("%s; destroy them and replay, or allow destroy in the rule's handler.config", c.holdings())
	case !live && c.state != nil:
		return c.emptyState()
	case !live && (!c.where.remote || c.config.Destroy == nil):
		return "", c.unknown(c.unread)
	case c.object.hasNoStatus() && !c.object.restored():
		return "", c.unknown(fmt.Errorf("it has no status, so %s may be its own from before a restore, or an earlier object's", c.where))
	}
	return "", nil
}

// emptyState is evidence only if no apply can have died before it saved what it made.
func (c *cleanup) emptyState() (string, error) {
	if c.state.fresh() && c.object.DeletionTimestamp.Before(&c.state.secret.CreationTimestamp) {
		return "", c.unknown(fmt.Errorf("%s is empty, but was made after the deletion began, as init does when the real one is lost", c.where))
	}
	if c.state.fresh() {
		return "", c.unknown(fmt.Errorf("%s is as init made it, and an apply that was killed may have saved nothing", c.where))
	}
	if failed := c.unsavedApply(); failed != nil {
		return "", c.unknown(fmt.Errorf("%s is empty, but the apply in %s failed without saving it", c.where, failed))
	}
	return fmt.Sprintf("%s is unlocked and holds no resources", c.where), nil
}

func (c *cleanup) unknown(why error) error {
	return backend.Refuse("what %s applied is unknown: %w. Mend that and replay, or destroy it yourself and strip the finalizer", c.object, why)
}

func (c *cleanup) holdings() string {
	return fmt.Sprintf("%s holds %s: %s", c.where, count(len(c.state.instances)), capi.Some(c.state.instances))
}

func count(resources int) string {
	if resources == 1 {
		return "1 resource"
	}
	return fmt.Sprintf("%d resources", resources)
}

// remaining is what the state holds or, where that is unknown, the state itself.
func (c *cleanup) remaining() []workers.Resource {
	if c.state == nil || len(c.state.instances) == 0 {
		return []workers.Resource{c.where.resource()}
	}
	return c.resources(c.state.instances)
}

func (c *cleanup) resources(instances []instance) []workers.Resource {
	resources := make([]workers.Resource, len(instances))
	for i, each := range instances {
		resources[i] = workers.Resource{Type: "terraform/resource", ID: each.address, Name: each.id, Location: c.where.String()}
	}
	return resources
}

func isSecret(req workers.Request) bool {
	return req.Object.APIVersion == "v1" && req.Object.Kind == "Secret" && strings.Contains(req.Finalizer, "/")
}
