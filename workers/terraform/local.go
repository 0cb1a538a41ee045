package terraform

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// bookkeepingPatience bounds each step that goes on after a cancellation, since
// cutting it off would leave the state locked or out of date.
const bookkeepingPatience = 30 * time.Second

// inherited is all that a local destroy sees of the person's environment. Their
// own cloud login could be for another account, where everything seems gone.
var inherited = []string{"PATH", "SystemRoot", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE"}

func regardless(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), bookkeepingPatience)
	defer cancel()
	return step(ctx)
}

// localRun is a destroy in a directory on this machine.
type localRun struct {
	*run
	program string
	tf      *tfexec.Terraform
	// module cannot be led out of its directory by a link in a repository.
	module *os.Root
}

func (c *cleanup) destroyLocally(ctx context.Context, r *run) (workers.Result, error) {
	home, err := os.MkdirTemp("", "lastrites-destroy-")
	if err != nil {
		return workers.Result{}, err
	}
	defer os.RemoveAll(home)
	local, err := newLocalRun(r, c.config.Destroy.Program, home)
	if err != nil {
		return workers.Result{}, err
	}
	defer local.module.Close()
	if err := local.initialize(ctx, c.state); err != nil {
		return workers.Result{}, err
	}
	if c.state == nil {
		return c.destroyRemote(ctx, local)
	}

	holder := "lastrites-" + strings.ToLower(rand.Text())
	if err := regardless(ctx, func(ctx context.Context) error { return c.lock(ctx, holder) }); err != nil {
		return workers.Result{}, err
	}
	err = errors.Join(c.destroyCopy(ctx, local), regardless(ctx, func(ctx context.Context) error { return c.unlock(ctx, holder) }))
	if err != nil {
		return workers.Result{}, err
	}
	return backend.Cleaned("a local %s destroyed all that %s held", local.program, c.where), nil
}

// destroyCopy stores what is left even if the destroy fails or is interrupted.
func (c *cleanup) destroyCopy(ctx context.Context, local *localRun) error {
	if err := c.checkLogin(ctx, local); err != nil {
		return err
	}
	before := c.state.state
	left, failure := local.destroy(ctx)
	if left == nil || left.version() == before.version() {
		return failure
	}
	c.deleted = c.resources(slices.DeleteFunc(slices.Clone(before.instances), func(i instance) bool {
		return slices.Contains(left.instances, i)
	}))
	return errors.Join(failure, regardless(ctx, func(ctx context.Context) error {
		// The Secret's metadata may have changed, as when its namespace is deleted.
		stored := c.state
		if err := c.readState(ctx); err != nil || c.state == nil {
			c.state, stored.state = stored, *left
			return err
		}
		if c.state.version() != before.version() {
			return fmt.Errorf("%s changed while it was locked", c.where)
		}
		return c.writeState(ctx, *left)
	}))
}

func (c *cleanup) destroyRemote(ctx context.Context, local *localRun) (workers.Result, error) {
	before, err := local.pull(ctx)
	if err != nil {
		return workers.Result{}, err
	}
	if before == nil || (len(before.instances) == 0 && before.fresh()) {
		return workers.Result{}, c.unknown(fmt.Errorf("%s is missing, or empty as init would have made it", c.where))
	}
	if len(before.instances) > 0 {
		if err := c.checkLogin(ctx, local); err != nil {
			return workers.Result{}, err
		}
	}
	if _, err := local.destroy(ctx); err != nil {
		return workers.Result{}, err
	}
	c.deleted = c.resources(before.instances)
	return backend.Cleaned("a local %s destroyed all that %s held", local.program, c.where), nil
}

func newLocalRun(r *run, program, home string) (*localRun, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, workers.Terminal(workers.HandlerUnavailable, fmt.Errorf("the rule destroys with a local %s: %w", program, err))
	}
	dir := filepath.Join(home, "module")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	local := &localRun{run: r, program: program}
	local.tf, err = tfexec.NewTerraform(dir, path)
	if err != nil {
		return nil, err
	}
	env := tfexec.CleanEnv(maps.Clone(r.values))
	env["HOME"], env["CHECKPOINT_DISABLE"] = home, "1"
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	if err := local.tf.SetEnv(env); err != nil {
		return nil, err
	}
	local.module, err = os.OpenRoot(dir)
	return local, err
}

// initialize takes the state to work on a copy of, or nil.
func (l *localRun) initialize(ctx context.Context, stored *storedState) error {
	if l.source != "" {
		if err := l.fetch(ctx); err != nil {
			return err
		}
	}
	for name, content := range l.files {
		if err := l.write(name, []byte(content)); err != nil {
			return err
		}
	}
	variables, err := variablesFile(l.module.FS(), l.values)
	if err != nil {
		return err
	}
	if err := l.write(variablesFileName, variables); err != nil {
		return err
	}
	if err := l.tf.Init(ctx); err != nil {
		return l.explain(ctx, "init", err)
	}
	// Before init, it would be taken for a state to migrate.
	if stored != nil {
		err = l.write(l.statePath(), stored.raw)
	}
	if err != nil || l.workspace == defaultWorkspace {
		return err
	}
	return l.explain(ctx, "workspace select", l.tf.WorkspaceSelect(ctx, l.workspace))
}

