package monitor_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestTheAlertRules(t *testing.T) {
	t.Parallel()
	out := testenv.Run(t, tool(t, "promtool", "test", "rules", "testdata/alerts_test.yaml"))
	assert.Zero(t, out.ExitCode, out.Stdout+out.Stderr)

	rendered := charttest.Helm(t, "", "template", "a", charttest.Chart(), "--show-only", "templates/monitoring.yaml",
		"--set", "metrics.prometheusRule.enabled=true,metrics.serviceMonitor.enabled=true")
	for _, want := range []string{"kind: ServiceMonitor", "kind: PrometheusRule", "{{ $labels.reason }}"} {
		assert.Contains(t, rendered.Stdout, want, rendered.Stderr)
	}
}

func TestMetricsAnswerEveryPanelAndAlert(t *testing.T) {
	s := newStage(t)
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer backend.Close()
	// A user who may not list Secrets has watch errors to report.
	user := s.Namespace.Name
	s.Kube.Create(t, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}, rules: [
  {apiGroups: ["", lastrites.dev], resources: [namespaces, configmaps, finalizerpolicies], verbs: [get, list, watch, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
 roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user)
	limited := s.Kube.As(t, user)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := limited.Client.ClusterID(t.Context())
		assert.NoError(ct, err)
	})
	cleaned := fmt.Sprintf(`{name: cleaned, match: {finalizers: [example.com/cleaned]}, after: 0s, handler: {name: http, config: {url: %q}}}`,
		backend.URL)
	service := limited.Serve(t, policyOf(reported+", "+stripped+", "+cleaned),
		"-n", s.Namespace.Name, "--include-groups", "core", "--notify-cloudevents", backend.URL, "--notify-wait", "0s")
	s.Stuck("dead-1", scenario.Finalizer)
	s.Stuck("dead-2", scenario.Finalizer)
	s.Kube.Delete(t, s.ConfigMap("cleaned", "example.com/cleaned"),
		s.ConfigMap("first", "example.com/stripped"), s.ConfigMap("second", "example.com/stripped"))

	var page string
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, page = service.HTTP("/metrics")
		for _, sample := range []string{
			`stuck_objects{finalizer="example.com/cleanup",kind="ConfigMap"} 2`,
			`dead_letters{reason="NoHandler"} 3`, `tasks{state="DeadLettered"} 3`,
			`tasks_over_budget 1`, `orphans 1`, `budget_left{of="strips",policy="p"} 0`, `budget_left{of="cleanups",policy="p"} 99`,
			`attempt_duration_seconds_count{handler="http"} 1`, `notifications_total{outcome="sent",sink="cloudevents"}`,
			`watch_errors_total{resource="secrets"}`,
		} {
			assert.Contains(ct, page, "\nlastrites_"+sample)
		}
	})
	assert.NotContains(t, page, "dead-1", "no label names an object")
	rules, err := os.ReadFile("../../deploy/alerts.yaml")
	require.NoError(t, err)
	for _, metric := range regexp.MustCompile(`lastrites_\w+`).FindAllString(string(rules), -1) {
		assert.Contains(t, page, "# TYPE "+metric+" ")
	}

	prometheus := serve(t, "prometheus",
		fmt.Sprintf(`{scrape_configs: [{job_name: lastrites, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]}`, service.Address()),
		func(dir string) []string {
			return []string{"--storage.tsdb.path=" + dir, "--scrape.discovery-reload-interval=100ms"}
		})
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	text, err := os.ReadFile("../../deploy/dashboard.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		query := strings.NewReplacer("$job", "lastrites", "$__rate_interval", "5m").Replace(panel.Targets[0].Expr)
		testenv.Eventually(t, func(ct *assert.CollectT) {
			var answer struct {
				Data struct{ Result []json.RawMessage }
			}
			require.NoError(ct, get(prometheus+"/api/v1/query?query="+url.QueryEscape(query), &answer))
			assert.NotEmpty(ct, answer.Data.Result, panel.Title)
		})
	}

	service.Must(t, "orphans", "dismiss", service.Orphans(t)[0].ID)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, page = service.HTTP("/metrics")
		assert.Contains(ct, page, "\nlastrites_orphans 0")
	})
}
