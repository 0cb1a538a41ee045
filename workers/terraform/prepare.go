package terraform

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	byHand = "destroy it yourself and replay"

	// Override files apply in the order of their names, so this one wins.
	localBackendFile = "zzzz_lastrites_override.tf"
	localBackend     = "terraform {\n  backend \"local\" {}\n}\n"

	// Values shorter than this are too common in text to be struck out.
	shortestSecret = 4
)

var (
	workspaceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
	errorLine     = regexp.MustCompile(`(?m)^Error: (.*\S)`)
)

// run is all that a destroy is given. For a state in this cluster it works on
// a copy, so that it needs no access to Kubernetes.
type run struct {
	// source is the repository to start from, or empty.
	source    string
	files     map[string]string
	workspace string
	environment
}

// statePath is where the local backend keeps the workspace.
func (r *run) statePath() string {
	if r.workspace == defaultWorkspace {
		return "terraform.tfstate"
	}
	return "terraform.tfstate.d/" + r.workspace + "/terraform.tfstate"
}

// prepare checks that the destroy may go ahead, and gathers its input.
func (c *cleanup) prepare(ctx context.Context) (*run, error) {
	if err := cmp.Or(c.checkRunner(), c.checkState(ctx), c.checkRecorded(), c.object.checkReproducible()); err != nil {
		return nil, err
	}
	if err := c.checkUnshared(ctx); err != nil {
		return nil, err
	}
	r := &run{files: map[string]string{}}
	if err := c.loadEnvironment(ctx, &r.environment); err != nil {
		return nil, err
	}
	if err := c.loadModule(ctx, r); err != nil {
		return nil, err
	}
	r.files["backend_override.tf"] = c.object.Fields.Spec.Backend
	if c.state != nil {
		r.files[localBackendFile] = localBackend
	}
	r.workspace = cmp.Or(r.values[workspaceVariable], c.where.workspace)
	if !workspaceName.MatchString(r.workspace) || (c.state != nil && r.workspace != c.where.workspace) {
		return nil, backend.Refuse("the TF_WORKSPACE of %s is not the workspace of %s; %s", c.object, c.where, byHand)
	}
	delete(r.values, workspaceVariable)
	return r, c.checkLentBackend(r)
}

func (c *cleanup) checkRunner() error {
	switch destroy := c.config.Destroy; {
	case destroy.Local && !c.options.LocalPrograms:
		return backend.Refuse("the rule destroys with a local %s, which the service never runs; use lastrites resolve on your own machine",
			destroy.Program)
	case destroy.Job != nil && destroy.Job.Namespace == c.object.Namespace:
		return backend.Refuse("%s is in the sandbox namespace, where other objects' credentials pass through; "+
			"choose another destroy.job.namespace", c.object)
	}
	return nil
}

func (c *cleanup) checkState(ctx context.Context) error {
	switch {
	case c.state == nil:
		return nil
	case c.state.split:
		return backend.Refuse("%s is split over several Secrets, which is too large to copy; %s", c.where, byHand)
	}
	return c.cluster.CheckHold(ctx, c.state.secret.Raw)
}

// checkRecorded keeps a retry to the orphan record, since destroy takes all of a state.
func (c *cleanup) checkRecorded() error {
	if !c.retrying {
		return nil
	}
	if c.state == nil {
		return backend.Refuse("no IDs were recorded from %s; destroy it yourself, then dismiss the orphan record", c.where)
	}
	recorded := sets.New(c.orphans...)
	for _, resource := range c.remaining() {
		if !recorded.Has(resource) {
			return backend.Refuse("%s now holds %s, which is not on the orphan record; destroy what should go yourself, then dismiss the record",
				c.where, resource)
		}
	}
	return nil
}

// checkReproducible refuses an object whose destroy would differ from the
// operator's. With the wrong input, one can succeed and leave everything standing.
func (o *object) checkReproducible() error {
	s := o.Fields.Spec
	scripted := s.RunnerScript != nil || s.PreInitDeleteScript+s.PostInitDeleteScript+s.PrePlanDeleteScript+
		s.PostPlanDeleteScript+s.PreApplyDeleteScript+s.PostApplyDeleteScript != ""
	mounts := false
	for _, option := range s.TaskOptions {
		deletes := slices.ContainsFunc(option.For, isDeleteTask)
		hasScript := option.Script.Source+option.Script.Inline != "" || option.Script.ConfigMap != nil
		scripted = scripted || (deletes && hasScript)
		mounts = mounts || (option.isFor(destroyTasks...) && len(option.Volumes) > 0)
	}
	var feature string
	switch {
	case s.RequireApproval:
		feature = "requireApproval"
	case scripted:
		feature = "scripts for its deletion"
	case mounts:
		feature = "volumes"
	case len(s.Setup.ResourceDownloads) > 0:
		feature = "resourceDownloads"
	case s.SSHTunnel != nil:
		feature = "an sshTunnel"
	default:
		return nil
	}
	return backend.Refuse("%s has %s, which only the operator can honour; %s", o, feature, byHand)
}

// checkUnshared refuses a state that another object also keeps.
func (c *cleanup) checkUnshared(ctx context.Context) error {
	others, err := listObjects(ctx, c.cluster, metav1.NamespaceAll)
	for _, other := range others {
		// Two that are both being deleted must not each leave it to the other.
		leaving := other.DeletionTimestamp != nil && !other.Fields.Spec.IgnoreDelete && other.Namespace == c.object.Namespace
		if other.UID != c.object.UID && !leaving && c.sharesState(other) {
			return backend.Refuse("%s also uses %s, so it was left alone; set spec.ignoreDelete on %s, or strip its finalizer",
				other, c.where, c.object)
		}
	}
	return err
}

func (c *cleanup) sharesState(other *object) bool {
	theirs := locate(other)
	if theirs.identity() != c.where.identity() {
		return false
	}
	if !c.where.remote || c.where.address != "" {
		return true
	}
	if server := c.where.server(); server != "" {
		return server == theirs.server()
	}
	// With nothing to tell them apart by, only the same text is the same state.
	return other.Fields.Spec.Backend == c.object.Fields.Spec.Backend
}

// failure quotes only the headings of a run's errors, less any secret value:
// their details show the module's code and data.
func (e environment) failure(output string) string {
	var headings []string
	for _, match := range errorLine.FindAllStringSubmatch(e.scrub(output), 3) {
		headings = append(headings, fmt.Sprintf("%.200s", match[1]))
	}
	return strings.Join(slices.Compact(headings), "; ")
}

func (e environment) scrub(text string) string {
	for _, secret := range slices.SortedFunc(slices.Values(e.secrets), func(a, b string) int { return len(b) - len(a) }) {
		for line := range strings.Lines(secret) {
			if line := strings.TrimSpace(line); len(line) >= shortestSecret {
				text = strings.ReplaceAll(text, line, "[redacted]")
			}
		}
	}
	return text
}
