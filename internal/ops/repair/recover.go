package repair

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/lease"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

const interrupted = "interrupted; "

// Recover settles a repair whose command has died, and undoes it if it was
// temporary. It does nothing while that command may be alive.
func (rp *Repairer) Recover(ctx context.Context, id string) (settled bool, err error) {
	held, err := lease.Held(ctx, rp.leases, id)
	if err != nil || held {
		return false, err
	}
	act, err := rp.ledger.Get(ctx, id)
	if err != nil || act.Outcome != ledger.Open {
		return false, err
	}
	kind := Kind(act.Repair)
	if kind.Temporary() {
		return true, rp.undoInterrupted(ctx, act)
	}
	current, err := rp.current(ctx, act)
	if err != nil {
		return false, err
	}
	result := ledger.Result{Outcome: ledger.Done, Note: interrupted + "the cluster shows the effect"}
	if current != nil && (kind == DeleteAPIService || ownersUnchanged(current, act)) {
		result = ledger.Result{Outcome: ledger.Failed, Note: interrupted + "the cluster shows no effect"}
	}
	return true, rp.ledger.Finish(ctx, id, result)
}

func (rp *Repairer) undoInterrupted(ctx context.Context, act *ledger.Act) error {
	note, err := rp.reverse(ctx, act)
	if err != nil {
		return err
	}
	return rp.ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Done, Note: interrupted + note})
}

// Adopt undoes a repair that only the cluster knows of, once its command's time
// is up, and records that under the repair's own ID. It deletes no namespace:
// only a ledger shows that a person agreed to that.
func (rp *Repairer) Adopt(ctx context.Context, m Marked) (undone bool, err error) {
	if !m.Lapsed() || m.kind == RecreateNamespace {
		return false, nil
	}
	act, err := rp.actFor(ctx, m)
	if err != nil {
		return false, err
	}
	recorded, err := rp.ledger.Get(ctx, m.ID)
	if errors.Is(err, ledger.ErrNotFound) {
		err = rp.ledger.Begin(ctx, act)
	} else if err == nil && recorded.Outcome == ledger.Open {
		return false, nil
	}
	if err == nil {
		err = rp.undoInterrupted(ctx, act)
	}
	return err == nil, err
}

func (rp *Repairer) actFor(ctx context.Context, m Marked) (*ledger.Act, error) {
	subject := m.carrier
	if subject.Kind.Is(kube.AdmissionPolicies) {
		subject = &kube.Object{Kind: kube.CRDs, ObjectMeta: metav1.ObjectMeta{Name: m.CRD}}
	}
	current, err := rp.client.Get(ctx, subject.Kind, "", subject.Name)
	if err == nil {
		subject = current
	} else if !kube.Absent(err) {
		return nil, err
	}
	act, err := ledger.About(ledger.Repair, subject, rp.known.SecretPaths(subject.Kind.GroupKind())...)
	act.ID = m.ID
	act.Actor = rp.user
	act.Repair = string(m.kind)
	act.Message = "Undo a repair that " + m.Actor + " left in force, and recorded in another store"
	return act, err
}

func ownersUnchanged(current *kube.Object, act *ledger.Act) bool {
	before, err := kube.NewObject(act.Kind, act.Snapshot)
	return err == nil && len(current.OwnerReferences) == len(before.OwnerReferences)
}

// RecoverAll recovers every open repair and returns those that it settled. It
// waits until a lease lapses or is renewed, which tells a crash from a colleague.
func (rp *Repairer) RecoverAll(ctx context.Context) (recovered []*ledger.Act, err error) {
	open, err := rp.ledger.Follow().Open(ctx)
	if _, partial := errors.AsType[*ledger.Unreadable](err); err != nil && !partial {
		return nil, err
	}
	var failures []error
	for _, act := range open {
		if act.Action != ledger.Repair {
			continue
		}
		if err := lease.AwaitChange(ctx, rp.leases, act.ID); err != nil {
			return recovered, err
		}
		settled, err := rp.Recover(ctx, act.ID)
		failures = append(failures, err)
		if settled && err == nil {
			recovered = append(recovered, act)
		}
	}
	return recovered, errors.Join(failures...)
}
