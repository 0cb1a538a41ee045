package cli

import (
	"github.com/spf13/pflag"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/policy"
)

// configFlags are how a person configures the handlers that a command runs.
type configFlags struct {
	policy string
	pairs  []string
}

func addConfigFlags(flags *pflag.FlagSet, policyUsage string) *configFlags {
	f := &configFlags{}
	flags.StringVar(&f.policy, "policy", "", policyUsage)
	flags.StringArrayVar(&f.pairs, "handler-config", nil, "KEY=VALUE for each built-in handler that has the key; repeat it for more")
	return f
}

// read has no policies without --policy. The file may leave a required key to the settings.
func (f *configFlags) read(known *catalog.Catalog) (builtin.Settings, []policy.Policy, error) {
	handlers := localHandlers(known)
	settings, err := handlers.ParseSettings(f.pairs)
	if err != nil || f.policy == "" {
		return settings, nil, err
	}
	check := func(handler policy.Handler) error {
		// The settings need not be meant for every rule of the file.
		if handlers.Check(handler) == nil {
			return nil
		}
		filled, _ := settings.Fill(handler)
		return handlers.Check(filled)
	}
	policies, err := policy.ReadFile(f.policy, policy.Options{Catalog: known, CheckHandler: check})
	return settings, policies, err
}
