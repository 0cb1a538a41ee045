package diagnose

import (
	"context"
	"time"

	"github.com/lastrites/lastrites/internal/kube"
)

// Shared diagnoses many objects from one view of the cluster, which it drops
// after a few seconds. It is safe for concurrent use.
type Shared struct {
	diagnoser Diagnoser
	lifetime  time.Duration
	// turn holds the view, or nil, between callers.
	turn chan *snapshot
}

// Shared returns a diagnoser whose view of the cluster lasts for lifetime.
func (d Diagnoser) Shared(lifetime time.Duration) *Shared {
	s := &Shared{diagnoser: d, lifetime: lifetime, turn: make(chan *snapshot, 1)}
	s.turn <- nil
	return s
}

// RootCauses diagnoses one terminating object. Of alike causes it keeps the
// first, so that the answer is small enough to store, and it leaves out what
// garbage collection would take.
func (s *Shared) RootCauses(ctx context.Context, object *kube.Object) ([]RootCause, error) {
	var view *snapshot
	select {
	case view = <-s.turn:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { s.turn <- view }()

	if view == nil {
		var err error
		if view, err = s.diagnoser.snapshot(ctx); err != nil {
			return nil, err
		}
		// The lifetime starts after the first use, which does the reading.
		defer s.expire(view)
	}
	graph, err := newWalk(ctx, view, withEvidence).from([]*kube.Object{object})
	if err != nil {
		// The view has remembered this caller's cancellation as failures.
		view = nil
		return nil, err
	}
	var causes []*Cause
	for _, finding := range Findings(graph.Causes) {
		causes = append(causes, finding[0])
	}
	return RootCauses(causes), nil
}

func (s *Shared) expire(view *snapshot) {
	time.AfterFunc(s.lifetime, func() {
		current := <-s.turn
		if current == view {
			current = nil
		}
		s.turn <- current
	})
}
