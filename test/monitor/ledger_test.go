package monitor_test

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func TestOrphansThatWentWithTheLedgerAreLostAndNotResolved(t *testing.T) {
	s := newStage(t)
	url, slack := natstest.Start(t, "").URL, newInbox(t, slackText)
	empty := s.Kube.Lastrites(t, "orphans", "list", "--nats-url", url)
	assert.Equal(t, 1, empty.ExitCode)
	assert.Contains(t, empty.Stderr, "there is no store")

	// The orphan comes first, since a slow machine would also tell of the dead letter that it was.
	common := []string{"--nats-url", url, "-n", s.Namespace.Name, "--include-groups", "core"}
	quiet := s.Kube.Serve(t, policyOf(stripped), common...)
	s.Kube.Delete(t, s.ConfigMap("a", "example.com/stripped"))
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, page := quiet.HTTP("/metrics")
		assert.Contains(ct, page, `lastrites_finalizers_removed_total{action="Strip"} 1`)
	})
	quiet.Stop(t)

	service := s.Kube.Serve(t, policyOf(stripped+","+reported), append(common, "--notify-slack", slack.url, "--notify-wait", "1s")...)
	assert.Contains(t, slack.await(t, 1)[0], "lost the finalizer")
	assert.Contains(t, service.Lastrites(t, "ledger", "prune", "--older-than", "1ms", "--yes").Stderr, "nothing to prune")

	conn, err := nats.Connect(url)
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	require.NoError(t, js.DeleteStream(t.Context(), "LASTRITES_LEDGER"))
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, page := service.HTTP("/metrics")
		assert.Contains(ct, page, "\nlastrites_ledger_lost_records 2")
		assert.Contains(ct, service.Log(), "the ledger is not whole")
	})
	listing := service.Lastrites(t, "orphans", "list")
	assert.Equal(t, 1, listing.ExitCode)
	assert.Contains(t, listing.Stderr, "has lost at least 2")

	// News of a later dead letter shows that the notifier has had its chance.
	s.Kube.Delete(t, s.ConfigMap("b", "example.com/cleanup"))
	assert.Contains(t, slack.await(t, 2)[1], "NoHandler")

	service.Must(t, "ledger", "accept-loss", "--yes")
	assert.Regexp(t, "(?i)resolved", slack.await(t, 3)[2])
	assert.Equal(t, ledger.AcceptLoss, service.Ledger(t)[0].Action)

	service.Must(t, "ledger", "prune", "--older-than", "1ms", "--yes")
	acts := service.Ledger(t)
	require.Len(t, acts, 1)
	assert.Equal(t, ledger.Prune, acts[0].Action)
}
