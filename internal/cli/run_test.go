package cli

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
)

func TestOnlyWhatWasSetReachesTheStreams(t *testing.T) {
	retention := func(args ...string) store.Retention {
		var settings runSettings
		flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
		settings.addFlags(flags)
		require.NoError(t, fromEnv(&settings))
		require.NoError(t, flags.Parse(args))
		return settings.retention(flags)
	}
	assert.Zero(t, retention())
	assert.Equal(t, store.Retention{Replicas: 1}, retention("--nats-replicas", "1"))
	t.Setenv("LASTRITES_EVENT_RETENTION", "0")
	assert.Equal(t, store.Retention{Events: new(time.Duration(0))}, retention())
}

func TestEveryFlagOfRunIsAlsoAVariable(t *testing.T) {
	flags := (&app{}).runCommand().Flags()
	samples := map[string]string{"bool": "true", "duration": "7s"}
	flags.VisitAll(func(flag *pflag.Flag) {
		t.Setenv("LASTRITES_"+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")), cmp.Or(samples[flag.Value.Type()], "7"))
	})
	(&app{}).runCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "all-namespaces" {
			assert.NotEqual(t, flag.DefValue, flag.Value.String(), "nothing reads the variable of --%s", flag.Name)
		}
	})

	t.Setenv("LASTRITES_KUBECONFIG", "file")
	t.Setenv("LASTRITES_CONTEXT", "edge")
	var settings runSettings
	require.NoError(t, fromEnv(&settings))
	assert.Equal(t, "file", settings.Kubeconfig)
	assert.Equal(t, "edge", settings.Context)

	t.Setenv("LASTRITES_CATALOG", "more.yaml")
	assert.Equal(t, "more.yaml", newRoot("lastrites").Flag("catalog").Value.String())
}
