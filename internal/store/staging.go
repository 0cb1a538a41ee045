package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lastrites/lastrites/internal/batch"
)

// The server stages an atomic batch in files of its own before it writes and
// syncs the stream, so that it can finish the batch after a crash. On disk that
// costs as much as 25 synced writes. We have no use for it, since the writes of
// a batch are independent and none has been acknowledged, so it goes to memory.
const (
	memoryDir     = "/dev/shm"
	stagingPrefix = "lastrites-staging-"
)

// batchedAreas are those that a task writes to. Handler calls wait for their
// claims and patches for their intents, but neither waits for an event.
var batchedAreas = map[string]batch.Pace{
	tasksArea:  batch.Promptly,
	ledgerArea: {First: time.Millisecond, Busy: 25 * time.Millisecond, Company: true},
	eventsArea: {First: time.Millisecond, Busy: 150 * time.Millisecond},
}

func (e *embedded) stagingLink(area string) string {
	return filepath.Join(e.dir, streamsDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams", streamName(area), "batches")
}

// batches reports whether an area's writes may share a sync. An external server
// would stage them on its disk, and a cluster's log shares its syncs anyway.
func (s *Store) batches(area string) bool {
	e := s.embedded()
	return e != nil && e.removeStaging.Load() != nil && s.writes[area] != nil
}

// enableBatches needs the streams to exist. If it fails, each write has its own sync.
func (s *Store) enableBatches(ctx context.Context, e *embedded) error {
	for area := range batchedAreas {
		if s.streams[area].CachedInfo().Config.AllowAtomicPublish {
			continue
		}
		if err := s.reconfigure(ctx, area, func(config *jetstream.StreamConfig) { config.AllowAtomicPublish = true }); err != nil {
			return err
		}
	}
	return e.stageInMemory()
}

func (e *embedded) stageInMemory() error {
	dir, remove, err := lockedTempDir(memoryDir, stagingPrefix)
	if err != nil {
		return err
	}
	for area := range batchedAreas {
		err = errors.Join(err, os.Symlink(dir, e.stagingLink(area)))
	}
	if err != nil {
		e.unlinkStaging()
		remove()
		return err
	}
	e.removeStaging.Store(&remove)
	return nil
}

// unlinkStaging also runs before the server starts: after a crash, anybody may have taken a link's target.
func (e *embedded) unlinkStaging() {
	for area := range batchedAreas {
		_ = os.RemoveAll(e.stagingLink(area))
	}
}
