package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	streamsDir = "jetstream"
	copyPrefix = "lastrites-reading-"
)

func hasStreams(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, streamsDir))
	return !errors.Is(err, fs.ErrNotExist)
}

// serveCopy serves a private copy of the directory. A server expires, compacts
// and truncates what it opens, and would keep the service out.
func (l *local) serveCopy() (*embedded, error) {
	original := flock.New(l.private(ownerLock), flock.SetFlag(os.O_RDONLY))
	defer original.Close()
	locked, err := original.TryRLock()
	// A backup may have no lock.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err == nil && !locked {
		return nil, ErrLocked
	}
	if !hasStreams(l.dir) {
		return nil, ErrNoStore
	}

	return l.serveScratch(func(dir string) error {
		// The original is free again as soon as it is copied.
		defer original.Close()
		return os.CopyFS(filepath.Join(dir, streamsDir), os.DirFS(filepath.Join(l.dir, streamsDir)))
	})
}

// OpenEmpty stands in for a data directory that has no store yet, and leaves it so.
func OpenEmpty(ctx context.Context, dataDir string) (*Store, error) {
	return Open(ctx, Options{DataDir: dataDir, empty: true})
}

// serveScratch serves a temporary directory, once fill has.
func (l *local) serveScratch(fill func(dir string) error) (*embedded, error) {
	dir, remove, err := lockedTempDir(os.TempDir(), copyPrefix)
	if err != nil {
		return nil, err
	}
	if err := fill(dir); err != nil {
		remove()
		return nil, fmt.Errorf("copy it to TMPDIR for reading: %w", err)
	}
	started := &embedded{dir: dir, log: &serverLog{log: l.log}, release: remove}
	if err := started.start(nil); err != nil {
		started.stop()
		return nil, err
	}
	return started, nil
}
