package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/program"
)

func (a *app) handleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "handle NAME -- COMMAND [ARG...]",
		Short: "Serve a program as the handler NAME",
		Long: `Serve a program as the handler NAME.

The program runs once for each attempt, never through a shell. It gets the
cleanup.requested event on stdin, and the object in LASTRITES_OBJECT_* variables.
Its exit code is the outcome:

  0      cleaned: the finalizer is released
  75     pending: ask again, at no cost in attempts
  77     refused: dead-letter the task now
  other  failed: retry with backoff

On the machine of "run", --data-dir reaches it. From elsewhere, set
LASTRITES_NATS_URL to nats://NAME:PASSWORD@HOST:PORT.

Where several clusters share a store, give --cluster-id: a handler without it is
asked only while the store holds one cluster.`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return fmt.Errorf("give a name, then --, then a command: %s handle NAME -- COMMAND [ARG...]", a.name)
			}
			if _, known := builtin.New(builtin.Options{})[args[0]]; known {
				return fmt.Errorf("%s is a built-in handler, so no rule would reach yours: choose another name", args[0])
			}
			return nil
		},
	}
	flags := addStoreFlags(cmd.Flags())
	concurrency := cmd.Flags().Int("concurrency", 8, "Copies of the program that may run at once")
	clusterID := cmd.Flags().String("cluster-id", "", "The one cluster to serve: the UID of its kube-system namespace")
	logFormat := cmd.Flags().String("log-format", "text", "text or json")
	cmd.RunE = runWith(flags.options, func(ctx context.Context, options store.Options, args []string) (err error) {
		if *concurrency < 1 {
			return errors.New("--concurrency must be at least 1")
		}
		serve := workers.ServeOptions{ClusterID: *clusterID, Concurrency: *concurrency}
		serve.Logger, err = a.logger("info", *logFormat)
		if err != nil {
			return err
		}
		handler, err := program.New(args[0], args[1:], serve.Logger)
		if err != nil {
			return err
		}
		serve.URL, serve.NATS, err = options.Route()
		if err != nil {
			return err
		}
		return workers.Serve(ctx, args[0], handler, serve)
	})
	return cmd
}
