package source_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy/source"
	"github.com/lastrites/lastrites/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// manifest is a policy whose one rule covers example.com/NAME.
func manifest(name, rule string) string {
	return fmt.Sprintf(`
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata: {name: %[1]s}
spec:
  rules:
    - name: %[2]s
      match:
        finalizers: [example.com/%[1]s]
`, name, rule)
}

type running struct {
	*source.Source
	mu  sync.Mutex
	log bytes.Buffer
}

func (r *running) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *running) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), text)
}

func run(t *testing.T, config source.Config) *running {
	t.Helper()
	r := &running{}
	config.Logger = slog.New(slog.NewTextHandler(r, nil))
	var err error
	r.Source, err = source.Open(t.Context(), config)
	require.NoError(t, err)
	var loop sync.WaitGroup
	loop.Go(func() { assert.NoError(t, r.Run(t.Context())) })
	t.Cleanup(loop.Wait)
	return r
}

// verdict is the name of the rule for example.com/NAME, "none", or its error.
func (r *running) verdict(name string) string {
	switch rule, err := r.Current().Match(&kube.Object{}, nil, "example.com/"+name); {
	case err != nil:
		return "escalates: " + err.Error()
	case rule == nil:
		return "none"
	default:
		return "rule " + rule.Name
	}
}

func (r *running) await(t *testing.T, name, verdict string) {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Regexp(ct, "^"+verdict, r.verdict(name)) })
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func newFile(t *testing.T, text string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "policy.yaml"), text)
}

func TestABadFileStopsTheStart(t *testing.T) {
	t.Parallel()
	path := newFile(t, manifest("p", "r")+"      afetr: 1s\n")
	_, err := source.Open(t.Context(), source.Config{File: path})
	assert.ErrorContains(t, err, path+`: policy "p": rule "r": afetr: unknown field`)
	_, err = source.Open(t.Context(), source.Config{File: path + ".missing"})
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestAConfigMapsSymlinkSwapIsFollowed(t *testing.T) {
	t.Parallel()
	link := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.Symlink(newFile(t, manifest("p", "old")), link))
	origin := run(t, source.Config{File: link})
	require.Equal(t, "rule old", origin.verdict("p"))

	changed := origin.Changed()
	require.NoError(t, os.Symlink(newFile(t, manifest("p", "new")), link+".next"))
	require.NoError(t, os.Rename(link+".next", link))
	<-changed
	assert.Equal(t, "rule new", origin.verdict("p"))
}

func TestAFileThatTurnsBadSuspendsEveryRuleUntilItIsMended(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(path string) error{
		"yaml: line":   func(path string) error { return os.WriteFile(path, []byte("a: ["), 0o600) },
		"is empty":     func(path string) error { return os.Truncate(path, 0) },
		"no such file": os.Remove,
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			path := newFile(t, manifest("p", "old"))
			origin := run(t, source.Config{File: path})
			require.NoError(t, spoil(path))
			origin.await(t, "p", "escalates: .*"+cause)
			assert.Contains(t, origin.verdict("other"), "escalates")

			write(t, path, manifest("p", "new"))
			origin.await(t, "p", "rule new")
			assert.Equal(t, "none", origin.verdict("other"))
			assert.Equal(t, 1, origin.logged("level=ERROR"))
		})
	}
}

func TestTheValidFirstHalfOfAWriteNeverActs(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells that a file is open for writing")
	}
	t.Parallel()
	path := newFile(t, manifest("p", "old"))
	origin := run(t, source.Config{File: path})
	changed := origin.Changed()
	file, err := os.Create(path)
	require.NoError(t, err)
	_, err = file.WriteString(manifest("p", "broad"))
	require.NoError(t, err)
	<-changed
	require.Contains(t, origin.verdict("p"), "is still being written")

	_, err = file.WriteString("        namespaces: [previews]\n")
	require.NoError(t, err)
	require.NoError(t, file.Close())
	origin.await(t, "p", "none")
}
