package pipeline_test

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/dispatch"
	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/workers"
)

// Flags are parsed later, so -rapid.seed=0 still asks for fresh cases.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.steps": "12", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

type noDependents struct{}

func (noDependents) OwnedBy(context.Context, *kube.Object) ([]*kube.Object, []kube.Gap, error) {
	return nil, nil, nil
}

// taskModel is what the manual promises of one task.
type taskModel struct {
	held, dead, discarded, released bool
	attempts, calls                 int
}

// step is the effect of giving the task to a worker whose handler would give an answer.
func (m *taskModel) step(answer string) {
	if m.dead || m.released || m.held {
		return
	}
	m.calls++
	switch answer {
	case "cleaned":
		m.released = true
	case "error", "terminal":
		m.attempts++
		m.dead = answer == "terminal" || m.attempts == 3
	}
}

func TestATaskFollowsItsStateMachine(t *testing.T) {
	b, ctx := newBench(t), t.Context()
	records, err := store.Open(ctx, store.Options{DataDir: t.TempDir()})
	require.NoError(t, err)
	defer records.Close()
	policies, err := policy.Parse("test", []byte(policyOf("cleanups: 10000", cleans+"}")), policy.Options{Catalog: catalog.Builtin()})
	require.NoError(t, err)
	rules := policy.NewSet(policies...)
	e := engine.New(records, "c", remove.Config{
		Client: b.Client, Catalog: catalog.Builtin(), Rules: func() remove.Rules { return rules }, Terminating: noDependents{},
	}, slog.New(slog.DiscardHandler))
	desk := dlq.Actions{Tasks: e.Tasks, Ledger: e.Remover.Ledger}

	rapid.Check(t, func(rt *rapid.T) {
		object, model, calls := b.stuck(testenv.Unique("w")), taskModel{}, 0
		first := task.New(task.On(object, cleanup), object.DeletionTimestamp.Time)
		require.NoError(rt, e.Tasks.Put(ctx, first))
		stored := func() *task.Task {
			current, err := e.Tasks.Get(ctx, first.ID())
			if model.released {
				require.ErrorIs(rt, err, store.ErrNotFound)
				return first
			}
			require.NoError(rt, err)
			return current
		}
		deliver := func(delivered *task.Task, answer string) error {
			pool := dispatch.Workers{Engine: e, Handler: func(string) workers.Handler {
				return workers.HandlerFunc(func(context.Context, workers.Request) (workers.Result, error) {
					calls++
					return workers.Result{Outcome: workers.Outcome(answer)}, map[string]error{
						"error": errors.New("busy"), "terminal": workers.Terminal(workers.Refused, errors.New("no")),
					}[answer]
				})
			}}
			due := *delivered
			due.NotBefore = time.Time{}
			_, err := pool.Step(ctx, &due)
			return err
		}

		rt.Repeat(map[string]func(*rapid.T){
			"step": func(rt *rapid.T) {
				answer := rapid.SampledFrom([]string{"error", "pending", "error", "terminal", "error", "pending", "cleaned"}).Draw(rt, "answer")
				require.NoError(rt, deliver(stored(), answer))
				model.step(answer)
			},
			"redeliver the first record": func(rt *rapid.T) {
				if current := stored(); current == first || current.Revision != first.Revision {
					if err := deliver(first, "cleaned"); err != nil {
						require.ErrorIs(rt, err, store.ErrConflict)
					}
				}
			},
			"hold or lift": func(*rapid.T) {
				if !model.released {
					model.held = !model.held
					b.Patch(t, object, "{metadata: {annotations: {lastrites.dev/hold: %s}}}", map[bool]string{true: "x", false: "null"}[model.held])
				}
			},
			"replay": func(rt *rapid.T) {
				require.Equal(rt, model.dead, desk.Replay(ctx, stored()) == nil)
				if model.dead {
					model.dead, model.discarded, model.attempts = false, false, 0
				}
			},
			"discard": func(rt *rapid.T) {
				require.Equal(rt, model.dead, desk.Discard(ctx, stored()) == nil)
				model.discarded = model.dead
			},
			"": func(rt *rapid.T) {
				_, err := b.Client.Get(ctx, object.Kind, object.Namespace, object.Name)
				require.Equal(rt, model.released, kube.Absent(err))
				require.Equal(rt, model.calls, calls)
				if current := stored(); !model.released {
					require.Equal(rt, []any{model.dead, model.discarded, model.attempts}, []any{current.State.Dead(), current.State == task.Discarded, current.Attempts})
				}
			},
		})
		releases, err := e.Remover.Ledger.List(ctx, func(act *ledger.Act) bool { return act.Task == first.ID() && act.Action == ledger.Release })
		require.NoError(rt, err)
		require.Equal(rt, map[bool]int{true: 1}[model.released], len(releases))
	})
}
