package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// reserveSize is enough to start the server and empty one of its 8 MB blocks.
	reserveSize = 8 << 20
	// workingRoom must be free as well. It is more than a write that failed leaves.
	workingRoom = 1 << 20
)

// ErrFull means that the disk has no room for work.
var ErrFull = errors.New("the disk is full; give run a shorter --ledger-retention or --event-retention, or use `lastrites ledger prune`")

func (e *embedded) reservePath() string { return filepath.Join(e.dir, privateDir, "reserve") }

// spendReserve frees the room that pruning needs, since pruning writes too.
func (e *embedded) spendReserve() { e.hadReserve = os.Truncate(e.reservePath(), 0) == nil }

// Reserve sets room aside on the embedded store's disk, for the next start.
// After [ErrFull] only pruning may write, or the way out would be used up.
func (s *Store) Reserve() error {
	e := s.embedded()
	if e == nil {
		return nil
	}
	file, err := os.Create(e.reservePath())
	if err == nil {
		// Zeros, or another store's bytes, would take no room on a disk that compresses or deduplicates.
		seed := sha256.Sum256([]byte(time.Now().String()))
		_, err = io.CopyN(file, rand.NewChaCha8(seed), reserveSize+workingRoom)
		err = errors.Join(err, file.Truncate(reserveSize), file.Close())
	}
	if err == nil {
		return nil
	}
	full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
	if full && e.hadReserve {
		e.spendReserve()
		return fmt.Errorf("%s: %w", s, ErrFull)
	}
	_ = os.Remove(e.reservePath())
	s.log.Warn("cannot set room aside for pruning a full store", "error", err)
	return nil
}
