package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/relay"
)

// The commands here are run inside an installation's Pods, whose image has no other program.

// relayCommand is what the command line runs to reach an installation's store.
// Other versions of it do too, so its name and its streams cannot change.
func (a *app) relayCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "relay", Short: "Join stdin and stdout to the store", Args: cobra.NoArgs, Hidden: true}
	cmd.RunE = runWith(addStoreFlags(cmd.Flags()).options, func(ctx context.Context, options store.Options, _ []string) error {
		return relay.Serve(ctx, options, a.In, a.Out)
	})
	return cmd
}

const probeTimeout = 30 * time.Second

// probeCommand is the chart's test.
func (a *app) probeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "probe URL", Short: "Wait until URL answers 200", Args: cobra.ExactArgs(1), Hidden: true}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A new Pod's network policy, or a new endpoint's route, can lag.
		var err error
		_ = wait.PollUntilContextTimeout(cmd.Context(), time.Second, probeTimeout, true, func(context.Context) (bool, error) {
			err = probe(args[0])
			return err == nil, nil
		})
		return err
	}
	return cmd
}

func probe(url string) error {
	response, err := (&http.Client{Timeout: probeTimeout / 6}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(cause)))
	}
	return nil
}
