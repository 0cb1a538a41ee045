package notify

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACredentialLeavesTheMachineOnlyEncrypted(t *testing.T) {
	for name, c := range map[string]struct {
		Settings
		refused bool
	}{
		"a webhook's path":     {Settings{Slack: []string{"http://chat.example.com/hooks/hunter2"}}, true},
		"a login":              {Settings{Alertmanager: []string{"http://user:hunter2@alerts.example.com"}}, true},
		"a query":              {Settings{CloudEvents: []string{"HTTP://sink.example.com/?token=hunter2"}}, true},
		"a name like loopback": {Settings{Slack: []string{"http://localhost.example.com/hunter2"}}, true},
		"encrypted":            {Settings{Slack: []string{"https://chat.example.com/hooks/hunter2"}}, false},
		"on this machine":      {Settings{Slack: []string{"http://localhost/a", "http://127.0.0.1:80/a", "http://[::1]/a"}}, false},
		"no credential":        {Settings{Alertmanager: []string{"http://alerts.example.com:9093"}}, false},
		"asked for by name":    {Settings{Slack: []string{"http://chat.example.com/hunter2"}, AllowPlaintext: true}, false},
	} {
		config, err := NewConfig(c.Settings)
		if !c.refused {
			assert.NoError(t, err, name)
			assert.NotEmpty(t, config.Sinks, name)
		} else if assert.ErrorContains(t, err, "--notify-allow-plaintext", name) {
			assert.NotContains(t, err.Error(), "hunter2", name)
		}
	}
}

func TestACommandNamesOnlyAFinalizerThatAShellLeavesAlone(t *testing.T) {
	assert.Equal(t, " --finalizer example.com/sync_c-1", finalizerFlag("example.com/sync_c-1"))
	for _, name := range []string{several, "a b", "$(date)", "-x", "a\nb"} {
		assert.Empty(t, finalizerFlag(name), name)
	}
}
