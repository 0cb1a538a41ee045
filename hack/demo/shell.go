package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// shell runs the demo's commands in a directory of their own. After the first
// error it does nothing more.
type shell struct {
	ctx      context.Context
	stop     context.CancelFunc
	dir      string
	env      []string
	programs map[string]string
	service  sync.WaitGroup
	err      error
}

func newShell(ctx context.Context, lastrites, kubeconfig string) (*shell, error) {
	kubectl, err := controlplane.Tool("kubectl")
	if err != nil {
		return nil, err
	}
	lastrites, err = filepath.Abs(lastrites)
	if err != nil {
		return nil, err
	}
	s := &shell{programs: map[string]string{"kubectl": kubectl, "lastrites": lastrites}}
	s.ctx, s.stop = context.WithCancel(ctx)
	s.dir, err = os.MkdirTemp("", "lastrites-demo-")
	// Nothing of the user's own cluster or store is in reach.
	s.env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + s.dir}
	return s, err
}

func (s *shell) close() {
	s.stop()
	s.service.Wait()
	_ = os.RemoveAll(s.dir)
}

// fail keeps the first error, and lets no command start after it.
func (s *shell) fail(err error) {
	if err != nil && s.err == nil {
		s.err = err
		s.stop()
	}
}

func (s *shell) command(line string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.CommandContext(s.ctx, s.programs[words[0]], words[1:]...)
	cmd.Dir, cmd.Env = s.dir, s.env
	controlplane.DieWithParent(cmd)
	return cmd
}

func (s *shell) printf(format string, args ...any) {
	if s.err == nil {
		fmt.Printf(format, args...)
	}
}

func (s *shell) say(text string) { s.printf("\n# %s\n", text) }
func (s *shell) run(line string) { s.printf("$ %s\n%s", line, s.quiet(line)) }

func (s *shell) quiet(line string) string {
	var stderr strings.Builder
	cmd := s.command(line)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.fail(fmt.Errorf("%s: %w\n%s", line, err, &stderr))
	}
	return string(out)
}

// start returns once the service has its store, so that no command takes it first.
func (s *shell) start(line string) {
	s.printf("$ %s &\n", line)
	service := s.command(line)
	service.Stderr = os.Stderr
	s.fail(service.Start())
	s.service.Go(func() { _ = service.Wait() })
	s.await("kubectl get servers/web -n shop --ignore-not-found", "^$")
}

// await repeats a command until its output matches, and returns the last group.
func (s *shell) await(line, pattern string) string {
	wanted := regexp.MustCompile(pattern)
	for {
		out, err := s.command(line).Output()
		if groups := wanted.FindStringSubmatch(string(out)); err == nil && groups != nil {
			return groups[len(groups)-1]
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-s.ctx.Done():
			s.fail(fmt.Errorf("%s never matched %s: %w\n%s", line, pattern, s.ctx.Err(), out))
			return ""
		}
	}
}
