// Package repair changes what stands in a deletion's way. Only a person asks
// for a repair. Each is in the ledger, with the original, before it is made; a
// temporary one stays open there until it is undone, so a crash cannot lose it.
package repair

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/lease"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

const (
	objectGone = "its object has gone"
	leaseTerm  = 10 * time.Second
	// undoPatience outlasts the restart of an API server.
	undoPatience = 3 * time.Minute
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
	// SecretPaths are left out of the object's snapshot.
	SecretPaths []string

	// prepare checks the object as it is now, and returns the write to make.
	// That of a temporary repair leaves the mark.
	prepare func(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act, m mark) (write func() error, err error)
}

// undoers reverse the temporary repairs. Each is idempotent, gets the object
// as it is now, or nil if it has gone, and returns a note for the ledger.
var undoers = map[Kind]func(ctx context.Context, rp *Repairer, current *kube.Object, act *ledger.Act) (note string, err error){
	RecreateNamespace: deleteNamespace,
	SuspendConversion: endSuspension,
	BypassWebhook:     endBypass,
}

// Temporary reports whether the repair has to be undone.
func (k Kind) Temporary() bool { return undoers[k] != nil }

// Repairer makes and undoes one cluster's repairs.
type Repairer struct {
	client *kube.Client
	known  *catalog.Catalog
	ledger *ledger.Ledger
	leases store.Table
	user   string
}

// New returns a Repairer that acts in a user's name.
func New(client *kube.Client, known *catalog.Catalog, records *store.Store, cluster, user string) *Repairer {
	return &Repairer{client: client, known: known, ledger: ledger.New(records, cluster), leases: records.Leases(cluster), user: user}
}

// InForce is a temporary repair that has yet to be undone.
type InForce struct {
	repairer *Repairer
	act      *ledger.Act
	// release ends the lease that shows this command to be alive. Losing that is
	// safe: the repair is undone early, and the deletion stays stuck.
	release func()
	// result is its outcome once it is undone, and the start of the note.
	result ledger.Result
}

// Make makes a repair. It returns nil for one that needs no undoing; one whose
// write may have had an effect does, and comes with the error. After ctx's
// deadline anybody may undo it; see [Repairer.Adopt].
func (rp *Repairer) Make(ctx context.Context, r *Repair) (inForce *InForce, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		inForce, err = rp.try(ctx, r)
		return err
	})
	return inForce, err
}

func (rp *Repairer) try(ctx context.Context, r *Repair) (*InForce, error) {
	current, err := rp.reread(ctx, r)
	if err != nil {
		return nil, err
	}
	act, err := ledger.About(ledger.Repair, current, r.SecretPaths...)
	if err != nil {
		return nil, err
	}
	act.ID = ledger.NewID()
	act.Actor = rp.user
	act.Repair = string(r.Kind)
	act.Message = r.Summary
	until, _ := ctx.Deadline()
	// Once the intent is stored, an interruption must not leave the write in doubt.
	ctx = context.WithoutCancel(ctx)
	write, err := r.prepare(ctx, rp.client, current, act, mark{ID: act.ID, Actor: rp.user, Until: until.UTC()})
	if err != nil {
		return nil, err
	}
	inForce := &InForce{repairer: rp, act: act, result: ledger.Result{Outcome: ledger.Done}}
	inForce.release, err = lease.Hold(ctx, rp.leases, act.ID, leaseTerm)
	if err != nil {
		return nil, err
	}
	if err := rp.ledger.Begin(ctx, act); err != nil {
		inForce.release()
		return nil, err
	}

	err = write()
	switch {
	case r.Kind == SuspendConversion && err != nil:
		// Its fence may be up, and has to come down. The cause is hidden so that no conflict starts a second one.
		inForce.result = ledger.Result{Outcome: ledger.Failed, Note: err.Error() + "; "}
		return inForce, errors.New(err.Error())
	case r.Kind.Temporary() && (err == nil || !kube.Unwritten(err)):
		return inForce, err
	case err == nil:
		err = rp.ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Done})
	case kube.Unwritten(err):
		err = errors.Join(err, rp.ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Failed, Note: err.Error()}))
	}
	inForce.release()
	return nil, err
}

func (rp *Repairer) reread(ctx context.Context, r *Repair) (*kube.Object, error) {
	if r.Kind == RecreateNamespace {
		return r.Object, nil
	}
	current, err := rp.client.Get(ctx, r.Object.Kind, r.Object.Namespace, r.Object.Name)
	if err != nil {
		return nil, err
	}
	if current.UID != r.Object.UID {
		return nil, fmt.Errorf("%s has been replaced since the plan was made", current)
	}
	held, err := rp.known.FindHold(ctx, current, rp.client.Lookup)
	if err != nil {
		return nil, err
	}
	if held != nil {
		return nil, errors.New(held.String())
	}
	return current, nil
}

// Undo ends the repair, even if ctx has ended, and says how. It outlasts an
// outage, of which it tells. If it fails, the repair stays open for [Repairer.Recover].
func (f *InForce) Undo(ctx context.Context, tell func(outage error)) (note string, err error) {
	defer f.release()
	ctx = context.WithoutCancel(ctx)
	patience, cancel := context.WithTimeout(ctx, undoPatience)
	defer cancel()
	err = kube.Persist(patience, func() error {
		note, err = f.repairer.reverse(ctx, f.act)
		return err
	}, tell)
	if err != nil {
		return "", err
	}
	f.result.Note += note
	return note, f.repairer.ledger.Finish(ctx, f.act.ID, f.result)
}

func (rp *Repairer) reverse(ctx context.Context, act *ledger.Act) (note string, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := rp.current(ctx, act)
		if err != nil {
			return err
		}
		note, err = undoers[Kind(act.Repair)](ctx, rp, current, act)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("undo repair %s of %s: %w", act.ID, act.Object, err)
	}
	return note, nil
}

// current is nil if the act's object is gone.
func (rp *Repairer) current(ctx context.Context, act *ledger.Act) (*kube.Object, error) {
	current, err := rp.client.Get(ctx, act.Kind, act.Object.Namespace, act.Object.Name)
	replaced := err == nil && act.Object.UID != "" && string(current.UID) != act.Object.UID
	if kube.Absent(err) || replaced {
		return nil, nil
	}
	return current, err
}

func patch(ctx context.Context, client *kube.Client, object *kube.Object, changes any) error {
	_, err := client.MergePatch(ctx, object, changes)
	return err
}

// encoded is for this package's own values, which always have a JSON form.
func encoded(value any) []byte {
	data, err := json.Marshal(value)
	utilruntime.Must(err)
	return data
}

func create(ctx context.Context, client *kube.Client, kind kube.Kind, object any, dryRun ...string) error {
	return send(ctx, kind.Request(client.REST.Post(), "").SetHeader("Content-Type", "application/json").Body(encoded(object)), dryRun...)
}

func send(ctx context.Context, request *rest.Request, dryRun ...string) error {
	for _, value := range dryRun {
		request.Param("dryRun", value)
	}
	_, err := kube.Do(ctx, request)
	return err
}
