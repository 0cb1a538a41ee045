package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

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
}

// eventFilter adds to the filters of every listing.
type eventFilter struct {
	*query.Filter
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
	only := &eventFilter{Filter: &a.filter}
	a.addFilterFlags(cmd)
	a.addFormatFlag(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "Go on showing events as they happen")
	cmd.Flags().StringSliceVar(&only.types, "type", nil, "Only these types, such as task.escalated")
	cmd.Flags().StringVar(&only.name, "name", "", "Only objects of this name")
	completeWith(cmd, "type", eventTypeNames)
	cmd.PreRunE = func(*cobra.Command, []string) error { return only.check() }
	cmd.RunE = a.withRecords(flags, reads, func(ctx context.Context, r *records, _ []string) error {
		feed := store.Feed{Cluster: r.cluster, Follow: *follow}
		if only.Since > 0 {
			feed.Since = time.Now().Add(-only.Since)
		}
		err := a.printEvents(ctx, r.Store, feed, only)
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
	if len(f.types) > 0 && !slices.Contains(f.types, event.Type.Name()) {
		return false
	}
	return (f.name == "" || f.name == event.Data.Object.Name) && f.KeepsEvent(event.Data, event.Time)
}

// rowsAligned is how many rows are held back, to align their columns.
const rowsAligned = 1000

func (a *app) printEvents(ctx context.Context, records *store.Store, feed store.Feed, only *eventFilter) error {
	aligned := printers.GetNewTabWriter(a.Out)
	shown := 0
	err := records.ReadEvents(ctx, feed, func(item store.FeedItem) (err error) {
		var event storedEvent
		switch {
		case json.Unmarshal(item.Data, &event) != nil || event.Type == "":
			a.notef("warning: skipped a message that is not an event")
		case !only.keepsEvent(event):
		case a.format != "":
			shown++
			err = a.printEventDocument(item.Data)
		default:
			shown++
			if shown == 1 {
				fmt.Fprintln(aligned, "TIME\tTYPE\tNAMESPACE\tOBJECT\tFINALIZER\tDETAIL")
			}
			fmt.Fprintln(aligned, eventRow(event))
		}
		if err == nil && (item.Last || shown%rowsAligned == 0) {
			err = aligned.Flush()
		}
		return err
	})
	if err == nil && shown == 0 {
		a.notef("No events found.")
	}
	return errors.Join(err, aligned.Flush())
}

func (a *app) printEventDocument(event json.RawMessage) error {
	if a.format == "json" {
		return printJSONLine(a.Out, event)
	}
	fmt.Fprintln(a.Out, "---")
	return a.print(event, nil)
}

func eventRow(event storedEvent) string {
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
	return tableRow(at, event.Type.Name(), data.Object.Namespace, objectCell(data.Object), data.Finalizer, strings.Join(detail, ", "))
}
