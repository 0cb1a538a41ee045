package service

import (
	"context"
	"time"

	"github.com/lastrites/lastrites/internal/ops/repair"
)

// watchRepairs warns of the temporary repairs in force, whichever store has
// them: the machine that made one may never come back to undo it.
func (s *service) watchRepairs(ctx context.Context) {
	for {
		found, err := repair.Find(ctx, s.Client)
		if err != nil {
			s.Log.Debug("cannot look for repairs", "error", err)
		}
		for _, marked := range found {
			s.Log.Warn("a temporary repair has not been undone", "detail", marked.String())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(noteEvery):
		}
	}
}
