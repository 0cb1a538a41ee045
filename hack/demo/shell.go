package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// shell runs the demo's commands in a directory of their own. After the first
// error it does nothing more.
type shell struct {
	ctx      context.Context
	dir      string
	env      []string
	programs map[string]string
	service  *exec.Cmd
	err      error
}

func newShell(ctx context.Context, lastrites, kubeconfig string, files map[string]string) (*shell, error) {
	kubectl, err := controlplane.Tool("kubectl")
	if err != nil {
		return nil, err
	}
	lastrites, err = filepath.Abs(lastrites)
	if err != nil {
		return nil, err
	}
	s := &shell{ctx: ctx, programs: map[string]string{"kubectl": kubectl, "lastrites": lastrites}}
	s.dir, err = os.MkdirTemp("", "lastrites-demo-")
	if err != nil {
		return nil, err
	}
	// Nothing of the user's own cluster or store is in reach.
	s.env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + s.dir}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *shell) close() {
	if s.service != nil {
		_ = s.service.Process.Kill()
		_ = s.service.Wait()
	}
	_ = os.RemoveAll(s.dir)
}

func (s *shell) command(line string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.CommandContext(s.ctx, s.programs[words[0]], words[1:]...)
	cmd.Dir, cmd.Env = s.dir, s.env
	controlplane.DieWithParent(cmd)
	return cmd
}

func (s *shell) say(text string) {
	if s.err == nil {
		fmt.Printf("\n# %s\n", text)
	}
}

func (s *shell) quiet(line string) string {
	if s.err != nil {
		return ""
	}
	var stderr strings.Builder
	cmd := s.command(line)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.err = fmt.Errorf("%s: %w\n%s", line, err, &stderr)
	}
	return string(out)
}

func (s *shell) run(line string) {
	if s.err == nil {
		fmt.Printf("$ %s\n%s", line, s.quiet(line))
	}
}

// start returns once the service has its store, so that no command takes it first.
func (s *shell) start(line string) {
	if s.err != nil {
		return
	}
	fmt.Printf("$ %s &\n", line)
	service := s.command(line)
	service.Stderr = os.Stderr
	s.err = service.Start()
	if s.err == nil {
		s.service = service
		s.await("kubectl get servers/flaky --ignore-not-found", "^$")
	}
}

// await repeats a command until its output matches, and returns the last group.
func (s *shell) await(line, pattern string) (found string) {
	if s.err != nil {
		return ""
	}
	wanted := regexp.MustCompile(pattern)
	var out []byte
	if err := wait.PollUntilContextCancel(s.ctx, 200*time.Millisecond, true, func(context.Context) (bool, error) {
		var err error
		out, err = s.command(line).Output()
		groups := wanted.FindStringSubmatch(string(out))
		if groups != nil {
			found = groups[len(groups)-1]
		}
		return err == nil && groups != nil, nil
	}); err != nil {
		s.err = fmt.Errorf("%s never matched %s: %w\n%s", line, pattern, err, out)
	}
	return found
}
