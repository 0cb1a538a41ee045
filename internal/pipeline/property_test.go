package pipeline_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// model is what the manual promises of one task, whose handler always gives the same answer.
type model struct {
	answer                          string
	held, dead, discarded, released bool
	calls                           int32
}

// settle is the effect of leaving the pipeline alone for a while.
func (m *model) settle() {
	if m.dead || m.released || m.held {
		return
	}
	m.calls += map[string]int32{"cleaned": 1, "terminal": 1, "error": 3}[m.answer]
	m.released = m.answer == "cleaned"
	m.dead = !m.released
}

func (m *model) apply(t *testing.T, r *rig, object *kube.Object, move string) {
	switch {
	case m.released:
	case move == "restart":
		r.stop()
		r.serve(cleans + "}")
	case move == "hold":
		m.held = true
		r.Patch(object, held)
	case move == "lift":
		m.held = false
		r.Patch(object, lifted)
	case move == "replay":
		require.Equal(t, m.dead, r.person().Replay(t.Context(), r.taskOf(object)) == nil)
		m.dead, m.discarded = false, false
	case move == "discard":
		require.Equal(t, m.dead, r.person().Discard(t.Context(), r.taskOf(object)) == nil)
		m.discarded = m.dead
	default:
		m.answer = move
	}
}

func TestATaskFollowsItsStateMachine(t *testing.T) {
	moves := rapid.SliceOfN(rapid.SampledFrom([]string{"cleaned", "error", "terminal", "restart", "hold", "lift", "replay", "discard"}), 1, 12)
	for seed := range 50 {
		run(t, func(t *testing.T, r *rig) {
			m := &model{answer: "error"}
			r.clean = func(context.Context, workers.Request) (workers.Result, error) {
				return cleaned, map[string]error{"error": errors.New("busy"), "terminal": workers.Terminal(workers.Refused, nil)}[m.answer]
			}
			object := r.stuck("a")
			r.serve(cleans + "}")
			for _, move := range append(moves.Example(seed), "cleaned") {
				r.pass(5 * time.Minute)
				m.settle()
				require.Equal(t, m.calls, r.calls.Load(), "seed %d", seed)
				require.Equal(t, m.released, slices.Contains(r.acts(), "Release a Done"), "seed %d", seed)
				if !m.released {
					r.requireKept(object)
					require.Equal(t, m.dead, r.taskOf(object).State.Dead(), "seed %d", seed)
					require.Equal(t, m.discarded, r.taskOf(object).State == task.Discarded, "seed %d", seed)
				}
				m.apply(t, r, object, move)
			}
		})
	}
}
