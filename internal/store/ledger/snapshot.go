package ledger

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/lastrites/lastrites/internal/store"
)

const (
	// An object can be larger than a NATS message, so a snapshot past
	// maxInline is stored in parts ahead of its intent.
	maxInline = 32 << 10
	partSize  = 256 << 10
	// maxSnapshot bounds what a forged record can unpack to.
	maxSnapshot = 64 << 20
)

func partKey(id string, n int) string { return fmt.Sprintf("%s.part.%d", id, n) }

// splitSnapshot stores a large snapshot apart. It is compressed, which wins
// back the third that base64 adds to a part, even for an object full of keys.
func (l *Ledger) splitSnapshot(ctx context.Context, stored *intent) error {
	if len(stored.Snapshot) <= maxInline {
		return nil
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	// Close repeats an error of Write.
	_, _ = packer.Write(stored.Snapshot)
	if err := packer.Close(); err != nil {
		return err
	}
	stored.Snapshot = nil
	for part := range slices.Chunk(packed.Bytes(), partSize) {
		if _, err := l.table.Put(ctx, partKey(stored.ID, stored.GzipParts), 0, part); err != nil {
			return err
		}
		stored.GzipParts++
	}
	return nil
}

func (l *Ledger) joinSnapshot(ctx context.Context, stored *intent) error {
	if stored.Parts == 0 && stored.GzipParts == 0 {
		return nil
	}
	snapshot, err := l.readParts(ctx, stored)
	if err != nil {
		return fmt.Errorf("read the snapshot of %s: %w", stored.ID, err)
	}
	stored.Snapshot = snapshot
	return nil
}

func (l *Ledger) readParts(ctx context.Context, stored *intent) ([]byte, error) {
	var whole []byte
	for n := range max(stored.Parts, stored.GzipParts) {
		var part []byte
		if _, err := store.Read(ctx, l.table, partKey(stored.ID, n), &part); err != nil {
			return nil, err
		}
		if part == nil {
			// It has been pruned.
			return nil, store.ErrNotFound
		}
		whole = append(whole, part...)
	}
	if stored.GzipParts == 0 {
		return whole, nil
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(whole))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(unpacker, maxSnapshot))
}
