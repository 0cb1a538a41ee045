package resolve

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/store"
)

// Settle gives their outcome to the acts that earlier commands left open in a
// store, repairs apart. It changes nothing in the cluster.
func Settle(ctx context.Context, config Config, records *store.Store, user string) error {
	p := pipeline.New(New(config, nil).pipelineConfig(records, user))
	open, err := p.Ledger.Follow().Open(ctx)
	p.SettleAbandoned(ctx, open)
	return err
}

// closeTasks ends the tasks whose finalizer went without their step seeing it
// go, so that the ledger and the result have all that was done.
func (r *run) closeTasks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalLook)
	defer cancel()
	unclosed := slices.DeleteFunc(slices.Collect(maps.Keys(r.confirmedTasks)), func(id string) bool {
		return r.started[id] != nil && r.started[id].finished.Load()
	})
	batch.Map(atOnce, unclosed, func(id string) error {
		err := r.pipeline.CloseIfDone(ctx, id)
		if err != nil {
			r.user.Progress(fmt.Sprintf("cannot record how task %s ended: %s", id, err))
		}
		return err
	})
}
