package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/view"
)

// taskListCommand lists the tasks that keep accepts, and calls them noun.
func (a *app) taskListCommand(flags *storeFlags, noun string, keep func(*task.Task) bool) *cobra.Command {
	cmd := listRecords(a, flags, "List "+noun, taskTable(noun), func(ctx context.Context, r *records, only *query.Sieve) ([]view.Task, error) {
		tasks, err := query.Tasks(ctx, r.tasks(), func(t *task.Task) bool { return keep(t) && only.KeepsTask(t) }, a.warn)
		return view.Each(tasks, view.TaskOf), err
	})
	a.addSelectorFlag(cmd)
	return cmd
}

func taskTable(noun string) table[view.Task] {
	return table[view.Task]{
		name:       func(t view.Task) string { return t.ID },
		wideHeader: "RULE\tHANDLER\tLAST ERROR",
		wideRow:    func(t view.Task) []string { return []string{t.Rule, t.Handler, t.LastError} },

		noun: noun, header: "ID\tNAMESPACE\tOBJECT\tFINALIZER\tSTATE\tREASON\tATTEMPTS\tAGE\tWOULD",
		row: func(t view.Task) []string {
			return []string{
				t.ID, t.Object.Namespace, objectCell(t.Object), t.Finalizer, string(t.State), t.Reason, strconv.Itoa(t.Attempts), age(t.Since),
				t.Would,
			}
		},
	}
}

func (a *app) tasksCommand() *cobra.Command {
	cmd := group("tasks", "See every open task, dead-lettered or not")
	flags := addRecordFlags(cmd.PersistentFlags())
	cmd.AddCommand(a.taskListCommand(flags, "open tasks", query.NotIgnored), a.taskShowCommand(flags, query.NotIgnored),
		a.decisionCommand(flags, dlq.ToApprove))
	return cmd
}

// taskShowCommand shows any task, and completes the IDs of those that offered accepts.
func (a *app) taskShowCommand(store *storeFlags, offered func(*task.Task) bool) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show what was tried, each error, and what to do next", Args: cobra.ExactArgs(1)}
	cmd.ValidArgsFunction = a.completeIDs(store, taskIDs(offered))
	a.addFormatFlag(cmd)
	cmd.RunE = a.withRecords(store, reads, func(ctx context.Context, r *records, args []string) error {
		t, err := query.Task(ctx, r.tasks(), args[0])
		if err != nil {
			return err
		}
		detail := view.DetailOf(t)
		detail.RootCauses = view.Reaching(detail.RootCauses, a.clusterFlags())
		if len(detail.RootCauses) == 0 && r.client != nil {
			detail.RootCauses = a.diagnoseNow(ctx, t)
		}
		return a.describe(detail, a.describeTask(detail, store))
	})
	return cmd
}

// diagnoseNow stands in for the diagnosis that a task does not carry.
func (a *app) diagnoseNow(ctx context.Context, t *task.Task) []task.Cause {
	d, err := a.diagnoser()
	if err != nil {
		return []task.Cause{}
	}
	object, err := remove.Blocked(ctx, d.client, t.Target)
	if err != nil {
		return []task.Cause{}
	}
	return view.NonNil(pipeline.Causes(ctx, d.Diagnoser, object))
}

func (a *app) describeTask(t view.TaskDetail, store *storeFlags) *description {
	d := &description{}
	d.field("ID", t.ID)
	d.field("Object", fmt.Sprintf("%s (%s)", t.Object, t.Object.APIVersion))
	d.field("Finalizer", t.Finalizer)
	d.field("Deleted", moment(t.DeletionTimestamp))
	d.field("State", string(t.State))
	if t.State.Dead() {
		d.field("Given up", moment(t.DeadLetteredAt))
		d.field("Reason", string(t.DeadLetterReason)+": "+deadletter.Meaning(t.DeadLetterReason))
	}
	d.field("Waiting", t.Waiting)
	d.field("Would", t.Would)
	d.field("Rule", t.Rule)
	d.field("Handler", t.Handler)
	d.field("Strip at", moment(t.StripAt))

	var tried []string
	for _, failure := range t.Failures {
		at := failure.Time.Format(time.RFC3339)
		tried = append(tried, fmt.Sprintf("%s  attempt %d  %s  %s", at, failure.Attempt, failure.Handler, failure.Reason))
		tried = append(tried, indented(failure.Message)...)
	}
	d.section("Attempts", tried...)
	if last := len(t.Failures) - 1; t.LastError != "" && (last < 0 || t.Failures[last].Message != t.LastError) {
		d.section("Error", indented(t.LastError)...)
	}
	if t.Message != t.LastError {
		d.section("The handler says", indented(t.Message)...)
	}
	d.section("Deleted so far", view.ResourceLines(t.Deleted)...)
	d.section("May remain", view.ResourceLines(t.Remaining)...)
	d.section("Nothing to clean", slices.Collect(strings.Lines(t.NothingToClean))...)

	var causes []string
	for _, cause := range t.RootCauses {
		causes = append(causes, fmt.Sprintf("%s: %s", cause.Reason, cause.Object))
		causes = append(causes, indented(cause.Message+"\n"+cause.Remedy)...)
	}
	d.section("Why it is stuck", causes...)
	d.section("Next", a.nextSteps(t, store)...)
	return d
}

func (a *app) nextSteps(t view.TaskDetail, store *storeFlags) []string {
	var steps []string
	if t.Advice != "" {
		steps = append(steps, t.Advice)
	}
	if t.Reason == string(task.AwaitingApproval) {
		steps = append(steps, a.suggest(store, "tasks approve "+t.ID))
	}
	if !t.State.Dead() {
		return steps
	}
	for _, step := range [][2]string{
		{"replay ", "try again"}, {"strip  ", "remove the finalizer with no cleanup"}, {"discard", "leave the object as it is"},
	} {
		steps = append(steps, a.suggest(store, "dlq "+step[0]+" "+t.ID)+"  # "+step[1])
	}
	return steps
}
