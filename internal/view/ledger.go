package view

import (
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/workers"
)

// Orphan has the ID of its strip in the ledger.
type Orphan struct {
	ID        string                 `json:"id"`
	Time      time.Time              `json:"time"`
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	Reason    workers.Reason         `json:"reason"`
	Message   string                 `json:"message"`
	// Resources is empty if no handler could name what remains.
	Resources []workers.Resource `json:"resources"`
}

// OrphanOf describes what a strip left behind.
func OrphanOf(strip *ledger.Act) Orphan {
	return Orphan{strip.ID, strip.Time, strip.Object, strip.Finalizer, strip.Reason, strip.Message, NonNil(strip.Remaining)}
}

// ActOf leaves out the handler's config, which may hold a credential.
func ActOf(act *ledger.Act) ledger.Act {
	shown := *act
	shown.Config = nil
	return shown
}