func (l *localRun) fetch(ctx context.Context) error {
	if err := l.tf.Init(ctx, tfexec.FromModule(l.source), tfexec.Backend(false)); err != nil {
		return l.explain(ctx, "init", err)
	}
	names, err := configurationFiles(l.module.FS())
	if err == nil && len(names) == 0 {
		return backend.Refuse("the module source holds no .tf file; restore the module and replay")
	}
	return err
}

func (l *localRun) write(name string, content []byte) error {
	if err := l.module.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return l.module.WriteFile(name, content, 0o600)
}

// destroy returns the state that is left, if it can be read, with any error.
func (l *localRun) destroy(ctx context.Context) (left *state, err error) {
	failure := l.explain(ctx, "destroy", l.tf.Destroy(ctx))
	err = regardless(ctx, func(ctx context.Context) (err error) {
		left, err = l.pull(ctx)
		return err
	})
	err = cmp.Or(failure, err)
	if err == nil && (left == nil || len(left.instances) > 0) {
		err = fmt.Errorf("%s destroy succeeded, but did not leave an empty state", l.program)
	}
	return left, err
}

// pull returns nil if there is no state.
func (l *localRun) pull(ctx context.Context) (*state, error) {
	raw, err := l.tf.StatePull(ctx)
	if err != nil || strings.TrimSpace(raw) == "" {
		return nil, l.explain(ctx, "state pull", err)
	}
	pulled, err := parseState([]byte(raw))
	if err != nil {
		return nil, fmt.Errorf("the state %w", err)
	}
	return &pulled, nil
}

// explain replaces an error that holds all of a command's output.
func (l *localRun) explain(ctx context.Context, command string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s %s was interrupted: %w", l.program, command, ctx.Err())
	}
	status, _, _ := strings.Cut(l.scrub(err.Error()), "\n")
	return fmt.Errorf("%s %s failed: %s", l.program, command, cmp.Or(l.failure(err.Error()), status))
}

// filesProvider keeps its resources on the disk of the Pod that applied, so no later run finds them.
const filesProvider = "local"

// planEvent is a line of plan -json.
type planEvent struct {
	Type   string      `json:"type"`
	Hook   plannedStep `json:"hook"`
	Change plannedStep `json:"change"`
}

type plannedStep struct {
	Resource struct {
		Address  string `json:"resource"`
		Provider string `json:"implied_provider"`
	} `json:"resource"`
}

func (s plannedStep) managed() bool { return !strings.HasPrefix(s.Resource.Address, "data.") }

// missingFromPlan says what a destroy's refresh found nothing of, or is empty.
// It goes by provider, since one that needs no login always finds its own.
// destroy.sh does the same for a Job.
func missingFromPlan(output []byte) string {
	sought, found := map[string]bool{}, map[string]bool{}
	for line := range bytes.Lines(output) {
		var event planEvent
		switch {
		case json.Unmarshal(line, &event) != nil:
		case event.Type == "refresh_start" && event.Hook.managed():
			sought[event.Hook.Resource.Provider] = true
		case event.Type == "planned_change" && event.Change.managed():
			found[event.Change.Resource.Provider] = true
		}
	}
	if len(sought)+len(found) == 0 {
		return "its resources"
	}
	for _, provider := range slices.Sorted(maps.Keys(sought)) {
		if !found[provider] && provider != filesProvider {
			return "its " + provider + " resources"
		}
	}
	return ""
}

// checkLogin refuses a destroy that would succeed by finding nothing.
func (c *cleanup) checkLogin(ctx context.Context, local *localRun) error {
	var output bytes.Buffer
	if _, err := local.tf.PlanJSON(ctx, &output, tfexec.Destroy(true)); err != nil {
		// Only a plain plan gives its errors as text.
		_, plain := local.tf.Plan(ctx, tfexec.Destroy(true))
		return local.explain(ctx, "plan", cmp.Or(plain, err))
	}
	if missing := missingFromPlan(output.Bytes()); missing != "" {
		return c.foundNothing(errors.New("a refresh found none of " + local.scrub(missing)))
	}
	return nil
}

func (c *cleanup) foundNothing(what error) error {
	return backend.Refuse("%s was left as it is: %w, as happens with a login to another account or region. "+
		"Mend the login and replay; if they are really gone, refresh the state yourself first", c.where, what)
}
