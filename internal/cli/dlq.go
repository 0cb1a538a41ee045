package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lastrites/lastrites/internal/deadletter"
	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	decisionsAtOnce = 16
	// maxShown bounds the table above a question.
	maxShown = 20
)

func (a *app) dlqCommand() *cobra.Command {
	cmd := group("dlq", "See and decide on dead letters")
	flags := addRecordFlags(cmd.PersistentFlags())
	var discarded bool
	list := a.taskListCommand(flags, "dead letters", func(t *task.Task) bool { return isDeadLetter(t, discarded) })
	list.Flags().BoolVar(&discarded, "discarded", false, "List the discarded ones instead of the open ones")

	cmd.AddCommand(list, a.taskShowCommand(flags), a.stripCommand(flags),
		a.decisionCommand(flags, decision{
			about: deadLetters, verb: "replay", done: "replayed", short: "Give dead letters back to the workers, with fresh attempts",
			question: "Run the cleanup of %s again?", need: decides,
			prepare: atDesk(deadletter.Desk.Replay),
		}),
		a.decisionCommand(flags, decision{
			about: deadLetters, verb: "discard", done: "discarded", short: "Close dead letters and leave their finalizers in place",
			question: "Stop reporting %s, and leave the objects stuck?", need: decides,
			prepare: atDesk(deadletter.Desk.Discard),
		}))
	return cmd
}

func isDeadLetter(t *task.Task, discarded bool) bool {
	return t.State.Dead() && discarded == (t.State == task.Discarded)
}

// selection is the tasks that a decision can be about.
type selection struct {
	noun, described string
	// open ones are covered by --all; eligible ones can be named.
	open, eligible func(*task.Task) bool
}

var (
	deadLetters = selection{
		noun: "dead letter", described: "a dead letter",
		open:     func(t *task.Task) bool { return isDeadLetter(t, false) },
		eligible: func(t *task.Task) bool { return t.State.Dead() },
	}
	unapproved = selection{
		noun: "over-budget task", described: "over its budget",
		open: (*task.Task).AwaitsApproval, eligible: (*task.Task).AwaitsApproval,
	}
)

// decision is one of a person's answers to tasks.
type decision struct {
	about                       selection
	verb, done, short, question string
	need                        access
	// final means that it cannot be undone, and so always asks.
	final   bool
	prepare func(context.Context, *records, []taskItem) (decide, error)
}

type decide func(context.Context, *task.Task) error

func atDesk(method func(deadletter.Desk, context.Context, *task.Task) error) func(context.Context, *records, []taskItem) (decide, error) {
	return func(ctx context.Context, r *records, _ []taskItem) (decide, error) {
		desk := deadletter.Desk{Tasks: task.NewStore(r.Store, r.cluster), Ledger: ledger.New(r.Store, r.cluster), User: actor(ctx, r.client)}
		return func(ctx context.Context, t *task.Task) error { return method(desk, ctx, t) }, nil
	}
}

func (a *app) stripCommand(flags *storeFlags) *cobra.Command {
	consent := &remove.Consent{Strip: true, Tasks: map[string]bool{}}
	cmd := a.decisionCommand(flags, decision{
		about: deadLetters, verb: "strip", done: "stripped", short: "Remove dead letters' finalizers with no cleanup, and record the orphans",
		question: "Strip %s? What the finalizers guard will not be cleaned up.", need: acts, final: true,
		prepare: func(ctx context.Context, r *records, items []taskItem) (decide, error) {
			known, err := a.catalog()
			consent.User = actor(ctx, r.client)
			for _, item := range items {
				consent.Tasks[item.ID] = true
			}
			none := policy.NewSet()
			e := engine.New(r.Store, r.cluster, remove.Config{
				Client: r.client, Catalog: known, Consent: consent, Rules: func() remove.Rules { return none },
			}, slog.New(slog.DiscardHandler))
			open, _ := e.Remover.Ledger.Follow().Open(ctx)
			e.SettleAbandoned(ctx, open)
			return func(ctx context.Context, t *task.Task) error { return deadletter.Strip(ctx, e, t) }, err
		},
	})
	cmd.Flags().StringSliceVar(&consent.AllowProtected, "allow-protected", nil, "Exact name of a protected finalizer that may be stripped")
	return cmd
}

