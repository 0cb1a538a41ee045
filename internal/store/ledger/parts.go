package ledger

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/lastrites/lastrites/internal/store"
)

const (
	// An act can be larger than a NATS message, so a snapshot or a list of
	// dependents past maxInline is stored in parts ahead of its intent.
	maxInline = 32 << 10
	partSize  = 256 << 10
	// maxUnpacked bounds what a forged record can unpack to.
	maxUnpacked = 64 << 20
)

// parts starts the keys of one document's parts.
type parts string

func snapshotParts(id string) parts  { return parts(id + ".part") }
func dependentParts(id string) parts { return parts(id + ".dependents") }

func (p parts) key(n int) string { return fmt.Sprintf("%s.%d", p, n) }

// split stores apart what is too large for an intent.
func (l *Ledger) split(ctx context.Context, stored *intent) (err error) {
	if len(stored.Snapshot) > maxInline {
		stored.GzipParts, err = l.writePacked(ctx, snapshotParts(stored.ID), stored.Snapshot)
		stored.Snapshot = nil
	}
	if err != nil || stored.Saved == nil {
		return err
	}
	dependents, err := json.Marshal(stored.Saved.Dependents)
	if err != nil || len(dependents) <= maxInline {
		return err
	}
	stored.DependentParts, err = l.writePacked(ctx, dependentParts(stored.ID), dependents)
	stored.Saved = stored.Saved.withoutDependents()
	return err
}

// writePacked compresses, which wins back the third that base64 adds to a part, even for an object full of keys.
func (l *Ledger) writePacked(ctx context.Context, under parts, document []byte) (count int, err error) {
	if len(document) > maxUnpacked {
		return 0, fmt.Errorf("an act cannot hold more than %d MiB", maxUnpacked>>20)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	// Close repeats an error of Write.
	_, _ = packer.Write(document)
	if err := packer.Close(); err != nil {
		return 0, err
	}
	for part := range slices.Chunk(packed.Bytes(), partSize) {
		if _, err := l.table.Put(ctx, under.key(count), 0, part); err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

// join undoes split.
func (l *Ledger) join(ctx context.Context, stored *intent) (err error) {
	switch {
	case stored.GzipParts > 0:
		stored.Snapshot, err = l.readPacked(ctx, snapshotParts(stored.ID), stored.GzipParts)
	case stored.Parts > 0:
		stored.Snapshot, err = l.readParts(ctx, snapshotParts(stored.ID), stored.Parts)
	}
	if err != nil {
		return fmt.Errorf("read the snapshot of %s: %w", stored.ID, err)
	}
	if stored.DependentParts == 0 || stored.Saved == nil {
		return nil
	}
	dependents, err := l.readPacked(ctx, dependentParts(stored.ID), stored.DependentParts)
	if err != nil {
		return fmt.Errorf("read the dependents of %s: %w", stored.ID, err)
	}
	return json.Unmarshal(dependents, &stored.Saved.Dependents)
}

func (l *Ledger) readPacked(ctx context.Context, under parts, count int) ([]byte, error) {
	packed, err := l.readParts(ctx, under, count)
	if err != nil {
		return nil, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(unpacker, maxUnpacked))
}

func (l *Ledger) readParts(ctx context.Context, under parts, count int) ([]byte, error) {
	var whole []byte
	for n := range count {
		var part []byte
		if _, err := store.Read(ctx, l.table, under.key(n), &part); err != nil {
			return nil, err
		}
		if part == nil {
			// It has been pruned.
			return nil, store.ErrNotFound
		}
		whole = append(whole, part...)
	}
	return whole, nil
}
