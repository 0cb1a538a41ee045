package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	scanBatch = 100
	// scanIdle is how long a scan may wait for its reader, such as a pager.
	scanIdle = time.Hour
	// consumerPatience is short, since a scan can do without its consumer.
	consumerPatience = 2 * time.Second
)

func (t *table) Scan(ctx context.Context, pattern string, after uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		s := &scan{table: t, subject: t.prefix + pattern, last: after, yield: yield}
		if err := s.run(ctx); err != nil {
			yield(Entry{}, fmt.Errorf("read from %s: %w", t.store, err))
		}
	}
}

// scan takes only the leader's word that there is no more. Its consumer is just
// for speed: that can lose an answer, or be put on a server that is behind.
type scan struct {
	table   *table
	subject string
	last    uint64
	yield   func(Entry, error) bool
	stopped bool
}

func (s *scan) run(ctx context.Context) error {
	if first, err := s.next(ctx); first == nil {
		return err
	}
	info, err := s.table.store.info(ctx, s.table.area)
	if err != nil {
		return err
	}
	for {
		s.readFast(ctx)
		// What the consumer left is usually nothing. If it is much, another is tried.
		for range scanBatch {
			if s.stopped {
				return nil
			}
			message, err := s.next(ctx)
			if message == nil {
				return err
			}
			s.give(s.table.entry(message.Subject, message.Sequence, message.Data))
		}
		if s.stopped || s.last >= info.State.LastSeq {
			return nil
		}
	}
}

func (s *scan) give(entry Entry) {
	s.last = entry.Revision
	s.stopped = !s.yield(entry, nil)
}

// next asks the leader for the record after the last. It is nil at the end, and with an error.
func (s *scan) next(ctx context.Context) (message *jetstream.RawStreamMsg, err error) {
	err = s.table.ask(ctx, func(ctx context.Context) (err error) {
		message, err = s.table.stream.GetMsg(ctx, s.last+1, jetstream.WithGetMsgSubject(s.subject))
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return message, err
}

// readFast gives what a consumer delivers, up to its end or its first fault.
func (s *scan) readFast(ctx context.Context) {
	creating, cancel := context.WithTimeout(ctx, consumerPatience)
	defer cancel()
	consumer, err := s.table.stream.CreateConsumer(creating, jetstream.ConsumerConfig{
		FilterSubject: s.subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: s.last + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: scanIdle,
	})
	if err != nil {
		return
	}
	defer func() {
		deleting, cancel := context.WithTimeout(context.WithoutCancel(ctx), consumerPatience)
		defer cancel()
		_ = s.table.stream.DeleteConsumer(deleting, consumer.CachedInfo().Name)
	}()

	for delivered := uint64(0); ctx.Err() == nil; {
		fetched, err := consumer.FetchNoWait(scanBatch)
		if err != nil {
			return
		}
		before := delivered
		for message := range fetched.Messages() {
			delivered++
			position, err := message.Metadata()
			if err != nil || position.Sequence.Consumer != delivered {
				return
			}
			s.give(s.table.entry(message.Subject(), position.Sequence.Stream, message.Data()))
			if s.stopped || position.NumPending == 0 {
				return
			}
		}
		if delivered == before {
			return
		}
	}
}

// Cursor is how far a table has been read. The zero value is its beginning.
type Cursor struct {
	// After is the last revision read.
	After uint64

	created    time.Time
	reconnects uint64
}

func (t *table) Rewind(ctx context.Context, cursor *Cursor) (bool, error) {
	info, err := t.store.info(ctx, t.area)
	if err != nil {
		return false, fmt.Errorf("read from %s: %w", t.store, err)
	}
	// Servers that come back on older volumes can pass the cursor before we look.
	reconnects := t.store.conn.Stats().Reconnects
	if info.Created.Equal(cursor.created) && reconnects == cursor.reconnects && info.State.LastSeq >= cursor.After {
		return false, nil
	}
	*cursor = Cursor{created: info.Created, reconnects: reconnects}
	return true, nil
}
