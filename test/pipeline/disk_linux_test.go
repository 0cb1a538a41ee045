package pipeline_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/lastrites/lastrites/internal/store/ledger"
)

func TestAFullDiskStopsTheServiceAndLosesNothing(t *testing.T) {
	b := newBench(t)
	service := b.run(b.backend(answering(http.StatusOK)))
	b.AwaitGone(t, b.stuck("before"))

	// A limit on file size stands in for the disk, and needs no privilege. The
	// log fits under it and the next snapshot does not.
	require.NoError(t, unix.Prlimit(service.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 16 << 10, Max: 16 << 10}, nil))
	large := b.Patch(t, b.widget("large"), "{spec: {blob: %s}}", strings.Repeat("x", 20<<10))
	b.Delete(t, large)
	assert.Equal(t, 1, service.Wait(t))
	assert.Contains(t, service.Log(), "free disk space")
	b.Get(t, large)

	service.Start(t)
	b.AwaitGone(t, large)
	service.Stop(t)
	var released []string
	for _, act := range service.Ledger(t) {
		if act.Outcome == ledger.Done {
			released = append(released, act.Object.Name)
		}
	}
	assert.Equal(t, []string{"before", "large"}, released)
}
