package cli

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// idSource visits the records that a command can take.
type idSource func(ctx context.Context, r *records, visit func(id string, object events.ObjectReference)) error

// completeIDs offers each ID with its object's name.
func (a *app) completeIDs(flags *storeFlags, source idSource) cobra.CompletionFunc {
	const failed = cobra.ShellCompDirectiveError | cobra.ShellCompDirectiveNoFileComp
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if cmd.ValidateArgs(slices.Concat(args, []string{typed})) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		a.ErrOut = io.Discard
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		r, err := a.openRecords(ctx, flags, reads)
		if err != nil {
			return nil, failed
		}
		defer r.Close()
		var offered []string
		err = source(ctx, r, func(id string, object events.ObjectReference) {
			inScope := a.filter.Namespace == "" || a.filter.Namespace == object.Namespace
			if inScope && strings.HasPrefix(id, typed) && safetext.Word(id) == id && !slices.Contains(args, id) {
				offered = append(offered, cobra.CompletionWithDesc(id, safetext.Line(object.String())))
			}
		})
		if query.Fatal(err) {
			return nil, failed
		}
		return offered, cobra.ShellCompDirectiveNoFileComp
	}
}

func taskIDs(keep func(*task.Task) bool) idSource {
	return func(ctx context.Context, r *records, visit func(string, events.ObjectReference)) error {
		tasks, err := query.Tasks(ctx, r.tasks(), keep, func(error) {})
		for _, t := range tasks {
			visit(t.ID(), t.Object())
		}
		return err
	}
}

func actIDs(ctx context.Context, r *records, visit func(string, events.ObjectReference)) error {
	_, err := r.ledger().List(ctx, func(act *ledger.Act) bool {
		visit(act.ID, act.Object)
		return false
	})
	return err
}

func orphanIDs(ctx context.Context, r *records, visit func(string, events.ObjectReference)) error {
	open, err := r.ledger().Orphans(ctx)
	for _, orphan := range open {
		visit(orphan.ID, orphan.Object)
	}
	return err
}
