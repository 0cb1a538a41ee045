package monitor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// hears waits for a message that matches a pattern, and returns all so far.
func (b *inbox) hears(t *testing.T, pattern string) (all string) {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) {
		b.mu.Lock()
		defer b.mu.Unlock()
		all = strings.Join(b.messages, "\n")
		assert.Regexp(ct, pattern, all)
	})
	return all
}

func TestEachTeamHearsOfItsOwnObjects(t *testing.T) {
	shop := newStage(t)
	bank := scenario.NewStage(t, shop.Kube)
	shop.Kube.Patch(t, shop.Namespace, "metadata: {labels: {team: red}}")
	everyone, red, blue := newInbox(t, slackText), newInbox(t, slackText), newInbox(t, slackText)
	routes := filepath.Join(t.TempDir(), "routes.yaml")
	require.NoError(t, os.WriteFile(routes, fmt.Appendf(nil, `routes:
- {name: red, namespaceSelector: {matchLabels: {team: red}}, slack: [%q]}
- {name: blue, namespaceSelector: {matchLabels: {team: blue}}, slack: [%q]}`, red.url, blue.url), 0o600))
	service := shop.Kube.Serve(t, policyOf(reported), "--include-namespaces", shop.Namespace.Name+","+bank.Namespace.Name,
		"--include-groups", "core", "--notify-slack", everyone.url, "--notify-routes", routes, "--notify-wait", "200ms")

	basket := service.AwaitDeadLetter(t, shop.Stuck("basket", scenario.Finalizer))
	bank.Stuck("vault", scenario.Finalizer)
	everyone.hears(t, "holds up 2 objects")
	red.hears(t, "basket")

	// The label comes after the dead letter.
	bank.Kube.Patch(t, bank.Namespace, "metadata: {labels: {team: blue}}")
	blue.hears(t, "vault")

	// The namespace goes before its team can be told of the orphan.
	red.down.Store(true)
	service.Must(t, "dlq", "strip", basket.ID, "--yes")
	shop.Kube.Delete(t, shop.Namespace)
	shop.Kube.AwaitGone(t, shop.Namespace)
	red.down.Store(false)
	red.hears(t, "NoHandler resolved")
	assert.NotRegexp(t, "vault|2 objects", red.hears(t, "(?s)Orphaned.*basket"))
	assert.NotRegexp(t, "basket|2 objects|resolved|Orphaned", blue.hears(t, "vault"))
}
