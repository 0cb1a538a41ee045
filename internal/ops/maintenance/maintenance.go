// Package maintenance carries out a person's decisions on the ledger itself.
package maintenance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// Confirm asks a person about what is described. An error stops the work before any change.
type Confirm func(what string) error

// Prune erases the acts from before a time, and returns what it erased, which is empty for nothing.
func Prune(ctx context.Context, acts *ledger.Ledger, before time.Time, user string, confirm Confirm) (string, error) {
	expired, err := acts.Expired(ctx, before)
	if err != nil || len(expired) == 0 {
		return "", err
	}
	what := fmt.Sprintf("%d of the acts from before %s", len(expired), before.UTC().Format(time.RFC3339))
	if err := confirm(what); err != nil {
		return "", err
	}
	decision := &ledger.Act{Action: ledger.Prune, Actor: user, Message: what}
	// A stream that is at its size takes no new record until there is room.
	unrecorded := acts.Record(ctx, decision)
	if err := acts.Erase(ctx, expired); err != nil {
		return "", errors.Join(err, unrecorded)
	}
	if unrecorded != nil {
		return what, acts.Record(ctx, decision)
	}
	return what, nil
}

// AcceptLoss lets work go on with a ledger that has lost records. It returns what it accepted, which is empty for nothing.
func AcceptLoss(ctx context.Context, records *store.Store, cluster, user string, confirm Confirm) (string, error) {
	loss, err := records.LedgerLoss(ctx)
	if err != nil || loss == nil {
		return "", err
	}
	what := fmt.Sprintf("the loss of at least %d of the ledger's records, noticed %s", loss.Records, loss.Noticed.Format(time.RFC3339))
	if err := confirm(what); err != nil {
		return "", err
	}
	decision := &ledger.Act{Action: ledger.AcceptLoss, Actor: user, Message: what}
	if err := ledger.New(records, cluster).Record(ctx, decision); err != nil {
		return "", err
	}
	if err := records.AcceptLoss(ctx); err != nil {
		return "", err
	}
	return what, nil
}
