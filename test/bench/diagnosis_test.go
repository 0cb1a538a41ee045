//go:build bench && linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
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
	service := l.Kube.Serve(b, policyOf(`{name: r, match: {finalizers: ["`+scenario.Abandoned+`"]}, after: 0s}`))
	atRest := peakMiB(service.PID())

	l.add("stuck", deadLetters, scenario.Abandoned, true)
	l.await("lastrites_escalations_total", deadLetters, service)
	peak := peakMiB(service.PID())
	service.Stop(b)

	stored := l.Kube.Lastrites(b, slices.Concat([]string{"dlq", "list", "-o", "json"}, service.Store)...)
	require.Equal(b, deadLetters, strings.Count(stored.Stdout, `"ControllerMissing"`), "each has its diagnosis: %s", stored)
	row("Peak memory with 10 dead letters at once beside 2,000 Deployments of 11 KB", "under 150 MiB", peak < 150,
		"%.0f MiB, from %.0f", peak, atRest)
}
