package repair

import (
	"context"
	"errors"
	"time"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ledger"
)

const interrupted = "interrupted; "

// Recover settles a repair whose command has died, and undoes it if it was
// temporary. It does nothing while that command may be alive.
func (s *Shop) Recover(ctx context.Context, id string) (settled bool, err error) {
	if until, err := leasedUntil(ctx, s.leases, id); err != nil || time.Now().Before(until) {
		return false, err
	}
	act, err := s.ledger.Get(ctx, id)
	if err != nil || act.Outcome != ledger.Open {
		return false, err
	}
	kind := Kind(act.Repair)
	if kind.Temporary() {
		_, err := s.undo(ctx, act, interrupted)
		return true, err
	}
	current, err := s.current(ctx, act)
	if err != nil {
		return false, err
	}
	result := ledger.Result{Outcome: ledger.Done, Note: interrupted + "the cluster shows the effect"}
	if current != nil && (kind == DeleteAPIService || ownersUnchanged(current, act)) {
		result = ledger.Result{Outcome: ledger.Failed, Note: interrupted + "the cluster shows no effect"}
	}
	return true, s.ledger.Finish(ctx, id, result)
}

func ownersUnchanged(current *kube.Object, act *ledger.Act) bool {
	before, err := kube.NewObject(act.Kind, act.Snapshot)
	return err == nil && len(current.OwnerReferences) == len(before.OwnerReferences)
}

// RecoverAll recovers every open repair and returns those that it settled. It
// waits until a lease lapses or is renewed, which tells a crash from a colleague.
func (s *Shop) RecoverAll(ctx context.Context) (recovered []*ledger.Act, err error) {
	open, err := s.ledger.Follow().Open(ctx)
	if _, partial := errors.AsType[*ledger.Unreadable](err); err != nil && !partial {
		return nil, err
	}
	var failures []error
	for _, act := range open {
		if act.Action != ledger.Repair {
			continue
		}
		if err := awaitVerdict(ctx, s.leases, act.ID); err != nil {
			return recovered, err
		}
		settled, err := s.Recover(ctx, act.ID)
		if failures = append(failures, err); settled && err == nil {
			recovered = append(recovered, act)
		}
	}
	return recovered, errors.Join(failures...)
}
