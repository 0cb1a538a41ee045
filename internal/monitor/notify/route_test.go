package notify

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/monitor/backlog"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	red  = "name: red, namespaceSelector: {matchLabels: {team: red}}"
	hook = "slack: ['https://chat.example.com/hunter2']"
)

func configOf(t *testing.T, routes string) (Config, error) {
	path := filepath.Join(t.TempDir(), "routes.yaml")
	require.NoError(t, os.WriteFile(path, []byte(routes), 0o600))
	return NewConfig(Settings{Slack: []string{"https://chat.example.com/hunter2"}, Routes: path})
}

func escalated(namespace, name, team string) backlog.Entry {
	entry := backlog.Entry{ID: name, Reason: "NoHandler", Escalated: true}
	entry.Target = task.Target{Kind: kube.Secrets, Namespace: namespace, Name: name, Finalizer: "example.com/cleanup"}
	if team != "" {
		entry.Home = &ledger.Home{UID: namespace, Labels: map[string]string{"team": team}}
	}
	return entry
}

func TestATeamHearsOnlyOfItsOwn(t *testing.T) {
	config, err := configOf(t, "routes: [{"+red+", "+hook+"}]\n---\nroutes: [{name: others, "+hook+
		", namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [red]}]}}]")
	require.NoError(t, err)
	blocked := escalated("shop", "red-task", "red")
	blocked.Cause = &task.Cause{Reason: "InUse", Object: events.ObjectReference{Namespace: "bank", Name: "blue-user"}}
	count := backlog.Count{
		Tasks:   []backlog.Entry{blocked, escalated("bank", "blue-task", "blue"), escalated("unread", "nobodys", "")},
		Orphans: []backlog.Entry{escalated("gone", "red-orphan", "red")},
	}
	heard := map[string]string{}
	keys := map[string]bool{}
	for _, sink := range config.Sinks {
		keys[sink.key()] = true
		for _, g := range groupsOf("c", sink.route, count) {
			notice, err := json.Marshal(g.Notice)
			require.NoError(t, err)
			heard[sink.route.name] += string(notice)
		}
	}
	assert.Len(t, keys, 3, "routes that share a URL share no records")
	for _, name := range []string{"red-task", "red-orphan", "blue-task", "blue-user", "nobodys"} {
		assert.Contains(t, heard[""], name)
	}
	assert.Contains(t, heard["red"], "red-task")
	assert.Contains(t, heard["red"], "red-orphan")
	assert.NotRegexp(t, `blue|nobodys|"count":[^1]`, heard["red"])
	assert.Contains(t, heard["others"], "blue-task")
	assert.NotRegexp(t, "red-|nobodys", heard["others"])
}

func TestARoutesAlertIsItsOwn(t *testing.T) {
	body, err := alert(Notice{Route: "red"}, true)
	require.NoError(t, err)
	assert.Contains(t, string(body), `"route":"red"`)
}

func TestARoutesURLsCanComeFromASecret(t *testing.T) {
	secret := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(secret, "cloudEvents"), []byte("https://a.example.com,https://b.example.com\n"), 0o600))
	config, err := configOf(t, "routes: [{"+red+", urlsFrom: '"+secret+"'}]")
	require.NoError(t, err)
	assert.Len(t, config.Sinks, 3)
	assert.True(t, config.Routed())
}

func TestAMistakenRouteIsRefusedWithoutItsURL(t *testing.T) {
	for routes, want := range map[string]string{
		"":                          "nothing under",
		"{name: red, " + hook + "}": "namespaceSelector is missing",
		"{name: red, namespaceSelector: {team: red}, " + hook + "}": "unknown field",
		"{" + red + "}":                                            "it has no URL",
		"{" + red + ", urlsFrom: /absent}":                         "urlsFrom",
		"{" + red + ", urlsFrom: 'https://example.com/hunter2'}":   "urlsFrom",
		"{" + red + ", 'https://example.com/hunter2': null}":       "unknown field",
		"{" + red + ", slack: 'https://example.com/hunter2'}":      "slack",
		"{" + red + ", slack: ['http://example.com/hunter2']}":     "--notify-allow-plaintext",
		"{" + red + ", " + hook + ", " + hook + "}":                "already set",
		"{" + red + ", " + hook + "}, {" + red + ", " + hook + "}": "routes[1] needs a name of its own",
	} {
		_, err := configOf(t, "routes: ["+routes+"]")
		if assert.ErrorContains(t, err, want, routes) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
