//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

// Each dead letter is diagnosed, which looks for its controller among all workloads.
func BenchmarkDiagnosisMemory(b *testing.B) {
	const deadLetters = 10
	l := newLab(b)
	deployments := kube.Kind{Group: "apps", Version: "v1", Kind: "Deployment", Resource: "deployments", Namespaced: true}
	// The Deployment controller makes no ReplicaSet for one that is paused.
	l.CrowdOf(deployments, "app", 2000, `"labels": {"app": "web"}`, fmt.Sprintf(`"spec": {"paused": true,
		"selector": {"matchLabels": {"app": "NAME"}}, "template": {"metadata": {"labels": {"app": "NAME"}},
		"spec": {"containers": [{"name": "main", "image": "example.com/app", "args": [%q]}]}}}`, strings.Repeat("x", 10_000)), false)
	// Only the service has this catalog, which tells its diagnosis from one that `dlq show` makes.
	catalog := filepath.Join(b.TempDir(), "catalog.yaml")
	entry := `entries: [{finalizers: [` + finalizer + `], controllers: [{name: it, workloads: [gone]}], risk: Leaks, forcing: it stays}]`
	require.NoError(b, os.WriteFile(catalog, []byte(entry), 0o600))
	service := l.Kube.Serve(b, policyOf(`{name: r, match: {finalizers: [`+finalizer+`]}, after: 0s}`), "--catalog", catalog)
	atRest := peakMiB(service.PID())

	l.add("stuck", deadLetters, finalizer, true)
	l.await("lastrites_escalations_total", deadLetters, service)
	for _, dead := range service.DeadLetters(b) {
		testenv.Eventually(b, func(ct *assert.CollectT) {
			assert.Contains(ct, service.Must(b, "dlq", "show", dead.ID), "ControllerMissing")
		})
	}
	peak := peakMiB(service.PID())
	row("Peak memory with 10 dead letters at once beside 2,000 Deployments of 11 KB", "under 150 MiB", peak < 150,
		"%.0f MiB, from %.0f", peak, atRest)
}
