package store

import (
	"context"
	"errors"
	"iter"
	"time"
)

var (
	// ErrNotFound means that a key has no record.
	ErrNotFound = errors.New("no such record")
	// ErrConflict means that somebody else wrote the key first.
	ErrConflict = errors.New("the record was changed by someone else")
)

// Records is what the pipeline needs of a [Store].
type Records interface {
	Tasks(cluster string) Table
	Ledger(cluster string) Table
	Budgets(cluster string) Table
	LedgerLoss(ctx context.Context) (*Loss, error)
	PruneLedger(ctx context.Context, prune func() error) error
	Publish(ctx context.Context, cluster string, published ...Event) error
}

// Table is one cluster's records of one sort. Every write is a
// compare-and-swap, and is stored when it returns.
type Table interface {
	// Get returns a key's latest record, or fails with [ErrNotFound].
	Get(ctx context.Context, key string) (Entry, error)
	// Put stores a record and returns its revision. It fails with [ErrConflict]
	// unless the key is still at revision, which is zero for a new key.
	Put(ctx context.Context, key string, revision uint64, record any) (uint64, error)
	// Delete removes one revision. It does nothing if that is no longer the latest.
	Delete(ctx context.Context, revision uint64) error
	// Keys lists the keys that have a record.
	Keys(ctx context.Context) ([]string, error)
	// Scan yields, oldest first, the records after a revision whose keys match a
	// NATS pattern: all that were stored when it began, or else an error, at which
	// it stops. A key that is written meanwhile can come twice.
	Scan(ctx context.Context, pattern string, after uint64) iter.Seq2[Entry, error]
	// Rewind puts a cursor back to the beginning, and reports true, if what was read
	// may be there no longer: the stream is new, or may have been rolled back.
	Rewind(ctx context.Context, cursor *Cursor) (bool, error)
	// Consume offers every write to handle until ctx ends. Processes that use the
	// same name share the records.
	Consume(ctx context.Context, name string, handle func(Delivery))
}

// Expendable is a record whose predecessor can be made again, so that a loss of
// power during its Put may leave neither. Such writes can share a sync.
type Expendable interface{ ReplacesExpendable() }

// Delivery is a record offered to one replica of a consumer. With no answer it
// comes again, unless it has been rewritten or deleted.
type Delivery interface {
	Record() Entry
	// First reports whether this revision has not been offered before.
	First() bool
	// Done says that this revision needs nothing more from this consumer.
	Done()
	// Again asks for the record again after a delay.
	Again(after time.Duration)
	// SetAside moves a malformed message to where a person can inspect it. Of the
	// consumers that try, one is told that it was first.
	SetAside(ctx context.Context) (first bool, err error)
}
