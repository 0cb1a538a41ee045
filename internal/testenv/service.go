package testenv

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/workers"
)

// Service is a `lastrites run` process.
type Service struct {
	// Store is the flags that reach its store.
	Store               []string
	DataDir, PolicyFile string

	cluster *Cluster
	args    []string
	logFile string
	address string
	process *exec.Cmd
	exited  chan struct{}
}

// Serve starts the service and waits until it is watching. An empty policy
// means no file. On a shared cluster, pass -n or --include-groups.
func (c *Cluster) Serve(t testing.TB, policyYAML string, args ...string) *Service {
	t.Helper()
	dir := t.TempDir()
	s := &Service{cluster: c, args: args, DataDir: filepath.Join(dir, "data")}
	s.Store = []string{"--data-dir", s.DataDir}
	if i := slices.Index(args, "--nats-url"); i >= 0 {
		s.Store = args[i : i+2]
	}
	if policyYAML != "" {
		s.PolicyFile = filepath.Join(dir, "policy.yaml")
		s.SetPolicy(t, policyYAML)
		s.args = append([]string{"--policy", s.PolicyFile}, args...)
	}
	s.Start(t)
	return s
}

// SetPolicy replaces the policy file.
func (s *Service) SetPolicy(t testing.TB, policyYAML string) {
	t.Helper()
	require.NoError(t, os.WriteFile(s.PolicyFile+".new", []byte(policyYAML), 0o600))
	require.NoError(t, os.Rename(s.PolicyFile+".new", s.PolicyFile))
}

var httpAddress = regexp.MustCompile(`"serving probes and metrics".*?"?address"?[=:]"?([\d.:]+)`)

// Start starts a service that has been stopped or killed, on the same store.
func (s *Service) Start(t testing.TB) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	process := s.cluster.Command(t, slices.Concat([]string{"run", "--http-addr", "127.0.0.1:0"}, s.Store, s.args)...)
	process.Stderr = log
	require.NoError(t, process.Start())
	exited := make(chan struct{})
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	s.process, s.exited = process, exited
	s.logFile = log.Name()
	t.Cleanup(func() {
		_ = process.Process.Kill()
		<-exited
		logged, _ := os.ReadFile(log.Name())
		assert.NotContains(t, string(logged), "DATA RACE")
		if t.Failed() {
			t.Logf("the service's log:\n%s", logged)
		}
	})

	Eventually(t, func(ct *assert.CollectT) {
		if s.Running() {
			assert.Regexp(ct, `msg"?[=:]"?watching`, s.Log())
		}
	})
	require.True(t, s.Running(), "the service ended")
	s.address = httpAddress.FindStringSubmatch(s.Log())[1]
}

// Running reports whether the process is still there.
func (s *Service) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

// Signal signals the process and does not wait.
func (s *Service) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	require.NoError(t, s.process.Process.Signal(signal))
}

// Wait returns the exit code.
func (s *Service) Wait(t testing.TB) int {
	t.Helper()
	Eventually(t, func(ct *assert.CollectT) { assert.False(ct, s.Running(), "the service is still running") })
	return s.process.ProcessState.ExitCode()
}

// Stop shuts the service down, which must go well.
func (s *Service) Stop(t testing.TB) {
	t.Helper()
	s.Signal(t, syscall.SIGTERM)
	require.Zero(t, s.Wait(t))
}

// Kill is kill -9.
func (s *Service) Kill(t testing.TB) {
	t.Helper()
	s.Signal(t, os.Kill)
	s.Wait(t)
}

// PID is the process's ID.
func (s *Service) PID() int { return s.process.Process.Pid }

// Log is what the latest process has logged so far.
func (s *Service) Log() string {
	logged, _ := os.ReadFile(s.logFile)
	return string(logged)
}

// HTTP gets /healthz, /readyz or /metrics. The status is zero with no answer.
func (s *Service) HTTP(path string) (status int, body string) {
	response, err := http.Get("http://" + s.address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// Lastrites runs a command on the service's store.
func (s *Service) Lastrites(t testing.TB, args ...string) Output {
	t.Helper()
	return s.cluster.Lastrites(t, slices.Concat(args, s.Store)...)
}

// Must is Lastrites for a command that has to succeed. It returns stdout.
func (s *Service) Must(t testing.TB, args ...string) string {
	t.Helper()
	out := s.Lastrites(t, args...)
	require.Zero(t, out.ExitCode, out.Stderr)
	return out.Stdout
}

// Task is an item of `dlq list` or `tasks list`.
type Task struct {
	ID, Finalizer, State, Reason, LastError string
	Object                                  events.ObjectReference
	Attempts                                int
}

// Orphan is an item of `orphans list`.
type Orphan struct {
	ID, Finalizer string
	Object        events.ObjectReference
	Resources     []workers.Resource
}

// Items decodes a command's JSON listing.
func Items[T any](t testing.TB, stdout string) []T {
	t.Helper()
	var list struct{ Items []T }
	require.NoError(t, json.Unmarshal([]byte(stdout), &list), stdout)
	require.NotNil(t, list.Items, "items must be a list, even when it is empty")
	return list.Items
}

// DeadLetters is `dlq list`.
func (s *Service) DeadLetters(t testing.TB, filters ...string) []Task {
	t.Helper()
	return Items[Task](t, s.Must(t, append([]string{"dlq", "list", "-o", "json"}, filters...)...))
}

// Ledger is `ledger list`.
func (s *Service) Ledger(t testing.TB, filters ...string) []ledger.Act {
	t.Helper()
	return Items[ledger.Act](t, s.Must(t, append([]string{"ledger", "list", "-o", "json"}, filters...)...))
}

// Orphans is `orphans list`.
func (s *Service) Orphans(t testing.TB) []Orphan {
	t.Helper()
	return Items[Orphan](t, s.Must(t, "orphans", "list", "-o", "json"))
}

// AwaitTask waits until one of an object's tasks is in a state, for a reason.
// An empty reason stands for any.
func (s *Service) AwaitTask(t testing.TB, object *kube.Object, state, reason string) (found Task) {
	t.Helper()
	Until(t, func(ct *assert.CollectT) {
		tasks := Items[Task](t, s.Must(t, "tasks", "list", "-o", "json"))
		i := slices.IndexFunc(tasks, func(task Task) bool {
			return task.Object.UID == string(object.UID) && task.State == state && (reason == "" || task.Reason == reason)
		})
		if assert.GreaterOrEqual(ct, i, 0, "%s is not %s %s: %+v", object, state, reason, tasks) {
			found = tasks[i]
		}
	})
	return found
}

// AwaitDeadLetter waits until an object has a dead letter, and returns it.
func (s *Service) AwaitDeadLetter(t testing.TB, object *kube.Object) Task {
	t.Helper()
	return s.AwaitTask(t, object, "DeadLettered", "")
}

// Until is [Eventually] for a check that is costly, such as running a command.
func Until(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Patience, Patience/400)
}

// Address is where the service's probes and metrics are.
func (s *Service) Address() string { return s.address }
