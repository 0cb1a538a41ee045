package cli

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/view"
)

// taskListCommand lists the tasks that keep accepts, and calls them noun.
func (a *app) taskListCommand(flags *storeFlags, noun string, keep func(*task.Task) bool) *cobra.Command {
	cmd := listCommand("List " + noun)
	only := a.addFilterFlags(cmd)
	output := addFormatFlag(cmd)
	cmd.RunE = a.withRecords(flags, reads, func(ctx context.Context, r *records, _ []string) error {
		tasks, err := query.Tasks(ctx, r.tasks(), func(t *task.Task) bool { return keep(t) && only.KeepsTask(t) }, a.warn)
		if err != nil && !errors.Is(err, store.ErrNewerFormat) {
			return err
		}
		return errors.Join(err, taskTable(noun).list(a, output, view.Each(tasks, view.TaskOf)))
	})
	return cmd
}

func taskTable(noun string) table[view.Task] {
	return table[view.Task]{noun, "ID\tNAMESPACE\tOBJECT\tFINALIZER\tSTATE\tREASON\tATTEMPTS\tAGE", func(t view.Task) []string {
		return []string{
			t.ID, t.Object.Namespace, objectCell(t.Object), t.Finalizer, string(t.State), t.Reason, strconv.Itoa(t.Attempts), age(t.Since),
		}
	}}
}

func (a *app) tasksCommand() *cobra.Command {
	cmd := group("tasks", "See every open task, dead-lettered or not")
	flags := addRecordFlags(cmd.PersistentFlags())
	cmd.AddCommand(a.taskListCommand(flags, "open tasks", query.NotIgnored), a.taskShowCommand(flags),
		a.decisionCommand(flags, decision{
			about: dlq.Unapproved, verb: "approve", done: "approved", short: "Let tasks go on that have found their policy's budget spent",
			question: "Let policy clean up or strip for %s, past its budget?", need: decides, final: true,
			prepare: recorded(dlq.Actions.Approve),
		}))
	return cmd
}
