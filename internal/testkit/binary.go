package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/controlplane"
)

// Every package's tests build to one path, where go finds it up to date and does not link it again.
var builtBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(controlplane.Tools(), fmt.Sprintf("race-%t", raceEnabled), "lastrites")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.Command("go", "build", fmt.Sprintf("-race=%t", raceEnabled), "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/lastrites")
	build.Dir = controlplane.Root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build lastrites: %w\n%s", err, out)
	}
	return path, nil
})

// Binary is the path of lastrites, built once, with the race detector if the
// tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := builtBinary()
	require.NoError(t, err)
	return path
}

// Command prepares lastrites to run against the cluster, in a home of its own.
func (c *Cluster) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = []string{
		"KUBECONFIG=" + c.Kubeconfig, "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}
	controlplane.DieWithParent(cmd)
	return cmd
}

// Output is what a finished command left.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
}

// Lastrites runs one command to its end.
func (c *Cluster) Lastrites(t testing.TB, args ...string) Output {
	t.Helper()
	return Run(t, c.Command(t, args...))
}

// Run runs a prepared command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	require.NotContains(t, stderr.String(), "DATA RACE", strings.Join(cmd.Args, " "))
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}
