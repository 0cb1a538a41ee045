package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const tallyKey = "ledger"

// tally is kept outside the ledger, to witness what it held. The ledger never
// loses a key: pruning leaves a marker under each.
type tally struct {
	Records uint64 `json:"records"`
	// Damaged is the last damaged file that is accounted for.
	Damaged string `json:"damaged,omitempty"`
	Loss    *Loss  `json:"loss,omitempty"`
}

// Loss says that records have gone from the ledger, of any cluster. It stands
// until a person accepts it.
type Loss struct {
	Noticed time.Time `json:"noticed"`
	// Records is how many are gone at least.
	Records uint64 `json:"records"`
	// Damaged is set if a file of the embedded store was.
	Damaged bool `json:"damaged,omitempty"`
}

func (l *Loss) Error() string {
	cause := "it was deleted, cut short or rolled back"
	if l.Damaged {
		cause = "a file of it is damaged"
	}
	return fmt.Sprintf("the ledger has lost at least %d of its records, so acts and orphans may be missing: %s (noticed %s); "+
		"restore the store from a backup, or run `lastrites ledger accept-loss`", l.Records, cause, l.Noticed.Format(time.RFC3339))
}

// LedgerLoss is nil if the ledger is whole. Unless the store is only read, it
// brings the tally up to date.
func (s *Store) LedgerLoss(ctx context.Context) (*Loss, error) { return s.audit(ctx, false) }

// AcceptLoss takes the ledger as it is from now on.
func (s *Store) AcceptLoss(ctx context.Context) error {
	_, err := s.audit(ctx, true)
	return err
}

func (s *Store) audit(ctx context.Context, accept bool) (*Loss, error) {
	// What is expected is read first, since the ledger grows meanwhile.
	remembered := s.ledgerRecords.Load()
	var stored tally
	revision, err := Read(ctx, s.own(), tallyKey, &stored)
	untallied := (err == nil && revision == 0) || errors.Is(err, ErrNoStore) || errors.Is(err, ErrMalformed)
	if err != nil && !untallied {
		return nil, err
	}
	info, err := s.info(ctx, ledgerArea)
	if err != nil {
		return nil, err
	}
	expected := max(stored.Records, remembered)
	if untallied {
		expected = max(expected, span(info.State))
	}

	next := stored.after(info, expected, s.lastDamaged())
	if accept {
		next.Loss = nil
	}
	if s.options.Access != Reads && (untallied || next != stored) {
		_, err := s.own().Put(ctx, tallyKey, revision, next)
		if errors.Is(err, ErrConflict) {
			return s.audit(ctx, accept)
		}
		if err != nil {
			return nil, err
		}
	}
	if s.options.Service {
		s.ledgerRecords.Store(next.Records)
	}
	return next.Loss, nil
}

// span is how many records a ledger that was never pruned should have.
func span(state jetstream.StreamState) uint64 {
	if state.Msgs == 0 {
		return state.LastSeq
	}
	return state.NumSubjects + (state.LastSeq - state.FirstSeq + 1) - state.Msgs
}

// after is the tally of the ledger as it is now.
func (t tally) after(info *jetstream.StreamInfo, expected uint64, damagedFile string) tally {
	next := tally{Records: info.State.NumSubjects, Damaged: max(t.Damaged, damagedFile), Loss: t.Loss}
	if info.Config.MaxAge > 0 {
		// Records are expiring, so their number proves nothing.
		next.Records = 0
		expected = 0
	}
	damaged := next.Damaged != t.Damaged
	if expected <= next.Records && !damaged {
		return next
	}
	loss := Loss{Noticed: time.Now().UTC()}
	if t.Loss != nil {
		loss = *t.Loss
	}
	// Replicas notice the same loss, so losses are not added up.
	loss.Records = max(loss.Records, expected-min(expected, next.Records), 1)
	loss.Damaged = loss.Damaged || damaged
	next.Loss = &loss
	return next
}
