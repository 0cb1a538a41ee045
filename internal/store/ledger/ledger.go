package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/workers"
)

const maxNote = 2 << 10

// ErrNotFound means that no act has the ID.
var ErrNotFound = errors.New("no such ledger entry")

// Ledger is one cluster's ledger.
type Ledger struct {
	store store.Records
	table store.Table
}

// New opens a cluster's ledger.
func New(records store.Records, cluster string) *Ledger {
	return &Ledger{records, records.Ledger(cluster)}
}

// intent is stored under "<id>.intent", and its snapshot's parts under "<id>.part.<n>".
type intent struct {
	Act
	// Parts counts plain parts, and GzipParts those of a compressed snapshot.
	Parts     int `json:"parts,omitempty"`
	GzipParts int `json:"gzipParts,omitempty"`
	// DependentParts counts those of a long list of saved dependents, under "<id>.dependents.<n>".
	DependentParts int `json:"dependentParts,omitempty"`
	// Void marks a record that only occupies the ID of an act that was never begun, or was pruned.
	Void bool `json:"void,omitempty"`
}

// Result is stored under "<id>.outcome".
type Result struct {
	Outcome Outcome `json:"outcome"`
	Note    string  `json:"note,omitempty"`
	// Deleted is what the act itself deleted in a backend.
	Deleted []workers.Resource `json:"deleted,omitempty"`
}

func (a *Act) apply(result Result) {
	a.Outcome = result.Outcome
	a.Note = result.Note
	a.Deleted = append(a.Deleted, result.Deleted...)
}

// Begin stores an act's intent. Unless it succeeds, the act must not be done.
func (l *Ledger) Begin(ctx context.Context, act *Act) error { return l.write(ctx, act, Open) }

// Record stores an act that changes nothing outside lastrites.
func (l *Ledger) Record(ctx context.Context, act *Act) error { return l.write(ctx, act, Done) }

func (l *Ledger) write(ctx context.Context, act *Act, outcome Outcome) error {
	act.ID = cmp.Or(act.ID, NewID())
	act.Time = time.Now().UTC()
	act.Outcome = outcome
	stored := intent{Act: *act}
	if err := l.split(ctx, &stored); err != nil {
		return fmt.Errorf("write the ledger: %w", err)
	}
	if _, err := l.table.Put(ctx, act.ID+".intent", 0, stored); err != nil {
		return fmt.Errorf("write the ledger: %w", err)
	}
	return nil
}

// VoidUnbegun makes [Ledger.Begin] fail from now on for an ID that has no intent
// yet. It does nothing to an act that was begun.
func (l *Ledger) VoidUnbegun(ctx context.Context, id string) error {
	return l.putOnce(ctx, id+".intent", intent{Void: true})
}

// Finish stores an act's outcome, even if ctx has ended. The first outcome stands.
func (l *Ledger) Finish(ctx context.Context, id string, result Result) error {
	result.Note = safetext.Clip(result.Note, maxNote)
	return l.putOnce(context.WithoutCancel(ctx), id+".outcome", result)
}

// putOnce leaves a record that the key already has.
func (l *Ledger) putOnce(ctx context.Context, key string, record any) error {
	_, err := l.table.Put(ctx, key, 0, record)
	if err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("write the ledger: %w", err)
	}
	return nil
}

// Get returns one act with its snapshot.
func (l *Ledger) Get(ctx context.Context, id string) (*Act, error) {
	var stored intent
	revision, err := store.Read(ctx, l.table, id+".intent", &stored)
	if err != nil {
		return nil, err
	}
	if revision == 0 || stored.Void {
		return nil, fmt.Errorf("%q: %w", id, ErrNotFound)
	}
	result := Result{Outcome: stored.Outcome, Note: stored.Note}
	if _, err := store.Read(ctx, l.table, id+".outcome", &result); err != nil {
		return nil, err
	}
	stored.apply(result)
	return &stored.Act, l.join(ctx, &stored)
}
