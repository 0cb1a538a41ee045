package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/view"
)

var eventTypeNames = view.Each([]events.Type{
	events.DeletionRequested, events.DeletionStuck, events.DeletionCompleted,
	events.CleanupRequested, events.CleanupSucceeded, events.CleanupFailed,
	events.TaskDeadLettered, events.TaskEscalated, events.FinalizerReleased, events.FinalizerStripped,
}, events.Type.Name)

// storedEvent is what the filters and the table need of an event.
type storedEvent struct {
	Type events.Type `json:"type"`
	Time time.Time   `json:"time"`
	Data events.Data `json:"data"`
	// published is the whole event, which is what templates and columns see.
	published json.RawMessage
}

func (e storedEvent) MarshalJSON() ([]byte, error) { return e.published, nil }

// eventFilter adds to the filters of every listing.
type eventFilter struct {
	sieve *query.Sieve
	types []string
	name  string
}

func (a *app) eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Show what has happened, oldest first",
		Long: `Show what has happened, oldest first.

With -o json, each line is one CloudEvent as it was published.`,
		Args: cobra.NoArgs,
	}
	flags := addRecordFlags(cmd.Flags())
	only := &eventFilter{}
	a.addFilterFlags(cmd)
	a.addFormatFlag(cmd, "wide", columnsFormat)
	a.addNoHeadersFlag(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "Go on showing events as they happen")
	cmd.Flags().BoolVarP(follow, "watch", "w", false, "The same as --follow")
	cmd.Flags().StringSliceVar(&only.types, "type", nil, "Only these types, such as task.escalated")
	cmd.Flags().StringVar(&only.name, "name", "", "Only objects of this name")
	completeWith(cmd, "type", eventTypeNames)
	cmd.PreRunE = func(*cobra.Command, []string) error { return only.check() }
	cmd.RunE = a.withRecords(flags, reads, func(ctx context.Context, r *records, _ []string) (err error) {
		only.sieve, err = a.filter.Sieve(ctx, r.client)
		if err != nil {
			return err
		}
		feed := store.Feed{Cluster: r.cluster, Follow: *follow}
		if a.filter.Since > 0 {
			feed.Since = time.Now().Add(-a.filter.Since)
		}
		err = a.printEvents(ctx, r.Store, feed, only)
		if *follow && ctx.Err() != nil {
			return nil
		}
		return err
	})
	return cmd
}

// check refuses a misspelt type, which would silently match nothing.
func (f *eventFilter) check() error {
	for i, given := range f.types {
		f.types[i] = events.Type(strings.TrimSpace(given)).Name()
		if !slices.Contains(eventTypeNames, f.types[i]) {
			return fmt.Errorf("unknown event type %q: use %s", given, strings.Join(eventTypeNames, ", "))
		}
	}
	return nil
}

func (f *eventFilter) keepsEvent(event storedEvent) bool {
	ofType := len(f.types) == 0 || slices.Contains(f.types, event.Type.Name())
	if !ofType || (f.name != "" && f.name != event.Data.Object.Name) {
		f.sieve.Hide()
		return false
	}
	return f.sieve.KeepsEvent(event.Data, event.Time)
}

var eventTable = table[storedEvent]{
	noun: "events", header: "TIME\tTYPE\tNAMESPACE\tOBJECT\tFINALIZER\tDETAIL", row: eventRow,
	wideHeader: "TASK\tRULE\tHANDLER\tMESSAGE",
	wideRow: func(e storedEvent) []string {
		return []string{e.Data.Task, e.Data.Rule, e.Data.Handler, e.Data.Message}
	},
}

// rowsAligned is how many rows are held back, to align their columns.
const rowsAligned = 1000

func (a *app) printEvents(ctx context.Context, records *store.Store, feed store.Feed, only *eventFilter) error {
	rows, err := eventTable.rows(a, a.Out)
	if err != nil {
		return err
	}
	// What is hidden is known only once the stored events have been read.
	sayHidden := sync.OnceFunc(func() { a.sayHidden(only.sieve, eventTable.noun) })
	shown := 0
	err = records.ReadEvents(ctx, feed, func(item store.FeedItem) (err error) {
		event := storedEvent{published: item.Data}
		switch {
		case json.Unmarshal(item.Data, &event) != nil || event.Type == "":
			a.notef("warning: skipped a message that is not an event")
		case !only.keepsEvent(event):
		case a.printsData():
			shown++
			err = a.printEventDocument(item.Data)
		default:
			shown++
			err = rows.write(event)
		}
		if item.Last {
			sayHidden()
		}
		if err == nil && (item.Last || shown%rowsAligned == 0) {
			err = rows.Flush()
		}
		return err
	})
	if err == nil && shown == 0 {
		sayHidden()
		none := noneOf(eventTable.noun, only.sieve)
		// Earlier ones were never read, and so not counted.
		if !feed.Since.IsZero() {
			none = "No events match since " + moment(feed.Since) + "."
		}
		a.note(none)
	}
	return errors.Join(err, rows.Flush())
}

func (a *app) printEventDocument(event json.RawMessage) error {
	switch a.format {
	case "json":
		return printJSONLine(a.Out, event)
	case "yaml":
		fmt.Fprintln(a.Out, "---")
	}
	return a.print(event, nil)
}

func eventRow(event storedEvent) []string {
	data := event.Data
	var detail []string
	if data.Attempt > 0 {
		detail = append(detail, fmt.Sprint("attempt ", data.Attempt))
	}
	if data.Reason != "" {
		detail = append(detail, data.Reason)
	}
	if data.Ledger != "" {
		detail = append(detail, "ledger "+data.Ledger)
	} else if event.Type == events.TaskEscalated {
		detail = append(detail, "task "+data.Task)
	}
	at := event.Time.Local().Format(time.DateTime)
	return []string{at, event.Type.Name(), data.Object.Namespace, objectCell(data.Object), data.Finalizer, strings.Join(detail, ", ")}
}
