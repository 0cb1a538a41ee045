package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

func (a *app) orphansRetryCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry ID",
		Short: "Delete what an orphan record lists, and close it",
		Long: "Delete what an orphan record lists, and close it.\n\n" +
			"The handler runs here, with your rights, on the ledger's snapshot and the config that its rule had.\n" +
			"--policy and --handler-config give it another.\n" +
			"It deletes by recorded ID, and leaves whatever a live object now claims.",
		Args: cobra.ExactArgs(1),
	}
	timeout := cmd.Flags().Duration("timeout", orphans.DefaultTimeout, "How long to wait for the backend")
	given := addConfigFlags(cmd.Flags(), "Policy file whose matching rule gives the handler's config (default: the recorded config)")
	a.addYesFlag(cmd)
	cmd.RunE = a.withRecords(store, acts, func(ctx context.Context, r *records, ids []string) error {
		known, err := a.catalog()
		if err != nil {
			return err
		}
		config, err := retryConfig(r.editor(ctx, known), r.cluster, given)
		if err != nil {
			return err
		}
		retry, err := orphans.Prepare(ctx, config, ids[0])
		if errors.Is(err, orphans.ErrCannot) {
			return a.cannotRetry(ctx, r, ids[0], store, err)
		}
		if err != nil {
			return err
		}
		if err := a.confirmRetry(ctx, retry); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("not done within %s", *timeout))
		defer cancel()
		return a.runRetry(ctx, retry)
	})
	return cmd
}

func retryConfig(editor remove.Editor, cluster string, given *configFlags) (orphans.Config, error) {
	settings, policies, err := given.read(editor.Catalog)
	config := orphans.Config{Editor: editor, Cluster: cluster, Handlers: localHandlers(editor.Catalog), Settings: settings}
	if given.policy != "" {
		config.Policies = policy.NewSet(policies...)
	}
	return config, err
}

func (a *app) confirmRetry(ctx context.Context, retry *orphans.Retry) error {
	strip := retry.Strip
	var d description
	d.field("Object", strip.Object.String())
	d.field("Finalizer", strip.Finalizer)
	d.field("Stripped", moment(strip.Time))
	d.field("Handler", strip.Handler)
	d.field("Rule", retry.Rule)
	d.field("Given", strings.Join(retry.GivenConfig, ", "))
	d.section("To delete, if still there", view.ResourceLines(strip.Remaining)...)
	if err := d.print(a.ErrOut); err != nil {
		return err
	}
	a.notef("")
	return a.confirm(ctx, fmt.Sprintf("Delete %s?", safetext.Count(len(strip.Remaining), "recorded resource")))
}

func (a *app) runRetry(ctx context.Context, retry *orphans.Retry) error {
	result, err := retry.Run(ctx, a.note)
	for _, resource := range result.Deleted {
		a.reportf("%s deleted", resource)
	}
	name := safetext.Line(fmt.Sprintf("%s (%s)", retry.Strip.ID, retry.Strip.Object))
	if err != nil {
		return fmt.Errorf("%s was not reclaimed: %s", name, safetext.Line(err.Error()))
	}
	a.note(result.Message)
	a.reportf("%s reclaimed", name)
	return nil
}

// cannotRetry adds to a refusal how a person does the cleanup.
func (a *app) cannotRetry(ctx context.Context, r *records, id string, store *storeFlags, refusal error) error {
	orphan, err := a.findOrphan(ctx, r, id)
	if err != nil {
		return refusal
	}
	return fmt.Errorf("%w\n%s", refusal, strings.Join(a.byHand(orphan, store), "\n"))
}
