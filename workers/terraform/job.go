package terraform

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// The marks of a destroy Job.
const (
	ownerLabel       = "lastrites.dev/destroys"
	objectAnnotation = "lastrites.dev/object"
	// backendAnnotation and versionAnnotation say which state the Job was given.
	backendAnnotation = "lastrites.dev/backend"
	versionAnnotation = "lastrites.dev/state-version"
	// settledAnnotation marks a Job that has cost its attempt, and is kept for its log.
	settledAnnotation = "lastrites.dev/settled"
	// attemptAnnotation is the same for Jobs with the same state, spec and source of their login.
	attemptAnnotation = "lastrites.dev/attempt"
)

// The values of settledAnnotation.
const (
	settled       = "true"
	settledMidway = "midway"
)

// The exit codes of destroy.sh that say more than that it failed.
const (
	exitNoState      = 3
	exitFoundNothing = 4
	exitMidway       = 5
)

type job struct {
	Status backend.Status `json:"status"`
}

// jobLock is the same for every attempt, so that one can finish what another began.
func (c *cleanup) jobLock() string { return "lastrites-job-" + string(c.object.UID) }

func (c *cleanup) jobPrefix() string { return "destroy-" + string(c.object.UID) + "-" }

func (c *cleanup) backendDigest() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(c.where.String()+"\n"+c.object.Fields.Spec.Backend)))
}

func (c *cleanup) attemptDigest(r *run) string {
	attempt := fmt.Sprintln(c.backendDigest(), c.stateVersion(), c.object.Generation)
	if r.lender != nil {
		attempt += r.lender.Secret.Namespace + "/" + r.lender.Secret.Name
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(attempt)))
}

// resumes reports whether an earlier Job has destroyed part of what the run's
// copy of the state holds, so that finding nothing of that part is no surprise.
func (c *cleanup) resumes(r *run) bool {
	return c.state != nil && slices.Contains(c.begun, c.attemptDigest(r))
}

func (c *cleanup) findJob(ctx context.Context) error {
	if !c.config.usesJob() {
		return nil
	}
	jobs, err := backend.List[job](ctx, c.cluster,
		related.Key{Group: batchv1.GroupName, Kind: "Job", Namespace: c.config.Destroy.Job.Namespace}, ownerLabel+"="+string(c.object.UID))
	for _, each := range jobs {
		if each.Annotations[settledAnnotation] == settledMidway {
			c.begun = append(c.begun, each.Annotations[attemptAnnotation])
		}
		if n, _ := strconv.Atoi(strings.TrimPrefix(each.Name, c.jobPrefix())); n > c.lastRun {
			c.job, c.lastRun = each, n
		}
	}
	if c.job != nil && c.job.Annotations[settledAnnotation] != "" {
		c.job = nil
	}
	return err
}

// startJob creates the Job before its input, so that the credentials have an
// owner to be collected with from the start.
func (c *cleanup) startJob(ctx context.Context, r *run) (workers.Result, error) {
	input := c.jobInput(r)
	if size := input.size(); size > corev1.MaxSecretSize {
		return workers.Result{}, backend.Refuse("the module, environment and compressed state of %s take %d bytes, "+
			"and a Job's input holds 1 MiB; %s", c.object, size, byHand)
	}
	security, err := c.podSecurity(ctx)
	if err != nil {
		return workers.Result{}, err
	}
	if err := c.lock(ctx, c.jobLock()); err != nil {
		return workers.Result{}, err
	}
	started, err := backend.Create[job](ctx, c.cluster, c.jobManifest(r, input, security))
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err) || errors.Is(err, related.ErrHeld) {
		// No Job exists, so nothing needs the lock.
		return workers.Result{}, cmp.Or(c.unlock(ctx, c.jobLock()), err)
	}
	if err != nil {
		return workers.Result{}, err
	}
	c.job = started
	return c.supply(ctx, input)
}

func (c *cleanup) supply(ctx context.Context, input jobInput) (workers.Result, error) {
	_, err := backend.Create[struct{}](ctx, c.cluster, input.secretOf(c.job))
	if apierrors.IsAlreadyExists(err) {
		err = nil
	}
	return waiting("%s to destroy what %s holds", c.job, c.where), err
}

func (c *cleanup) followJob(ctx context.Context) (workers.Result, error) {
	input, err := backend.Find[backend.SecretData](ctx, c.cluster, related.Key{Kind: "Secret", Namespace: c.job.Namespace, Name: c.job.Name})
	switch {
	case err != nil:
		return workers.Result{}, err
	case c.job.Fields.Status.Is(string(batchv1.JobComplete)):
		return c.jobSucceeded(ctx, input)
	case c.job.Fields.Status.Is(string(batchv1.JobFailed)):
		return workers.Result{}, c.jobFailed(ctx, input)
	case input != nil:
		return waiting("%s to destroy what %s holds%s", c.job, c.where, c.jobObstacle(ctx)), nil
	}
	return c.resupply(ctx)
}