func (a *app) decisionCommand(flags *storeFlags, d decision) *cobra.Command {
	cmd := &cobra.Command{Use: d.verb + " (ID... | --all)", Short: d.short}
	all := cmd.Flags().Bool("all", false, "Every open "+d.about.noun+" that the filters keep")
	only, yes := a.addFilterFlags(cmd), addYesFlag(cmd)
	cmd.Args = func(_ *cobra.Command, ids []string) error {
		if *all == (len(ids) > 0) {
			return fmt.Errorf("give either the IDs to %s or --all", d.verb)
		}
		return nil
	}
	cmd.RunE = a.withRecords(flags, d.need, func(ctx context.Context, r *records, ids []string) error {
		items, err := a.chooseTasks(ctx, r, d.about, ids, only)
		if err != nil {
			return err
		}
		if len(items) == 0 {
			a.notef("No %ss found.", d.about.noun)
			return nil
		}
		if asks := *all || d.final; asks && !*yes {
			if err := a.confirmDecision(ctx, d, items); err != nil {
				return err
			}
		}
		apply, err := d.prepare(ctx, r, items)
		if err != nil {
			return err
		}
		return a.decideEach(ctx, r, items, d, apply)
	})
	return cmd
}

// chooseTasks fails if any ID is wrong, before anything is changed.
func (a *app) chooseTasks(ctx context.Context, r *records, about selection, ids []string, only *filter) ([]taskItem, error) {
	if len(ids) == 0 {
		return a.listTasks(ctx, r, func(t *task.Task) bool { return about.open(t) && only.keepsTask(t) })
	}
	var items []taskItem
	seen := map[string]bool{}
	for _, id := range ids {
		t, err := getTask(ctx, r, id)
		switch {
		case err != nil:
			return nil, err
		case !about.eligible(t):
			return nil, fmt.Errorf("task %s is %s, not %s", id, t.State, about.described)
		case !only.keepsTask(t):
			return nil, fmt.Errorf("%s %s (%s) does not match the filters", about.noun, id, t.Object())
		case !seen[id]:
			seen[id], items = true, append(items, itemOf(t))
		}
	}
	return items, nil
}

func (a *app) confirmDecision(ctx context.Context, d decision, items []taskItem) error {
	if err := printTable(a.ErrOut, taskRows(items[:min(len(items), maxShown)])); err != nil {
		return err
	}
	if len(items) > maxShown {
		a.notef("and %d more", len(items)-maxShown)
	}
	return a.confirm(ctx, false, fmt.Sprintf(d.question, counted(len(items), d.about.noun)))
}

// decideEach reports on every dead letter, and fails if any was left as it was.
func (a *app) decideEach(ctx context.Context, r *records, items []taskItem, d decision, apply decide) error {
	tasks := task.NewStore(r.Store, r.cluster)
	var (
		running errgroup.Group
		mu      sync.Mutex
		left    = len(items)
	)
	running.SetLimit(decisionsAtOnce)
	for _, item := range items {
		if ctx.Err() != nil {
			break
		}
		running.Go(func() error {
			t, err := tasks.Get(ctx, item.ID)
			if err == nil && t.Round != item.round {
				err = errors.New("it has been replayed in the meantime")
			} else if err == nil {
				err = apply(ctx, t)
			}
			mu.Lock()
			defer mu.Unlock()
			name := safetext.Line(fmt.Sprintf("%s (%s)", item.ID, item.Object))
			switch {
			case err == nil:
				fmt.Fprintln(a.Out, name, d.done)
			case errors.Is(err, remove.ErrUnclear):
				a.notef("%s may or may not be %s, and its ledger entry stays open: %s", name, d.done, safetext.Line(err.Error()))
				return nil
			case errors.Is(err, remove.ErrDone), errors.Is(err, store.ErrNotFound):
				fmt.Fprintln(a.Out, name, "is done already")
			default:
				a.notef("%s was not %s: %s", name, d.done, safetext.Line(err.Error()))
				return nil
			}
			left--
			return nil
		})
	}
	if _ = running.Wait(); left > 0 {
		return fmt.Errorf("%d of %s not %s", left, counted(len(items), d.about.noun), d.done)
	}
	return nil
}
