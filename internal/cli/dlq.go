package cli

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/safetext"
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

	cmd.AddCommand(list, a.taskShowCommand(flags, dlq.DeadLetters.Eligible), a.stripCommand(flags),
		a.decisionCommand(flags, decision{
			about: dlq.DeadLetters, verb: "replay", done: "replayed", short: "Give dead letters back to the workers, with fresh attempts",
			question: "Run the cleanup of %s again?", need: decides,
			prepare: recorded(dlq.Actions.Replay),
		}),
		a.decisionCommand(flags, decision{
			about: dlq.DeadLetters, verb: "discard", done: "discarded", short: "Close dead letters and leave their finalizers in place",
			question: "Stop reporting %s, and leave the objects stuck?", need: decides,
			prepare: recorded(dlq.Actions.Discard),
		}))
	return cmd
}

// decision is one of a person's answers to tasks.
type decision struct {
	// tally, if set, says what is decided for one task. The answers are counted before the question.
	tally                       func(*task.Task) string
	about                       dlq.Selection
	verb, done, short, question string
	need                        access
	// final means that it cannot be undone, and so always asks.
	final   bool
	prepare prepare
}

// prepare is called once the tasks are confirmed.
type prepare func(context.Context, *records, []*task.Task) (dlq.Decide, error)

// recorded prepares a decision that changes only the store.
func recorded(method func(dlq.Actions, context.Context, *task.Task) error) prepare {
	return func(ctx context.Context, r *records, _ []*task.Task) (dlq.Decide, error) {
		actions := dlq.Actions{Tasks: r.tasks(), Ledger: r.ledger(), User: r.actor(ctx)}
		return func(ctx context.Context, t *task.Task) error { return method(actions, ctx, t) }, nil
	}
}

func (a *app) stripCommand(flags *storeFlags) *cobra.Command {
	var allowProtected []string
	var cmd *cobra.Command
	cmd = a.decisionCommand(flags, decision{
		about: dlq.DeadLetters, verb: "strip", done: "stripped",
		short:    "Remove dead letters' finalizers with no cleanup, and record the orphans",
		question: "Strip %s? What the finalizers guard will not be cleaned up.", need: acts, final: true,
		prepare: func(ctx context.Context, r *records, confirmed []*task.Task) (dlq.Decide, error) {
			known, err := a.catalog()
			if err != nil {
				return nil, err
			}
			config := dlq.StripConfig{
				Editor: r.editor(ctx, known), Store: r.Store, Cluster: r.cluster, AllowProtected: allowProtected, Named: cmd.Flags().NArg() > 0,
			}
			return dlq.Strip(ctx, config, confirmed), nil
		},
	})
	cmd.Flags().StringSliceVar(&allowProtected, "allow-protected", nil, "Exact name of a protected finalizer that may be stripped")
	return cmd
}

func (a *app) decisionCommand(flags *storeFlags, d decision) *cobra.Command {
	cmd := &cobra.Command{Use: d.verb + " (ID... | --all)", Short: d.short}
	all := cmd.Flags().Bool("all", false, "Every open "+d.about.Noun+" that the filters keep")
	cmd.ValidArgsFunction = a.completeIDs(flags, taskIDs(d.about.Eligible))
	a.addFilterFlags(cmd)
	a.addSelectorFlag(cmd)
	a.addYesFlag(cmd)
	cmd.Args = idsOrAll(d.verb, all)
	cmd.RunE = a.withRecords(flags, d.need, func(ctx context.Context, r *records, ids []string) error {
		// All that is chosen stays in memory, and the time goes to the store's syncs.
		debug.SetGCPercent(50)
		only, err := a.filter.Sieve(ctx, r.client)
		if err != nil {
			return err
		}
		items, err := d.about.Choose(ctx, r.tasks(), ids, only, a.warn)
		if err != nil {
			return err
		}
		a.sayHidden(only, d.about.Noun+"s")
		if len(items) == 0 {
			a.note(noneOf(d.about.Noun+"s", only))
			return nil
		}
		if err := a.confirmDecision(ctx, d, items, *all); err != nil {
			return err
		}
		apply, err := d.prepare(ctx, r, items)
		if err != nil {
			return err
		}
		return a.decideEach(ctx, r, items, d, apply)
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

func (a *app) confirmDecision(ctx context.Context, d decision, items []*task.Task, all bool) error {
	if a.yes || (!all && !d.final) {
		return nil
	}
	if err := showFirst(a, taskTable(d.about.Noun), items, view.TaskOf); err != nil {
		return err
	}
	if d.tally != nil {
		a.sayCounts(view.Each(items, d.tally))
	}
	return a.confirm(ctx, fmt.Sprintf(d.question, safetext.Count(len(items), d.about.Noun)))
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

// decideEach reports on every dead letter, and fails if any was left as it was.
func (a *app) decideEach(ctx context.Context, r *records, items []*task.Task, d decision, apply dlq.Decide) error {
	left := dlq.Each(ctx, r.tasks(), items, apply, func(t *task.Task, outcome dlq.Outcome, err error) {
		name := fmt.Sprintf("%s (%s)", t.ID(), t.Object())
		switch outcome {
		case dlq.Done:
			a.reportf("%s %s", name, d.done)
		case dlq.DoneAlready:
			a.reportf("%s is done already", name)
		case dlq.Unclear:
			a.notef("%s may or may not be %s, and its ledger entry stays open: %s", name, d.done, err)
		case dlq.Failed:
			a.notef("%s was not %s: %s", name, d.done, err)
		}
	})
	if left > 0 {
		return fmt.Errorf("%d of %s not %s", left, safetext.Count(len(items), d.about.Noun), d.done)
	}
	return nil
}
