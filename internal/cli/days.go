package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lastrites/lastrites/internal/duration"
)

// withDays is one of pflag's durations that takes days too.
type withDays struct{ pflag.Value }

func (w withDays) Set(text string) error {
	parsed, err := duration.Parse(text)
	if err != nil {
		return err
	}
	return w.Value.Set(parsed.String())
}

// acceptDays covers every duration flag at and below a command, so that a new one cannot be forgotten.
func acceptDays(cmd *cobra.Command) {
	eachDuration(cmd.Flags(), func(flag *pflag.Flag) {
		flag.Value = withDays{flag.Value}
		// The help leaves out only this spelling of zero, for a type that pflag does not know.
		if flag.DefValue == "0s" {
			flag.DefValue = "0"
		}
	})
	for _, sub := range cmd.Commands() {
		acceptDays(sub)
	}
}

// daysInVariables restates the variables of some duration flags in hours, since envconfig knows no days.
func daysInVariables(flags *pflag.FlagSet) (failures error) {
	eachDuration(flags, func(flag *pflag.Flag) {
		variable := variableOf(flag)
		text := os.Getenv(variable)
		if text == "" {
			return
		}
		parsed, err := duration.Parse(text)
		if err == nil {
			err = os.Setenv(variable, parsed.String())
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", variable, err))
		}
	})
	return failures
}

func eachDuration(flags *pflag.FlagSet, visit func(*pflag.Flag)) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() == "duration" {
			visit(flag)
		}
	})
}
