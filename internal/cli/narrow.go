package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lastrites/lastrites/internal/duration"
)

var (
	// lookingCommands change nothing. Every other command is held to [checkScope].
	lookingCommands = []string{
		"scan", "explain", "list", "show", "export", "pins", "check", "events", "version", "relay", "probe",
		"help", cobra.ShellCompRequestCmd,
	}
	// optionalFlags may be empty, since that only leaves something out.
	optionalFlags = []string{
		"allow-protected", "note", "output", "http-addr", "pin-groups", "notify-slack", "notify-alertmanager", "notify-cloudevents",
		"nats-creds", "nats-ca", "nats-cert", "nats-key", "nats-listen", "nats-users", "nats-listen-cert", "nats-listen-key",
		"notify-routes",
	}
	// positiveFlags are durations that cannot be zero, which would mean no limit or no time.
	positiveFlags = []string{"since", "timeout", "for"}
	// runLimits are the flags of run whose variables say where it may act.
	runLimits = []string{
		"kubeconfig", "context", "policy", "include-namespaces", "exclude-namespaces", "include-groups", "exclude-groups",
	}
)

// checkScope refuses a command line that could reach further than was meant.
// An empty value is an unset shell variable, and would be read as no limit.
func checkScope(cmd *cobra.Command, words []string) error {
	if slices.Contains(lookingCommands, cmd.Name()) {
		return nil
	}
	if err := checkFlagValues(cmd, words); err != nil {
		return err
	}
	if err := checkVariables(cmd); err != nil {
		return err
	}
	return checkNamespaceFlags(cmd)
}

// checkFlagValues parses the words again, because a repeated flag forgets an empty value.
func checkFlagValues(cmd *cobra.Command, words []string) error {
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(cmd.Flags())
	return flags.ParseAll(words, func(flag *pflag.Flag, value string) error {
		if hasBlank(flag, value) && !slices.Contains(optionalFlags, flag.Name) {
			return fmt.Errorf("--%s is empty, or has an empty entry: give it a value, or leave it out", flag.Name)
		}
		if given, _ := duration.Parse(value); given <= 0 && slices.Contains(positiveFlags, flag.Name) {
			return fmt.Errorf("--%s must be more than zero", flag.Name)
		}
		return nil
	})
}

func checkVariables(cmd *cobra.Command) error {
	limits := []string{"catalog"}
	if cmd.Name() == "run" {
		limits = append(limits, runLimits...)
	}
	for _, name := range limits {
		flag := cmd.Flag(name)
		variable := variableOf(flag)
		value, set := os.LookupEnv(variable)
		if set && !flag.Changed && hasBlank(flag, value) {
			return fmt.Errorf("%s is empty, or has an empty entry: give it a value, or unset it", variable)
		}
	}
	return nil
}

func variableOf(flag *pflag.Flag) string {
	return "LASTRITES_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func hasBlank(flag *pflag.Flag, value string) bool {
	entries := []string{value}
	if flag.Value.Type() == "stringSlice" {
		entries = strings.Split(value, ",")
	}
	return slices.ContainsFunc(entries, func(entry string) bool { return strings.TrimSpace(entry) == "" })
}

func checkNamespaceFlags(cmd *cobra.Command) error {
	everywhere := cmd.Flag("all-namespaces")
	if everywhere == nil || !everywhere.Changed {
		return nil
	}
	all := everywhere.Value.String() == "true"
	named := cmd.Flag("namespace").Changed
	switch {
	case all && named:
		return errors.New("give -n or -A, not both")
	case !all && !named && everywhere.DefValue == "true":
		return errors.New("--all-namespaces=false needs -n")
	}
	return nil
}
