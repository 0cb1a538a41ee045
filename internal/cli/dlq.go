package cli

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/view"
)

func (a *app) dlqCommand() *cobra.Command {
	cmd := group("dlq", "See and decide on dead letters")
	flags := addRecordFlags(cmd.PersistentFlags())
	var discarded bool
	list := a.taskListCommand(flags, "dead letters", func(t *task.Task) bool {
		return t.State.Dead() && discarded == (t.State == task.Discarded)
	})
	list.Flags().BoolVar(&discarded, "discarded", false, "List the discarded ones instead of the open ones")

	cmd.AddCommand(list, a.taskShowCommand(flags, dlq.DeadLetters.Eligible))
	for _, d := range []dlq.Decision{dlq.ToStrip, dlq.ToReplay, dlq.ToDiscard} {
		cmd.AddCommand(a.decisionCommand(flags, d))
	}
	return cmd
}

func (a *app) decisionCommand(flags *storeFlags, d dlq.Decision) *cobra.Command {
	cmd := &cobra.Command{Use: d.Verb + " (ID... | --all)", Short: d.Purpose}
	all := cmd.Flags().Bool("all", false, "Every open "+d.About.Noun+" that the filters keep")
	cmd.ValidArgsFunction = a.completeIDs(flags, taskIDs(d.About.Eligible))
	a.addFilterFlags(cmd)
	a.addSelectorFlag(cmd)
	a.addYesFlag(cmd)
	cmd.Args = idsOrAll(d.Verb, all)
	need := decides
	var allowProtected []string
	if d.Strips() {
		need = acts
		cmd.Flags().StringSliceVar(&allowProtected, "allow-protected", nil, "Exact name of a protected finalizer that may be stripped")
	}
	cmd.RunE = a.withRecords(flags, need, func(ctx context.Context, r *records, ids []string) error {
		debug.SetGCPercent(recordsGCPercent)
		only, err := a.filter.Sieve(ctx, r.client)
		if err != nil {
			return err
		}
		items, err := d.About.Choose(ctx, r.tasks(), ids, only, a.warn)
		if err != nil {
			return err
		}
		a.sayHidden(only, d.About.Noun+"s")
		if len(items) == 0 {
			a.note(noneOf(d.About.Noun+"s", only))
			return nil
		}
		if err := a.confirmDecision(ctx, d, items, *all); err != nil {
			return err
		}
		known, err := a.catalog()
		if err != nil {
			return err
		}
		config := dlq.StripConfig{
			Editor: r.editor(ctx, known), Store: r.Store, Cluster: r.cluster, AllowProtected: allowProtected, Named: len(ids) > 0,
		}
		return d.Apply(ctx, config, items, a.reportDecision)
	})
	return cmd
}

func idsOrAll(verb string, all *bool) cobra.PositionalArgs {
	return func(_ *cobra.Command, ids []string) error {
		if *all == (len(ids) > 0) {
			return fmt.Errorf("give either the IDs to %s or --all", verb)
		}
		return nil
	}
}

func (a *app) confirmDecision(ctx context.Context, d dlq.Decision, items []*task.Task, all bool) error {
	if a.yes || (!all && !d.Final) {
		return nil
	}
	if err := showFirst(a, taskTable(d.About.Noun), items, view.TaskOf); err != nil {
		return err
	}
	if d.Tally != nil {
		a.sayCounts(view.Each(items, d.Tally))
	}
	return a.confirm(ctx, d.Question(len(items)))
}

// sayCounts covers what a preview is too short to show.
func (a *app) sayCounts(texts []string) {
	counts := map[string]int{}
	for _, text := range texts {
		counts[text]++
	}
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		a.notef("%6d  %s", counts[text], text)
	}
}

func (a *app) reportDecision(t *task.Task, outcome dlq.Outcome, words string) {
	say := a.notef
	if outcome.Succeeded() {
		say = a.reportf
	}
	say("%s (%s) %s", t.ID(), t.Object(), words)
}