// resupply serves a Job whose attempt was cut off before it made the input.
func (c *cleanup) resupply(ctx context.Context) (workers.Result, error) {
	if !c.jobHasCurrentState() || c.operatorsVerdict() != "" {
		if err := c.job.Delete(ctx, c.cluster); err != nil {
			return workers.Result{}, err
		}
		return waiting("%s to go: it never started, and is out of date", c.job), c.unlock(ctx, c.jobLock())
	}
	r, err := c.prepare(ctx)
	if err != nil {
		return workers.Result{}, err
	}
	return c.supply(ctx, c.jobInput(r))
}

func (c *cleanup) stateVersion() string {
	if c.state == nil {
		return ""
	}
	return c.state.version()
}

func (c *cleanup) jobHasCurrentState() bool {
	return c.job.Annotations[backendAnnotation] == c.backendDigest() && c.job.Annotations[versionAnnotation] == c.stateVersion()
}

// jobSucceeded keeps the Job: if the state has gone with its namespace, the Job
// is the only evidence for an attempt that has to be repeated.
func (c *cleanup) jobSucceeded(ctx context.Context, input *secret) (workers.Result, error) {
	if c.state != nil && c.jobHasCurrentState() {
		if err := c.writeState(ctx, c.state.emptied()); err != nil {
			return workers.Result{}, err
		}
	}
	if c.job.Annotations[backendAnnotation] != c.backendDigest() || c.holdsResources() {
		return waiting("another destroy, since %s changed while %s ran", c.where, c.job), c.settle(ctx, input, settled)
	}
	c.deleted = []workers.Resource{c.where.resource()}
	if input != nil {
		if given, unreadable := decompressState(input.Fields.Data[stateFile]); unreadable == nil {
			c.deleted = c.resources(given.instances)
		}
	}
	if err := c.tidy(ctx, input); err != nil {
		return workers.Result{}, err
	}
	return backend.Cleaned("%s destroyed all that %s held", c.job, c.where), nil
}

func (c *cleanup) jobFailed(ctx context.Context, input *secret) error {
	container, err := c.jobContainer(ctx)
	if err != nil {
		return err
	}
	failed := c.job.Fields.Status.Condition(string(batchv1.JobFailed))
	cause := failed.Reason + ": " + failed.Message
	var code int32
	// Without the input, there is no telling what in the report is secret.
	if exit := container.Terminated; exit != nil && input != nil {
		cause = cmp.Or(givenEnvironment(input).failure(exit.Message), cause)
		code = exit.ExitCode
	}
	mark := settled
	if code == exitMidway {
		mark = settledMidway
	}
	if err := c.settle(ctx, input, mark); err != nil {
		return err
	}
	switch code {
	case exitNoState:
		return c.unknown(fmt.Errorf("%s read %s: %s", c.job, c.where, cause))
	case exitFoundNothing:
		return c.foundNothing(fmt.Errorf("in %s, %s", c.job, cause))
	}
	return fmt.Errorf("%s failed: %s; see kubectl logs -n %s job/%s", c.job, cause, c.job.Namespace, c.job.Name)
}

// settle makes way for another Job.
func (c *cleanup) settle(ctx context.Context, input *secret, mark string) error {
	if err := c.tidy(ctx, input); err != nil {
		return err
	}
	return c.job.Annotate(ctx, c.cluster, map[string]string{settledAnnotation: mark})
}

// tidy gives back the lock and the credentials of a finished Job.
func (c *cleanup) tidy(ctx context.Context, input *secret) error {
	if err := c.unlock(ctx, c.jobLock()); err != nil || input == nil {
		return err
	}
	return input.Delete(ctx, c.cluster)
}

// jobContainer is the zero state if there is no Pod, or it has not started.
func (c *cleanup) jobContainer(ctx context.Context) (corev1.ContainerState, error) {
	pods, err := c.podsOwnedBy(ctx, c.job, ownerLabel)
	if len(pods) == 0 || len(pods[0].Fields.Status.ContainerStatuses) == 0 {
		return corev1.ContainerState{}, err
	}
	return pods[0].Fields.Status.ContainerStatuses[0].State, nil
}

// jobObstacle adds to a message why the container has not started, if that is known.
func (c *cleanup) jobObstacle(ctx context.Context) string {
	if container, err := c.jobContainer(ctx); err == nil && container.Waiting != nil {
		return " (" + container.Waiting.Reason + ")"
	}
	return ""
}
