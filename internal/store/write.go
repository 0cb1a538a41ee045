package store

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// minBatch is how many writes with a sync each cost as much as one batch.
	minBatch = 4
	// maxBatch and maxBatchedSize bound the memory in which a batch is staged.
	maxBatch       = 256
	maxBatchedSize = 64 << 10
)

var errBatchRefused = errors.New("nothing of the batch was stored")

// pendingWrite is a message, and then its result.
type pendingWrite struct {
	ctx      context.Context
	message  *nats.Msg
	revision uint64
	err      error
}

func (w *pendingWrite) large() bool { return len(w.message.Data) > maxBatchedSize }

// write stores messages in order, and returns the revision of the last once all
// are on disk. Those that queue up behind a write to the embedded server go as
// one atomic batch, which it syncs once.
func (s *Store) write(ctx context.Context, area string, mayBatch bool, messages ...*nats.Msg) (revision uint64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	writes := make([]*pendingWrite, len(messages))
	for i, message := range messages {
		writes[i] = &pendingWrite{ctx: ctx, message: message}
	}
	if !mayBatch || !s.batches(area) {
		s.writeEach(ctx, writes)
	} else if _, err := s.writes[area].Do(ctx, area, writes...); err != nil {
		return 0, err
	}
	for _, w := range writes {
		if w.err != nil {
			return 0, w.err
		}
		revision = w.revision
	}
	return revision, nil
}

// writeQueued stores all that has queued up for one stream. Each write gets its own result.
func (s *Store) writeQueued(_ string, queued []*pendingWrite) (struct{}, error) {
	ctx, cancel := context.WithTimeout(s.local.currentLink(), requestTimeout)
	defer cancel()
	// A write that was reported as failed must not be sent afterwards.
	queued = slices.DeleteFunc(queued, func(w *pendingWrite) bool {
		w.err = w.ctx.Err()
		return w.err != nil
	})
	for writes := range slices.Chunk(queued, maxBatch) {
		if len(writes) < minBatch || slices.ContainsFunc(writes, (*pendingWrite).large) {
			s.writeEach(ctx, writes)
			continue
		}
		last, err := s.writeBatch(ctx, writes)
		if errors.Is(err, errBatchRefused) {
			// One conflict or duplicate refuses them all.
			s.writeEach(ctx, writes)
			continue
		}
		for i, w := range writes {
			w.revision = last - uint64(len(writes)-1-i)
			w.err = err
		}
	}
	return struct{}{}, nil
}

// writeBatch returns the last of the writes' revisions, which are consecutive.
func (s *Store) writeBatch(ctx context.Context, writes []*pendingWrite) (last uint64, err error) {
	id := rand.Text()[:12]
	inBatch := func(i int) *nats.Msg {
		message := *writes[i].message
		message.Header = maps.Clone(message.Header)
		message.Header.Set(server.JSBatchId, id)
		message.Header.Set(server.JSBatchSeq, strconv.Itoa(i+1))
		return &message
	}
	for i := range len(writes) - 1 {
		if err := s.conn.PublishMsg(inBatch(i)); err != nil {
			return 0, errBatchRefused
		}
	}
	commit := inBatch(len(writes) - 1)
	commit.Header.Set(server.JSBatchCommit, "1")
	ack, err := s.js.PublishMsg(ctx, commit)
	if _, refused := errors.AsType[*jetstream.APIError](err); refused {
		return 0, errBatchRefused
	}
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// writeEach sends every message before it waits for an answer.
func (s *Store) writeEach(ctx context.Context, writes []*pendingWrite) {
	acks := make([]jetstream.PubAckFuture, len(writes))
	for i, w := range writes {
		// The client keeps the message, and writes to it.
		message := *w.message
		acks[i], w.err = s.js.PublishMsgAsync(&message)
	}
	for i, w := range writes {
		if w.err != nil {
			continue
		}
		select {
		case ack := <-acks[i].Ok():
			w.revision = ack.Sequence
		case w.err = <-acks[i].Err():
		case <-ctx.Done():
			w.err = ctx.Err()
		}
	}
}
