package queue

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
	// scanTries bounds the losses in a row, with no record between them.
	scanTries = 5
)

var errLost = errors.New("a record was lost on the way; try again")

// Scan yields, oldest first, the records after a revision whose keys match a
// NATS pattern. It stops at an error. A key that is written meanwhile can come twice.
func (t *Table) Scan(ctx context.Context, pattern string, after uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		// A fetch drops an answer that takes over a second, so go on from the last record.
		last, err := after, errLost
		for tries := 0; errors.Is(err, errLost) && tries < scanTries; tries++ {
			err = t.scan(ctx, pattern, last, func(entry Entry) bool {
				last, tries = entry.Revision, 0
				return yield(entry, nil)
			})
		}
		if err != nil {
			yield(Entry{}, fmt.Errorf("read from %s: %w", t.store, err))
		}
	}
}

func (t *Table) scan(ctx context.Context, pattern string, after uint64, yield func(Entry) bool) error {
	consumer, err := t.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject: t.prefix + pattern, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: scanIdle,
	})
	if err != nil {
		return err
	}
	name := consumer.CachedInfo().Name
	defer func() { _ = t.stream.DeleteConsumer(context.WithoutCancel(ctx), name) }()

	var delivered uint64
	for ctx.Err() == nil {
		fetched, err := consumer.FetchNoWait(scanBatch)
		if err != nil {
			return err
		}
		before := delivered
		for message := range fetched.Messages() {
			position, err := message.Metadata()
			if err != nil {
				return err
			}
			if delivered++; position.Sequence.Consumer != delivered {
				return errLost
			}
			if !yield(t.entry(message, position)) || position.NumPending == 0 {
				return nil
			}
		}
		if err := fetched.Error(); err != nil {
			return err
		}
		if delivered == before {
			// Silence is also what a lost answer looks like.
			if info, err := consumer.Info(ctx); err != nil || info.NumPending == 0 && info.Delivered.Consumer == delivered {
				return err
			}
			return errLost
		}
	}
	return ctx.Err()
}
