package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
)

var eventTypes = []events.Type{
	events.DeletionRequested, events.DeletionStuck, events.DeletionCompleted,
	events.CleanupRequested, events.CleanupSucceeded, events.CleanupFailed,
	events.TaskDeadLettered, events.TaskEscalated, events.FinalizerReleased, events.FinalizerStripped,
}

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
		Example: fmt.Sprintf(`  %[1]s events --since 1h -n team-a
  %[1]s events --follow --type task.escalated,finalizer.stripped -o json`, a.name),
		Args: cobra.NoArgs,
	}
	flags, only, output := addRecordFlags(cmd.Flags()), &eventFilter{Filter: a.addFilterFlags(cmd)}, addFormatFlag(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "Go on showing events as they happen")
	cmd.Flags().StringSliceVar(&only.types, "type", nil, "Only these types, such as task.escalated")
	cmd.Flags().StringVar(&only.name, "name", "", "Only objects of this name")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(eventTypeNames(), cobra.ShellCompDirectiveNoFileComp)))
	cmd.PreRunE = func(*cobra.Command, []string) error { return only.check() }
	cmd.RunE = a.withRecords(flags, reads, func(ctx context.Context, r *records, _ []string) error {
		feed := store.Feed{Cluster: r.cluster, Follow: *follow}
		if only.Since > 0 {
			feed.Since = time.Now().Add(-only.Since)
		}
		err := a.printEvents(ctx, r.Store, feed, only, output)
		if *follow && ctx.Err() != nil {
			return nil
		}
		return err
	})
	return cmd
}

func eventTypeNames() (names []string) {
	for _, known := range eventTypes {
		names = append(names, known.Name())
	}
	return names
}

// check refuses a misspelt type, which would silently match nothing.
func (f *eventFilter) check() error {
	for i, given := range f.types {
		if f.types[i] = events.Type(strings.TrimSpace(given)).Name(); !slices.Contains(eventTypeNames(), f.types[i]) {
			return fmt.Errorf("unknown event type %q: use %s", given, strings.Join(eventTypeNames(), ", "))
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

func (a *app) printEvents(ctx context.Context, records *store.Store, feed store.Feed, only *eventFilter, output *format) error {
	table, shown := printers.GetNewTabWriter(a.Out), 0
	err := records.ReadEvents(ctx, feed, func(item store.FeedItem) (err error) {
		var event storedEvent
		switch {
		case json.Unmarshal(item.Data, &event) != nil || event.Type == "":
			a.notef("warning: skipped a message that is not an event")
		case !only.keepsEvent(event):
		case output.name != "":
			shown++
			err = printEventDocument(a.Out, output, item.Data)
		default:
			if shown++; shown == 1 {
				fmt.Fprintln(table, "TIME\tTYPE\tNAMESPACE\tOBJECT\tFINALIZER\tDETAIL")
			}
			fmt.Fprintln(table, eventRow(event))
		}
		if err == nil && (item.Last || shown%rowsAligned == 0) {
			err = table.Flush()
		}
		return err
	})
	if err == nil && shown == 0 {
		a.notef("No events found.")
	}
	return errors.Join(err, table.Flush())
}

func printEventDocument(out io.Writer, output *format, event json.RawMessage) error {
	if output.name == "yaml" {
		fmt.Fprintln(out, "---")
		return output.print(out, event, nil)
	}
	var line bytes.Buffer
	if err := json.Compact(&line, event); err != nil {
		return err
	}
	_, err := out.Write(append(escapeJSON(line.Bytes()), '\n'))
	return err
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
	cells := []string{
		event.Time.Local().Format(time.DateTime), event.Type.Name(), data.Object.Namespace, objectCell(data.Object), data.Finalizer, strings.Join(detail, ", "),
	}
	for i, cell := range cells {
		cells[i] = safetext.Line(cmp.Or(cell, "-"))
	}
	return strings.Join(cells, "\t")
}
