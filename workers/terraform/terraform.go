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

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const operatorGroups = "tf.isaaguilar.com tf.galleybytes.com infra3.galleybytes.com"

// Backend declares the handler to lastrites and to its chart.
var Backend = capability.Backend{
	Name: "terraform",
	New:  New,
	Permissions: []capability.Permission{
		{Verbs: "get patch", Groups: operatorGroups, Resources: "terraforms tfs"},
		{Verbs: "list", Groups: "core", Resources: "pods"},
		{Verbs: "get list", Groups: "core", Resources: "secrets"},
		{Verbs: "get", Groups: "core", Resources: "configmaps"},
		{Verbs: "get", Groups: coordinationv1.GroupName, Resources: "leases"},
		{Verbs: "list", Groups: operatorGroups, Resources: "terraforms tfs", Scope: capability.Everywhere},
		{Verbs: "patch", Groups: "core", Resources: "secrets", Value: "gitSecrets"},
		{Verbs: "patch", Groups: "core", Resources: "secrets", Value: "sandbox"},
		{Verbs: "create patch", Groups: coordinationv1.GroupName, Resources: "leases", Value: "sandbox"},
		{Verbs: "get list create patch delete", Groups: "batch", Resources: "jobs", Value: "sandbox", Scope: capability.InValue},
		{Verbs: "get create delete", Groups: "core", Resources: "secrets", Value: "sandbox", Scope: capability.InValue},
		{Verbs: "list", Groups: "core", Resources: "pods", Value: "sandbox", Scope: capability.InValue},
	},
}

// New returns the handler. It is also a [capability.ConfigChecker], a
// [capability.Planner], a [capability.Retrier] and a [capability.StateKeeper].
// With LocalPrograms, an object's module may run as the current user.
func New(options capability.Options) workers.Handler { return handler{options: options} }

type handler struct {
	backend.Configured[config, *config]
	options capability.Options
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
		return backend.Cleaned("a lock on a Secret leaves nothing behind"), nil
	}
	c, err := h.begin(req)
	if err != nil {
		return workers.Result{Remaining: orphans}, err
	}
	c.retrying, c.orphans = true, orphans
	result, err := c.run(ctx)
	if result.Outcome != workers.Cleaned {
		result.Remaining = slices.DeleteFunc(slices.Clone(orphans), func(orphan workers.Resource) bool {
			return slices.Contains(result.Deleted, orphan)
		})
	}
	return result, err
}

// StateOf names the Secrets and the Lease that hold an object's state, so that
// the credential guard can keep them until the cleanup.
func (handler) StateOf(body json.RawMessage) []related.Key {
	o, err := decodeObject(body)
	if err != nil {
		return nil
	}
	c := cleanup{where: locate(o)}
	if c.where.suffix == "" {
		return nil
	}
	state := related.Key{Kind: "Secret", Namespace: c.where.namespace, Name: c.where.secret()}
	parts := state
	parts.Name += "-part-*"
	return []related.Key{state, parts, c.leaseKey()}
}

// cleanup is one attempt on one object.
type cleanup struct {
	cluster related.Kubernetes
	options capability.Options
	config  config
	object  *object
	where   location
	// orphans bounds what may be destroyed, when retrying.
	retrying bool
	orphans  []workers.Resource

	pods []*pod
	// state is nil unless it could be read, and then unread says why.
	state  *storedState
	unread error
	lease  *backend.Object[coordinationv1.Lease]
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
	c.object, err = decodeObject(req.Body)
	if err != nil {
		return nil, err
	}
	if req.Finalizer != c.object.finalizer() {
		return nil, backend.RefuseUnknown("terraform", req)
	}
	c.where = locate(c.object)
	c.config, err = backend.Config[config](req)
	return c, err
}

func waiting(format string, args ...any) workers.Result {
	return backend.Wait(workers.Result{}, format, args...)
}

// run finishes the destroy, and then unlocks the git Secrets.
func (c *cleanup) run(ctx context.Context) (workers.Result, error) {
	result, err := c.advance(ctx)
	result.Deleted = c.deleted
	if result.Outcome != workers.Cleaned {
		result.Remaining = c.remaining()
	} else if err == nil {
		err = c.releaseGitSecrets(ctx)
	}
	if err != nil {
		result.Outcome, result.RetryAfter = "", 0
	}
	return result, err
}

func (c *cleanup) advance(ctx context.Context) (workers.Result, error) {
	verdict := c.operatorsVerdict()
	if verdict != "" && !c.config.usesJob() {
		return backend.Cleaned("%s", verdict), nil
	}
	if err := c.survey(ctx); err != nil {
		return workers.Result{}, err
	}
	if c.job != nil {
		return c.followJob(ctx)
	}
	if verdict != "" {
		return backend.Cleaned("%s", verdict), c.unlock(ctx, c.jobLock())
	}
	if running := c.applying(); running != nil {
		return waiting("the operator's %s, which is still running", running), nil
	}
	evidence, err := c.evidence(ctx)
	if err != nil {
		return workers.Result{}, err
	}
	if evidence != "" {
		return backend.Cleaned("%s", evidence), nil
	}
	run, err := c.prepare(ctx)
	if err != nil {
		return workers.Result{}, err
	}
	if c.config.usesJob() {
		return c.startJob(ctx, run)
	}
	return c.destroyLocally(ctx, run)
}

// survey reads the lock before the state: a run that ends in between is then
// seen as a lock, not as a state that was empty a moment ago.
func (c *cleanup) survey(ctx context.Context) (err error) {
	c.pods, err = c.podsOwnedBy(ctx, c.object, taskLabel)
	if err != nil {
		return err
	}
	c.unread = c.where.readableBy(c.object, c.config)
	if c.unread == nil {
		if err := backend.InOrder(ctx, c.readLock, c.readState); err != nil {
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
	live := c.holdsResources()
	// Resources that were once seen outweigh a status that says there never were any.
	recorded := slices.ContainsFunc(c.orphans, func(orphan workers.Resource) bool { return orphan.Type == "terraform/resource" })
	switch {
	case recorded && !live:
	case history != "" && !live:
		return "never applied: " + history, nil
	case history != "":
		return "", backend.Refuse("%s never applied (%s), yet %s; they may be an earlier object's, "+
			"so destroy them yourself if they should go, then replay",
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
	return backend.Refuse("what %s applied is unknown: %w. Mend that and replay, or destroy it yourself and strip the finalizer",
		c.object, why)
}

func (c *cleanup) holdsResources() bool { return c.state != nil && len(c.state.instances) > 0 }

func (c *cleanup) holdings() string {
	return fmt.Sprintf("%s holds %s: %s", c.where, safetext.Count(len(c.state.instances), "resource"), backend.Some(c.state.instances))
}

// remaining is what the state holds or, where that is unknown, the state itself.
func (c *cleanup) remaining() []workers.Resource {
	if !c.holdsResources() {
		return []workers.Resource{c.where.resource()}
	}
	return c.resources(c.state.instances)
}

func (c *cleanup) resources(instances []instance) []workers.Resource {
	return backend.Resources(instances, func(i instance) workers.Resource {
		return workers.Resource{Type: "terraform/resource", ID: i.address, Name: i.id, Location: c.where.String()}
	})
}

func isSecret(req workers.Request) bool {
	return req.Object.APIVersion == "v1" && req.Object.Kind == "Secret" && strings.Contains(req.Finalizer, "/")
}
