//go:build bench && linux

package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func BenchmarkHeld(b *testing.B) {
	const count, window = 3000, 70 * time.Second
	l := newLab(b)
	l.Kube.Patch(b, l.Namespace, "{metadata: {annotations: {lastrites.dev/hold: incident}}}")
	l.add("held", count, finalizer, true)
	service := l.Kube.Serve(b, policyOf(l.rule(finalizer, "", instantly)))
	require.Eventually(b, func() bool { return strings.Count(service.Log(), "msg=waiting") >= count }, 5*time.Minute, time.Second)
	// Each task is looked at again a second later, until one has confirmed the hold.
	time.Sleep(5 * time.Second)

	const reads = `resource="(?:widgets|namespaces)".*verb="(?:GET|LIST)"`
	before := l.requests(reads)
	time.Sleep(window)
	made := l.requests(reads) - before
	l.Kube.Patch(b, l.Namespace, "{metadata: {annotations: null}}")
	resumed := timed(func() { l.awaitReleases(count, service) })
	row("Requests while 3,000 objects are held", "none", made == 0,
		"%.0f in %.0f s; all released %.0f s after it was lifted", made, window.Seconds(), resumed.Seconds())
}
