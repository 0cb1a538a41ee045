// Package repair changes what stands in a deletion's way. Only a person asks
// for a repair. Each is in the ledger, with the original, before it is made; a
// temporary one stays open there until it is undone, so a crash cannot lose it.
package repair

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/lastrites/lastrites/internal/hold"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ledger"
	"github.com/lastrites/lastrites/internal/queue"
)

// Kind names a repair in the ledger.
type Kind string

// The kinds, in the order in which they are made.
const (
	RecreateNamespace Kind = "RecreateNamespace"
	SuspendConversion Kind = "SuspendConversion"
	BypassWebhook     Kind = "BypassWebhook"
	DeleteAPIService  Kind = "DeleteAPIService"
	CutOwnership      Kind = "CutOwnership"
)

// Order is every kind, each before those that it may have to clear the way for.
var Order = []Kind{RecreateNamespace, SuspendConversion, BypassWebhook, DeleteAPIService, CutOwnership}

// Repair is one change to one object.
type Repair struct {
	Kind   Kind
	Object *kube.Object
	// Summary says what will be done, and Risk what that can cost.
	Summary, Risk string

	// prepare checks the object as it is now, and returns the write to make.
	prepare func(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act) (write func() error, err error)
}

// undoers reverse the temporary repairs. Each is idempotent, gets the object
// as it is now, and returns a note for the ledger.
var undoers = map[Kind]func(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act) (note string, err error){
	RecreateNamespace: deleteNamespace,
	SuspendConversion: resumeConversion,
	BypassWebhook:     endBypass,
}

// Temporary reports whether the repair has to be undone.
func (k Kind) Temporary() bool { return undoers[k] != nil }

// Shop makes and undoes one cluster's repairs.
type Shop struct {
	client *kube.Client
	ledger *ledger.Ledger
	leases *queue.Table
	user   string
}

// NewShop returns a Shop that acts in a user's name.
func NewShop(client *kube.Client, store *queue.Store, cluster, user string) *Shop {
	return &Shop{client: client, ledger: ledger.New(store, cluster), leases: store.Leases(cluster), user: user}
}

// InForce is a temporary repair that has yet to be undone.
type InForce struct {
	shop  *Shop
	act   *ledger.Act
	lease *lease
}

// Make makes a repair. It returns nil for one that needs no undoing; one whose
// write got no answer does, and comes with the error.
func (s *Shop) Make(ctx context.Context, r *Repair) (inForce *InForce, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		inForce, err = s.try(ctx, r)
		return err
	})
	return inForce, err
}

func (s *Shop) try(ctx context.Context, r *Repair) (*InForce, error) {
	current, err := s.reread(ctx, r)
	if err != nil {
		return nil, err
	}
	act, err := ledger.About(ledger.Repair, current)
	if err != nil {
		return nil, err
	}
	act.ID, act.Actor, act.Repair, act.Message = ledger.NewID(), s.user, string(r.Kind), r.Summary
	// Once the intent is stored, an interruption must not leave the write in doubt.
	ctx = context.WithoutCancel(ctx)
	write, err := r.prepare(ctx, s.client, current, act)
	if err != nil {
		return nil, err
	}
	inForce := &InForce{shop: s, act: act}
	if inForce.lease, err = takeLease(ctx, s.leases, act.ID); err != nil {
		return nil, err
	}
	if err := s.ledger.Begin(ctx, act); err != nil {
		inForce.lease.end()
		return nil, err
	}

	switch err = write(); {
	case r.Kind.Temporary() && (err == nil || !kube.Answered(err)):
		return inForce, err
	case err == nil:
		err = s.ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Done})
	case kube.Answered(err):
		err = errors.Join(err, s.ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Failed, Note: err.Error()}))
	}
	inForce.lease.end()
	return nil, err
}

func (s *Shop) reread(ctx context.Context, r *Repair) (*kube.Object, error) {
	if r.Kind == RecreateNamespace {
		return r.Object, nil
	}
	current, err := s.client.Get(ctx, r.Object.Kind, r.Object.Namespace, r.Object.Name)
	switch {
	case err != nil:
		return nil, err
	case current.UID != r.Object.UID:
		return nil, fmt.Errorf("%s has been replaced since the plan was made", current)
	case hold.On(current) != nil:
		return nil, errors.New(hold.On(current).String())
	}
	return current, nil
}

// Undo ends the repair, even if ctx has ended, and says how. If it fails, the
// repair stays open for [Shop.Recover].
func (f *InForce) Undo(ctx context.Context) (note string, err error) {
	defer f.lease.end()
	return f.shop.undo(context.WithoutCancel(ctx), f.act, "")
}

func (s *Shop) undo(ctx context.Context, act *ledger.Act, circumstance string) (string, error) {
	note := "its object has gone"
	err := retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
		current, err := s.current(ctx, act)
		if current != nil {
			note, err = undoers[Kind(act.Repair)](ctx, s.client, current, act)
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("undo repair %s of %s: %w", act.ID, act.Object, err)
	}
	return note, s.ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Done, Note: circumstance + note})
}

// current is nil if the act's object is gone.
func (s *Shop) current(ctx context.Context, act *ledger.Act) (*kube.Object, error) {
	current, err := s.client.Get(ctx, act.Kind, act.Object.Namespace, act.Object.Name)
	if kube.Absent(err) || err == nil && act.Object.UID != "" && string(current.UID) != act.Object.UID {
		return nil, nil
	}
	return current, err
}

// patching records a patch in its act, and returns the write that sends it.
func patching(ctx context.Context, client *kube.Client, object *kube.Object, act *ledger.Act, patch any) (write func() error, err error) {
	act.Change, err = json.Marshal(patch)
	return func() error {
		_, err := client.MergePatch(ctx, object, patch)
		return err
	}, err
}
