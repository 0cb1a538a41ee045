package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/deadletter"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// taskItem is a task in a listing.
type taskItem struct {
	ID        string                 `json:"id"`
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	State     task.State             `json:"state"`
	// Reason is the dead letter's, or else why the task waits.
	Reason    string `json:"reason"`
	Attempts  int    `json:"attempts"`
	LastError string `json:"lastError"`
	Rule      string `json:"rule,omitempty"`
	Handler   string `json:"handler,omitempty"`

	DeletionTimestamp time.Time `json:"deletionTimestamp"`
	DeadLetteredAt    time.Time `json:"deadLetteredAt,omitzero"`
	StripAt           time.Time `json:"stripAt,omitzero"`

	round int
}

func itemOf(t *task.Task) taskItem {
	item := taskItem{
		ID: t.ID(), Object: t.Object(), Finalizer: t.Finalizer, State: t.State, Attempts: t.Attempts,
		Rule: t.Rule, Handler: t.Handler, DeletionTimestamp: t.DeletionTimestamp, round: t.Round,
	}
	if len(t.Failures) > 0 {
		item.LastError = t.Failures[len(t.Failures)-1].Message
	}
	switch {
	case t.Dead != nil:
		item.Reason, item.LastError, item.DeadLetteredAt, item.StripAt = string(t.Dead.Reason), t.Dead.Message, t.Dead.Time, t.Dead.StripAt
	case t.Wait != nil:
		item.Reason = string(t.Wait.Reason)
	}
	return item
}

// since is what a task's age counts from.
func (i taskItem) since() time.Time { return cmp.Or(i.DeadLetteredAt, i.DeletionTimestamp) }

func (f *filter) keepsTask(t *task.Task) bool {
	item := itemOf(t)
	return f.keeps(filtered{t.Kind, t.Namespace, t.Finalizer, workers.Reason(item.Reason), item.since()})
}

// listTasks returns the tasks that keep accepts, oldest first. It still returns
// them with [queue.ErrNewerFormat], which means that the list may lack some.
func (a *app) listTasks(ctx context.Context, r *records, keep func(*task.Task) bool) ([]taskItem, error) {
	byID := map[string]taskItem{}
	var newer error
	for t, err := range task.NewStore(r.Store, r.cluster).All(ctx) {
		switch {
		case errors.Is(err, store.ErrNewerFormat):
			newer = err
		case errors.Is(err, store.ErrMalformed):
			a.notef("warning: %s", safetext.Line(err.Error()))
		case err != nil:
			return nil, err
		case keep(t):
			byID[t.ID()] = itemOf(t)
		default:
			// A task that changes during the scan comes twice.
			delete(byID, t.ID())
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b taskItem) int {
		return cmp.Or(a.since().Compare(b.since()), cmp.Compare(a.Object.String(), b.Object.String()), cmp.Compare(a.ID, b.ID))
	}), newer
}

func getTask(ctx context.Context, r *records, id string) (*task.Task, error) {
	t, err := task.NewStore(r.Store, r.cluster).Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("no open task has the ID %q; one that is done has only its ledger entries", id)
	}
	return t, err
}

// taskListCommand lists the tasks that keep accepts, and calls them noun.
func (a *app) taskListCommand(flags *storeFlags, noun string, keep func(*task.Task) bool) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List " + noun, Args: cobra.NoArgs}
	only, output := a.addFilterFlags(cmd), addFormatFlag(cmd)
	cmd.RunE = a.withRecords(flags, reads, func(ctx context.Context, r *records, _ []string) error {
		items, err := a.listTasks(ctx, r, func(t *task.Task) bool { return keep(t) && only.keepsTask(t) })
		if err != nil && !errors.Is(err, store.ErrNewerFormat) {
			return err
		}
		return errors.Join(err, output.print(a.Out, listOf(items), func() error { return a.printList(noun, taskRows(items)) }))
	})
	return cmd
}

func taskRows(items []taskItem) [][]string {
	rows := [][]string{{"ID", "NAMESPACE", "OBJECT", "FINALIZER", "STATE", "REASON", "ATTEMPTS", "AGE"}}
	for _, item := range items {
		rows = append(rows, []string{
			item.ID, item.Object.Namespace, objectCell(item.Object), item.Finalizer,
			string(item.State), item.Reason, strconv.Itoa(item.Attempts), age(item.since()),
		})
	}
	return rows
}

func (a *app) tasksCommand() *cobra.Command {
	cmd := group("tasks", "See every open task, dead-lettered or not")
	flags := addRecordFlags(cmd.PersistentFlags())
	notIgnored := func(t *task.Task) bool { return t.State.Dead() || t.Wait == nil || t.Wait.Reason != task.Ignored }
	cmd.AddCommand(a.taskListCommand(flags, "open tasks", notIgnored), a.taskShowCommand(flags),
		a.decisionCommand(flags, decision{
			about: unapproved, verb: "approve", done: "approved", short: "Let tasks go on that have found their policy's budget spent",
			question: "Let policy clean up or strip for %s, past its budget?", need: decides, final: true,
			prepare: atDesk(deadletter.Desk.Approve),
		}))
	return cmd
}
