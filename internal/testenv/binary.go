package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

var (
	plainBinary = sync.OnceValues(func() (string, error) { return build(false) })
	raceBinary  = sync.OnceValues(func() (string, error) { return build(true) })
)

// build uses one path for every package's tests, where go finds the binary up
// to date and does not link it again. Checkouts may share their tools, but not this.
func build(race bool) (string, error) {
	if err := dependOnSources(); err != nil {
		return "", err
	}
	path := filepath.Join(controlplane.Root(), ".tools", fmt.Sprintf("race-%t", race), "lastrites")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/lastrites")
	cmd.Dir = controlplane.Root()
	if !race {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build lastrites: %w\n%s", err, out)
	}
	return path, nil
}

// dependOnSources keeps go test from answering out of its cache after the binary's
// source has changed. It notes the folders that a test reads, but not what a child builds.
func dependOnSources() (err error) {
	visit := func(_ string, _ fs.DirEntry, err error) error { return err }
	for _, folder := range []string{"cmd", "events", "internal", "watcher", "workers"} {
		err = errors.Join(err, filepath.WalkDir(filepath.Join(controlplane.Root(), folder), visit))
	}
	return err
}

// Binary is the path of lastrites, built once.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := plainBinary()
	require.NoError(t, err)
	return path
}

// binaryFor adds the race detector, if the tests have it, to the commands that
// go on working. It would make each of the many short ones ten times as slow.
func binaryFor(t testing.TB, args []string) string {
	t.Helper()
	if !raceEnabled || len(args) == 0 || !slices.Contains([]string{"run", "resolve", "handle", "teardown"}, args[0]) {
		return Binary(t)
	}
	path, err := raceBinary()
	require.NoError(t, err)
	return path
}

// Command prepares lastrites to run against the cluster, in a home of its own.
func (c *Cluster) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(binaryFor(t, args), args...)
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
