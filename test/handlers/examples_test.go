package handlers_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/workers"
)

const signingKey = "YSBrZXkgZm9yIHRlc3RzIG9ubHk=\n"

func example(path string) string { return filepath.Join(controlplane.Root(), "examples", path) }

// requireCleansUp deletes an object that has a directory under root.
func (s *site) requireCleansUp(t *testing.T, root, language string) {
	t.Helper()
	object := s.configMap(t, "demo", "example.com/scratch-"+language)
	own, neighbour := filepath.Join(root, string(object.UID)), filepath.Join(root, "neighbour")
	require.NoError(t, os.MkdirAll(filepath.Join(own, "data"), 0o700))
	require.NoError(t, os.Mkdir(neighbour, 0o700))
	s.cluster.Delete(t, object)
	s.cluster.AwaitGone(t, object)

	assert.NoDirExists(t, own)
	assert.DirExists(t, neighbour)
	acts := s.Ledger(t)
	require.Len(t, acts, 1)
	assert.Equal(t, ledger.Release, acts[0].Action)
	assert.Equal(t, "scratch/"+language, acts[0].Rule)
	assert.Equal(t, []workers.Resource{{Type: "directory", ID: string(object.UID)}}, acts[0].Deleted)
}

func TestTheGoExampleFromAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	module := t.TempDir()
	require.NoError(t, os.CopyFS(module, os.DirFS(example("go"))))
	for _, args := range [][]string{
		{"mod", "edit", "-replace", "github.com/lastrites/lastrites=" + controlplane.Root()},
		{"test", "-mod=mod", "."},
		{"build", "-o", "scratch", "."},
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = module
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}

	s, root := serve(t, read(t, example("policy.yaml")), listenerFor(t, "scratch-go")...), t.TempDir()
	cmd := exec.Command(filepath.Join(module, "scratch"))
	cmd.Env = []string{"SCRATCH_ROOT=" + root, "NATS_URL=" + s.urlFor("scratch-go")}
	handler := start(t, cmd)
	handler.await(t, "connected to NATS")
	s.requireCleansUp(t, root, "go")
	handler.stop(t)
}

func TestTheShellExample(t *testing.T) {
	t.Parallel()
	s, root := serve(t, read(t, example("policy.yaml"))), t.TempDir()
	handler := s.handle(t, "scratch-shell", "env", "SCRATCH_ROOT="+root, example("shell/cleanup.sh"))
	s.requireCleansUp(t, root, "shell")
	handler.stop(t)
}

func TestThePythonExampleObeysOnlySignedCalls(t *testing.T) {
	t.Parallel()
	root, ourKey := t.TempDir(), save(t, "YW5vdGhlciBrZXksIGZvciB0ZXN0cw==")
	cmd := exec.Command("python3", "-I", example("python/handler.py"))
	cmd.Env = append(os.Environ(), "SCRATCH_ROOT="+root, "SIGNING_KEY_FILE="+save(t, signingKey), "PORT=0")
	address := start(t, cmd).await(t, `listening on (\S+)\n`)
	s := serve(t, strings.NewReplacer("127.0.0.1:8080", address, "signing.key", ourKey).Replace(read(t, example("policy.yaml"))))

	refused := s.configMap(t, "refused", "example.com/scratch-python")
	s.cluster.Delete(t, refused)
	assert.Contains(t, s.AwaitTask(t, refused, "DeadLettered", "Refused").LastError, "the signature is missing or wrong")

	require.NoError(t, os.WriteFile(ourKey, []byte(signingKey), 0o600))
	s.requireCleansUp(t, root, "python")
}

func TestTheManualQuotesTheExamplesAsTheyAre(t *testing.T) {
	manual := read(t, filepath.Join(controlplane.Root(), "docs", "handlers.md"))
	_, goCode, _ := strings.Cut(read(t, example("go/main.go")), "\n)\n\n")
	for _, code := range []string{goCode, read(t, example("shell/cleanup.sh"))} {
		assert.True(t, code != "" && strings.Contains(manual, code), "docs/handlers.md lacks:\n%s", code)
	}
}
