package monitor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
)

func TestAnAlertHasStartedAndItsCommandShowsItsObjects(t *testing.T) {
	s := newStage(t)
	alertmanager := serve(t, "alertmanager", "{route: {receiver: none}, receivers: [{name: none}]}", func(dir string) []string {
		return []string{"--storage.path=" + dir, "--cluster.listen-address="}
	})
	// The budget of one strip leaves one orphan, and two tasks that wait.
	rules := `{name: reported, match: {finalizers: [example.com/sync_c-1, example.com/lone_one]}, after: 0s},
	  {name: stripped, match: {finalizers: [example.com/strip_me]}, after: 0s, onDeadLetter: {action: Strip, reasons: [NoHandler]}}`
	for i, finalizer := range []string{"sync_c-1", "sync_c-1", "lone_one", "strip_me", "strip_me", "strip_me"} {
		s.Stuck(fmt.Sprint("object-", i), "example.com/"+finalizer)
	}
	service := s.Kube.Serve(t, policyOf(strings.Join(strings.Fields(rules), " ")), "-n", s.Namespace.Name, "--include-groups", "core",
		"--notify-alertmanager", alertmanager, "--notify-wait", "1s")

	var alerts []struct {
		StartsAt    time.Time
		Annotations struct{ Command string }
	}
	testenv.Eventually(t, func(ct *assert.CollectT) {
		require.NoError(ct, get(alertmanager+"/api/v2/alerts", &alerts))
		for _, command := range []string{"dlq list", "dlq show", "orphans list"} {
			assert.Contains(ct, fmt.Sprint(alerts), command)
		}
		for _, alert := range alerts {
			assert.True(t, alert.StartsAt.Before(time.Now()), "it starts at %s", alert.StartsAt)
		}
		require.Len(ct, alerts, 4)
		// A slow strip leaves an alert for its dead letter, until that is resolved.
		for _, alert := range alerts {
			shown := service.Lastrites(t, strings.Fields(alert.Annotations.Command)[1:]...)
			assert.Zero(ct, shown.ExitCode, shown.Stderr)
			assert.Contains(ct, shown.Stdout, "object-", alert.Annotations.Command)
		}
	})
}
