package source_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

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

// settle is long enough for any finished write to be noticed. The tests below run on synctest's clock.
const settle = time.Second + time.Millisecond

func TestABadFileStopsTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newFile(t, manifest("p", "r")+"      afetr: 1s\n")
		_, err := source.Open(t.Context(), source.Config{File: path})
		assert.ErrorContains(t, err, path+`: policy "p": rule "r": afetr: unknown field`)
		_, err = source.Open(t.Context(), source.Config{File: path + ".missing"})
		assert.ErrorIs(t, err, os.ErrNotExist)
	})
}

func TestAConfigMapsSymlinkSwapIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := filepath.Join(t.TempDir(), "policy.yaml")
		require.NoError(t, os.Symlink(newFile(t, manifest("p", "old")), link))
		origin := run(t, source.Config{File: link})
		require.Equal(t, "rule old", origin.verdict("p"))

		changed := origin.Changed()
		require.NoError(t, os.Symlink(newFile(t, manifest("p", "new")), link+".next"))
		require.NoError(t, os.Rename(link+".next", link))
		<-changed
		assert.Equal(t, "rule new", origin.verdict("p"))
	})
}

func TestAFileThatTurnsBadSuspendsEveryRuleUntilItIsMended(t *testing.T) {
	for cause, spoil := range map[string]func(path string) error{
		"yaml: line":   func(path string) error { return os.WriteFile(path, []byte("a: ["), 0o600) },
		"is empty":     func(path string) error { return os.Truncate(path, 0) },
		"no such file": os.Remove,
	} {
		synctest.Test(t, func(t *testing.T) {
			path := newFile(t, manifest("p", "old"))
			origin := run(t, source.Config{File: path})
			require.NoError(t, spoil(path))
			time.Sleep(settle)
			assert.Regexp(t, "^escalates: .*"+cause, origin.verdict("p"))
			assert.Contains(t, origin.verdict("other"), "escalates", cause)

			write(t, path, manifest("p", "new"))
			time.Sleep(settle)
			assert.Equal(t, "rule new", origin.verdict("p"), cause)
			assert.Equal(t, "none", origin.verdict("other"), cause)
			assert.Equal(t, 1, origin.logged("level=ERROR"), cause)
		})
	}
}

func TestTheValidFirstHalfOfAWriteInProgressNeverActs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newFile(t, manifest("p", "old"))
		origin := run(t, source.Config{File: path})
		text := manifest("p", "broad")
		for range 30 {
			text += "# more to come\n"
			write(t, path, text)
			time.Sleep(501 * time.Millisecond)
			require.NotEqual(t, "rule broad", origin.verdict("p"))
		}
		assert.Contains(t, origin.verdict("p"), "is still being written")
		assert.Equal(t, 1, origin.logged("level=ERROR"))

		write(t, path, text+"        namespaces: [previews]\n")
		time.Sleep(settle)
		assert.Equal(t, "none", origin.verdict("p"))
	})
}

func TestOnlyAFileThatWasWrittenLongAgoIsBelievedAtOnce(t *testing.T) {
	for age, wait := range map[time.Duration]time.Duration{time.Minute: 0, time.Second: 600 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			path := newFile(t, manifest("p", "r"))
			began := time.Now()
			require.NoError(t, os.Chtimes(path, began, began.Add(-age)))
			_, err := source.Open(t.Context(), source.Config{File: path})
			require.NoError(t, err)
			assert.Equal(t, wait, time.Since(began))
		})
	}
}
