package lease_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/lease"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

// overtaken stores its first record again just before the first release, as a renewal that arrives late would.
type overtaken struct {
	store.Table
	renewal any
	late    bool
}

func (o *overtaken) Put(ctx context.Context, key string, revision uint64, record any) (uint64, error) {
	if o.renewal == nil {
		o.renewal = record
	}
	if _, releasing := ctx.Deadline(); releasing && !o.late {
		o.late = true
		_, _ = o.Table.Put(ctx, key, revision, o.renewal)
	}
	return o.Table.Put(ctx, key, revision, record)
}

func TestALateRenewalKeepsNoLeaseThatWasReleased(t *testing.T) {
	t.Parallel()
	records, err := store.Open(t.Context(), store.Options{URL: natstest.Start(t, "").URL})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	leases := &overtaken{Table: records.Leases("c")}

	release, err := lease.Hold(t.Context(), leases, "name", time.Hour)
	require.NoError(t, err)
	release()

	require.True(t, leases.late)
	held, err := lease.Held(t.Context(), leases, "name")
	require.NoError(t, err)
	assert.False(t, held)
}
