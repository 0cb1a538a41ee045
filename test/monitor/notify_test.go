package monitor_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// inbox keeps what read makes of each request, unless it is down.
type inbox struct {
	url  string
	down atomic.Bool

	mu       sync.Mutex
	messages []string
}

func newInbox(t *testing.T, read func(*http.Request) (string, error)) *inbox {
	box := &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		message, err := read(request)
		assert.NoError(t, err)
		if box.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		box.mu.Lock()
		defer box.mu.Unlock()
		box.messages = append(box.messages, message)
	}))
	t.Cleanup(server.Close)
	box.url = server.URL + "/secret-path"
	return box
}

func (b *inbox) await(t *testing.T, count int) (messages []string) {
	testenv.Eventually(t, func(ct *assert.CollectT) {
		b.mu.Lock()
		defer b.mu.Unlock()
		messages = slices.Clone(b.messages)
		assert.GreaterOrEqual(ct, len(messages), count)
	})
	require.Len(t, messages, count)
	return messages
}

func slackText(request *http.Request) (string, error) {
	var message struct{ Text string }
	body, err := io.ReadAll(request.Body)
	if err == nil {
		err = json.Unmarshal(body, &message)
	}
	return message.Text, err
}

func TestManyObjectsWithOneCauseAreOneMessageUntilTheyGo(t *testing.T) {
	s := newStage(t)
	slack := newInbox(t, slackText)
	sink := newInbox(t, func(request *http.Request) (string, error) {
		var notice struct{ Count int }
		e, err := cloudevents.NewEventFromHTTPRequest(request)
		if err != nil {
			return "", err
		}
		err = e.DataAs(&notice)
		return fmt.Sprint(e.Type(), " ", notice.Count), err
	})
	alertmanager := serve(t, "alertmanager", "{route: {receiver: none}, receivers: [{name: none}]}", func(dir string) []string {
		return []string{"--storage.path=" + dir, "--cluster.listen-address="}
	})
	type alert struct{ Labels, Annotations map[string]string }
	awaitAlerts := func(count int) (alerts []alert) {
		testenv.Eventually(t, func(ct *assert.CollectT) {
			alerts = nil
			require.NoError(ct, get(alertmanager+"/api/v2/alerts", &alerts))
			assert.Len(ct, alerts, count)
		})
		return alerts
	}

	// The dead letters come first, so that no machine is too slow to gather them.
	common := []string{"--nats-url", natstest.Start(t, "").URL, "-n", s.Namespace.Name, "--include-groups", "core,rbac.authorization.k8s.io"}
	quiet := s.Kube.Serve(t, policyOf(reported), common...)
	hostile := s.Delete(s.Add("rbac.authorization.k8s.io/v1", "Role", "'<!channel> @here *```'", "finalizers: ["+scenario.Finalizer+"]", ""))
	quiet.AwaitDeadLetter(t, hostile)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.Greater(ct, time.Since(hostile.DeletionTimestamp.Time), time.Second, "it is to be the oldest")
	})
	s.Crowd("w", 49, fmt.Sprintf(`"finalizers": [%q]`, scenario.Finalizer), true)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, page := quiet.HTTP("/metrics")
		assert.Contains(ct, page, `lastrites_escalations_total{reason="NoHandler"} 50`)
	})
	quiet.Stop(t)

	slack.down.Store(true)
	notifying := append(common, "--notify-slack", slack.url, "--notify-cloudevents", sink.url,
		"--notify-alertmanager", alertmanager, "--notify-wait", "1s")
	first := s.Kube.Serve(t, policyOf(reported), notifying...)
	assert.Equal(t, []string{"dev.lastrites.notice.firing.v1 50"}, sink.await(t, 1))
	firing := awaitAlerts(1)[0]
	assert.Equal(t, "NoHandler", firing.Labels["reason"])
	assert.Equal(t, "lastrites dlq list --reason NoHandler --finalizer example.com/cleanup", firing.Annotations["command"])
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Contains(ct, first.Log(), "cannot notify") })
	assert.NotContains(t, first.Log(), "secret-path")
	first.Stop(t)

	// What Slack missed outlasts a restart, and two replicas send it once.
	s.Kube.Serve(t, policyOf(reported), notifying...)
	s.Kube.Serve(t, policyOf(reported), notifying...)
	slack.down.Store(false)
	told := slack.await(t, 1)[0]
	for _, want := range []string{
		"holds up 50 objects, because no rule gives it a handler", "Root cause of one: FinalizerPending",
		"%3C%21channel%3E", "and 45 more", "Run: lastrites dlq list",
	} {
		assert.Contains(t, told, want)
	}
	assert.NotRegexp(t, "[<@*]", told+firing.Annotations["description"])

	first.Must(t, "dlq", "discard", "--all", "--yes")
	awaitAlerts(0)
	assert.Contains(t, slack.await(t, 2)[1], "NoHandler resolved")
	assert.Equal(t, "dev.lastrites.notice.resolved.v1 50", sink.await(t, 2)[1])
}

func TestAStripThatLeavesNoDeadLetterIsStillReported(t *testing.T) {
	s := newStage(t)
	slack := newInbox(t, slackText)
	s.Kube.Serve(t, policyOf(stripped), "-n", s.Namespace.Name, "--include-groups", "core", "--notify-slack", slack.url, "--notify-wait", "1s")
	s.Kube.Delete(t, s.ConfigMap("a", "example.com/stripped"))
	testenv.Eventually(t, func(ct *assert.CollectT) {
		slack.mu.Lock()
		defer slack.mu.Unlock()
		assert.Regexp(ct, `(?s)1 object lost the finalizer example.com/stripped.*lastrites orphans list`, slack.messages)
	})
}

func TestAMessageThatASinkRefusesHoldsUpNoOther(t *testing.T) {
	s := newStage(t)
	var refused atomic.Pointer[string]
	var taken atomic.Int32
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		text, err := slackText(request)
		assert.NoError(t, err)
		finalizer := regexp.MustCompile(`example\.com/\w+`).FindString(text)
		refused.CompareAndSwap(nil, &finalizer)
		if finalizer == *refused.Load() {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		taken.Add(1)
	}))
	t.Cleanup(sink.Close)

	s.Crowd("w", 1, `"finalizers": ["example.com/a", "example.com/b", "example.com/c"]`, true)
	rule := `{name: all, match: {finalizers: ["example.com/*"]}, after: 0s}`
	s.Kube.Serve(t, policyOf(rule), "-n", s.Namespace.Name, "--include-groups", "core", "--notify-slack", sink.URL, "--notify-wait", "1s")
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.EqualValues(ct, 2, taken.Load()) })
}
