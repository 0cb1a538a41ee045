package store

import (
	"cmp"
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

// OpenEmpty stands in for a data directory that has no store yet, and leaves it so.
func OpenEmpty(ctx context.Context, dataDir string) (*Store, error) {
	return Open(ctx, Options{DataDir: dataDir, empty: true})
}

// serveCopy serves a private copy of the directory. A server expires, compacts
// and truncates what it opens, and would keep the service out.
func (l *local) serveCopy(e *embedded) error {
	original := flock.New(l.private(ownerLock), flock.SetFlag(os.O_RDONLY))
	defer original.Close()
	// A backup may have no lock.
	if locked, err := original.TryRLock(); !locked && !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, ErrLocked)
	}
	if !hasStreams(l.dir) {
		return ErrNoStore
	}
	return e.startInTempDir(func(dir string) error {
		// The original is free again as soon as it is copied.
		defer original.Close()
		return os.CopyFS(filepath.Join(dir, streamsDir), os.DirFS(filepath.Join(l.dir, streamsDir)))
	})
}

// startInTempDir serves a temporary directory, once fill has.
func (e *embedded) startInTempDir(fill func(dir string) error) error {
	dir, remove, err := lockedTempDir(os.TempDir(), copyPrefix)
	if err != nil {
		return err
	}
	e.dir = dir
	e.release = remove
	if err := fill(dir); err != nil {
		return fmt.Errorf("copy it to TMPDIR for reading: %w", err)
	}
	return e.start(nil)
}
