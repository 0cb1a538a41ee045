package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/invoke"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// previewTimeout bounds the asking of all handlers what they would delete.
const previewTimeout = 30 * time.Second

// previewAll asks the backends side by side, so that a dead one uses up no other's time.
func (s *Session) previewAll(ctx context.Context, decisions []decision) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	byBackend := map[string][]decision{}
	for _, d := range decisions {
		if d.step.Action == Clean {
			key := d.judged.Rule.HandlerKey()
			byBackend[key] = append(byBackend[key], d)
		}
	}
	batch.Map(len(byBackend), slices.Collect(maps.Values(byBackend)), func(decisions []decision) []*Step {
		return batch.Map(atOnce, decisions, func(d decision) *Step {
			s.preview(ctx, d.step, d.judged)
			return d.step
		})
	})
}

// preview asks a handler what it would delete. The handler can only read.
func (s *Session) preview(ctx context.Context, step *Step, c *remove.Case) {
	planner, can := s.Handlers[step.Handler].(capability.Planner)
	if !can {
		return
	}
	call := invoke.Call{
		Cluster: s.Cluster, Task: &task.Task{Target: step.target}, Object: c.Object,
		Config: c.Rule.Handler.Config, Kubernetes: remove.ReadOnly(s.Client, s.Catalog),
	}
	result, err := call.To(ctx, func(ctx context.Context, request workers.Request) (workers.Result, error) {
		resources, err := planner.Plan(ctx, request)
		return workers.Result{Outcome: workers.Pending, Remaining: resources}, err
	})
	step.Deletes = result.Remaining
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer in time")
	}
	if err != nil {
		step.Notes = append(step.Notes, fmt.Sprintf("The cleanup is likely to fail: %s", err))
	}
}
