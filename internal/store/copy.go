package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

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
	removeAbandonedCopies()
	dir, err := os.MkdirTemp("", copyPrefix)
	if err != nil {
		return nil, err
	}
	inUse := flock.New(filepath.Join(dir, ownerLock))
	started := &embedded{dir: dir, log: &serverLog{log: l.log}, release: func() {
		_ = os.RemoveAll(dir)
		_ = inUse.Unlock()
	}}
	err = inUse.Lock()
	if err == nil {
		err = fill(dir)
	}
	if err != nil {
		started.stop()
		return nil, fmt.Errorf("copy it to TMPDIR for reading: %w", err)
	}
	if err := started.start(nil); err != nil {
		started.stop()
		return nil, err
	}
	return started, nil
}

// removeAbandonedCopies clears up after readers that were killed.
func removeAbandonedCopies() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), copyPrefix) {
			continue
		}
		// A new one may not be locked yet.
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		dir := filepath.Join(os.TempDir(), entry.Name())
		inUse := flock.New(filepath.Join(dir, ownerLock), flock.SetFlag(os.O_RDONLY))
		if abandoned, _ := inUse.TryLock(); abandoned {
			_ = os.RemoveAll(dir)
		}
		_ = inUse.Close()
	}
}
