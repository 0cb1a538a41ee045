package workertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/workers"
)

// server is a backend with one resource, whose deletion earns one refund.
type server struct {
	gone           atomic.Bool
	calls, refunds atomic.Int32
}

type cleanup func(context.Context, *server) (workers.Result, error)

var cleaned = workers.Result{Outcome: workers.Cleaned}

func fixtureFor(clean cleanup) Fixture {
	backend := new(server)
	return Fixture{
		Handler: workers.HandlerFunc(func(ctx context.Context, _ workers.Request) (workers.Result, error) { return clean(ctx, backend) }),
		Exists:  func() bool { return !backend.gone.Load() },
		Remove:  func() { backend.gone.Store(true) },
		Verify: func() error {
			if refunds := backend.refunds.Load(); refunds > 1 {
				return fmt.Errorf("refunded %d times", refunds)
			}
			return nil
		},
	}
}

func failsWhenGone(_ context.Context, s *server) (workers.Result, error) {
	if s.gone.Swap(true) {
		return workers.Result{}, errors.New("404")
	}
	return cleaned, nil
}

func TestACorrectHandlerThatTakesSeveralCallsPasses(t *testing.T) {
	Run(t, func(*testing.T) Fixture {
		return fixtureFor(func(ctx context.Context, s *server) (workers.Result, error) {
			if err := ctx.Err(); err != nil {
				return workers.Result{}, err
			}
			if s.calls.Add(1) < 3 {
				return workers.Result{Outcome: workers.Pending, RetryAfter: time.Hour}, nil
			}
			if !s.gone.Swap(true) {
				s.refunds.Add(1)
			}
			return cleaned, nil
		})
	})
}

func TestFaultyHandlersAreCaught(t *testing.T) {
	const twice, concurrently, cancelled, gone = 0, 1, 2, 3
	for name, test := range map[string]struct {
		check   int
		timeout time.Duration
		clean   cleanup
		want    string
	}{
		"one that fails the second time": {check: twice, clean: failsWhenGone, want: "not idempotent"},
		"one that fails on what is gone": {check: gone, clean: failsWhenGone, want: "already gone, the handler failed: 404"},
		"one that does nothing": {check: twice, want: "while the resource exists",
			clean: func(context.Context, *server) (workers.Result, error) { return cleaned, nil }},
		"one that forgets to give an answer": {check: twice, want: `outcome ""`,
			clean: func(context.Context, *server) (workers.Result, error) { return workers.Result{}, nil }},
		"one that panics": {check: twice, want: "panicked: boom",
			clean: func(context.Context, *server) (workers.Result, error) { panic("boom") }},
		"one that repeats a side effect": {check: twice, want: "refunded 2 times",
			clean: func(_ context.Context, s *server) (workers.Result, error) {
				s.gone.Store(true)
				s.refunds.Add(1)
				return cleaned, nil
			}},
		"one that gives up when it meets itself": {check: concurrently, want: "gave up for good",
			clean: func(_ context.Context, s *server) (workers.Result, error) {
				if s.calls.Add(1) > 1 {
					return workers.Result{}, workers.Terminal(workers.Refused, errors.New("locked"))
				}
				return workers.Result{Outcome: workers.Pending}, nil
			}},
		"one that takes cancellation for success": {check: cancelled, want: "while the resource exists",
			clean: func(ctx context.Context, s *server) (workers.Result, error) {
				if ctx.Err() == nil {
					s.gone.Store(true)
				}
				return cleaned, nil
			}},
		"one that ignores its context": {check: cancelled, timeout: 50 * time.Millisecond, want: "had not returned",
			clean: func(context.Context, *server) (workers.Result, error) {
				<-t.Context().Done()
				return workers.Result{}, nil
			}},
		"one that never finishes": {check: twice, timeout: time.Second, want: "still answers pending",
			clean: func(context.Context, *server) (workers.Result, error) {
				return workers.Result{Outcome: workers.Pending}, nil
			}},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := fixtureFor(test.clean)
			fixture.Timeout = test.timeout
			assert.ErrorContains(t, checks[test.check].run(t.Context(), fixture), test.want)
		})
	}
}

func TestAFixtureWithNothingToCleanIsRefused(t *testing.T) {
	fixture := fixtureFor(failsWhenGone)
	fixture.Remove()
	assert.ErrorContains(t, checks[0].run(t.Context(), fixture), "nothing to test")
}

func TestRunFailsTheTestOfAHandlerThatIsNotIdempotent(t *testing.T) {
	if os.Getenv("WORKERTEST_CHILD") != "" {
		Run(t, func(*testing.T) Fixture { return fixtureFor(failsWhenGone) })
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "WORKERTEST_CHILD=1")
	out, err := child.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "not idempotent")
}
