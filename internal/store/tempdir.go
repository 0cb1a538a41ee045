package store

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// lockedTempDir makes a private directory, and clears up those of processes that were killed.
func lockedTempDir(parent, prefix string) (dir string, remove func(), err error) {
	removeAbandoned(parent, prefix)
	dir, err = os.MkdirTemp(parent, prefix)
	if err != nil {
		return "", nil, err
	}
	inUse := flock.New(filepath.Join(dir, ownerLock))
	if err := inUse.Lock(); err != nil {
		_ = os.RemoveAll(dir)
		return "", nil, err
	}
	return dir, func() {
		_ = os.RemoveAll(dir)
		_ = inUse.Unlock()
	}, nil
}

func removeAbandoned(parent, prefix string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		// A new one may not be locked yet.
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		inUse := flock.New(filepath.Join(dir, ownerLock), flock.SetFlag(os.O_RDONLY))
		if abandoned, _ := inUse.TryLock(); abandoned {
			_ = os.RemoveAll(dir)
		}
		_ = inUse.Close()
	}
}
