//go:build unix

package program_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/remotetest"
	"github.com/lastrites/lastrites/workers/program"
)

func run(ctx context.Context, t *testing.T, req workers.Request, argv ...string) (workers.Result, error) {
	t.Helper()
	handler, err := program.New("buckets", argv, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return handler.Clean(ctx, req)
}

func TestTheExitCodeIsTheOutcome(t *testing.T) {
	for script, want := range map[string]remotetest.Want{
		`echo gone`:                              {Outcome: workers.Cleaned, Text: "gone"},
		`echo '{"outcome":"cleaned"}'; exit 1`:   {Reason: workers.CleanupFailed, Text: "exit status 1"},
		`echo '{"retryAfter":20}'; exit 75`:      {Outcome: workers.Pending, RetryAfter: 20 * time.Second},
		`echo not mine >&2; exit 77`:             {Reason: workers.Refused, Terminal: true, Text: "not mine"},
		`seq 100000 >&2; exit 3`:                 {Reason: workers.CleanupFailed, Text: "99999\n100000"},
		`kill -9 $$`:                             {Reason: "HandlerCrashed", Text: "killed"},
		`seq 100000`:                             {Outcome: workers.Cleaned, Text: "were ignored"},
		`echo '{"reason":"Unreachable"}'; false`: {Reason: workers.CleanupFailed},
		`echo '{"outcome":"retry","reason":"Unreachable"}'; false`: {Reason: workers.Unreachable},
	} {
		t.Run(script, func(t *testing.T) {
			result, err := run(t.Context(), t, remotetest.Request(""), "sh", "-c", script)
			want.Assert(t, result, err)
		})
	}
}

func TestTheEventIsOnStdinAndNothingIsExpanded(t *testing.T) {
	t.Setenv("LASTRITES_NATS_URL", "nats://buckets:secret@localhost")
	saved, req := filepath.Join(t.TempDir(), "event"), remotetest.Request(`{"region":"north"}`)
	req.Object.Name = "$(id); `id` *"
	result, err := run(t.Context(), t, req, "sh", "-c", `cat >"$0"; printf %s "$1|$LASTRITES_OBJECT_NAME|$LASTRITES_NATS_URL"`, saved,
		"$HOME *")
	require.NoError(t, err)
	assert.Equal(t, "$HOME *|$(id); `id` *|", result.Message)

	text, err := os.ReadFile(saved)
	require.NoError(t, err)
	var event struct{ Data events.Data }
	require.NoError(t, json.Unmarshal(text, &event))
	assert.Equal(t, req.Object, event.Data.Object)
	assert.JSONEq(t, string(req.Body), string(event.Data.Body))
	assert.JSONEq(t, string(req.Config), string(event.Data.Config))
}

func TestAProgramNeedNotReadALargeEvent(t *testing.T) {
	req := remotetest.Request("")
	req.Body = json.RawMessage(`"` + strings.Repeat("x", 1<<20) + `"`)
	result, err := run(t.Context(), t, req, "true")
	remotetest.Want{Outcome: workers.Cleaned}.Assert(t, result, err)
}

func TestAProgramThatIsStoppedHasNotCleanedAndLeavesNoChild(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	childEnded := make(chan error)
	go func() {
		held, err := os.Open(fifo)
		cancel()
		if err == nil {
			_, err = io.ReadAll(held)
			held.Close()
		}
		childEnded <- err
	}()
	result, err := run(ctx, t, remotetest.Request(""), "sh", "-c", `trap 'exit 0' TERM; (trap '' TERM; exec sleep 3600 >"$0") & wait`, fifo)
	remotetest.Want{Reason: workers.CleanupFailed, Text: "stopped at the attempt's deadline"}.Assert(t, result, err)
	assert.NoError(t, remotetest.Receive(t, childEnded))
}

func TestACommandLineInOneWordIsRefusedAtOnce(t *testing.T) {
	_, err := program.New("buckets", []string{"echo hello | cat"}, nil)
	assert.ErrorContains(t, err, "no shell is used")
}
