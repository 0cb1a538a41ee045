package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// redeliverAfter needs no heartbeat: work that lasts rewrites its record,
	// and a duplicate loses the compare-and-swap.
	redeliverAfter = 30 * time.Second
	prefetch       = 64
	pullExpiry     = 10 * time.Second
	resubscribe    = time.Second
)

// Delivery is a record offered to one replica of a consumer. Its answers are
// not confirmed: a lost one only means that the record comes again.
type Delivery struct {
	Entry
	// Count is how often this revision has been offered, from 1. A crash can
	// lose some of the count.
	Count uint64

	table   *Table
	message jetstream.Msg
}

// Done says that this revision needs nothing more from this consumer.
func (d Delivery) Done() { _ = d.message.Ack() }

// Again asks for the record again after a delay.
func (d Delivery) Again(after time.Duration) { _ = d.message.NakWithDelay(after) }

// SetAside moves a malformed message to where a person can inspect it. Of the
// consumers that try, one is told that it was first.
func (d Delivery) SetAside(ctx context.Context) (first bool, err error) {
	position, err := d.message.Metadata()
	if err != nil {
		return false, err
	}
	rejected := d.table.store.table(rejectedArea, d.table.cluster)
	_, err = rejected.put(ctx, fmt.Sprintf("%d-%d", position.Timestamp.Unix(), d.Revision), 0, d.data)
	// The copy's header can take a message of the largest size over the limit.
	if err != nil && !errors.Is(err, ErrConflict) && !errors.Is(err, nats.ErrMaxPayload) {
		return false, err
	}
	return !errors.Is(err, ErrConflict), d.table.Delete(ctx, d.Revision)
}

// Consume offers every write to handle until ctx ends. Processes that use the
// same name share the records. It outlasts lost connections and wiped streams.
func (t *Table) Consume(ctx context.Context, name string, handle func(Delivery)) {
	for ctx.Err() == nil {
		err := t.consume(ctx, name, handle)
		t.store.log.Debug("consumer interrupted", "consumer", name, "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(resubscribe):
		}
	}
}

func (t *Table) consume(ctx context.Context, name string, handle func(Delivery)) error {
	consumer, err := t.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: name + "-" + t.cluster, FilterSubject: t.prefix + ">",
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: redeliverAfter,
		// Delayed records count as pending; any limit would let them starve fresh ones.
		MaxAckPending: -1, MaxDeliver: -1,
	})
	if err != nil {
		if ctx.Err() == nil && t.store.Connected() && !errors.Is(err, jetstream.ErrStreamNotFound) {
			t.store.consumerTrouble.Do(func() { t.store.log.Error("cannot consume tasks", "consumer", name, "error", err) })
		}
		return err
	}
	// The server takes turns between pulls, not replicas. One that pulled again
	// before its last pull ran out would get a double share.
	messages, err := consumer.Messages(jetstream.PullMaxMessages(prefetch), jetstream.PullThresholdMessages(1), jetstream.PullExpiry(pullExpiry))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		position, err := message.Metadata()
		if err != nil {
			return err
		}
		entry := t.entry(message.Subject(), position.Sequence.Stream, message.Data())
		handle(Delivery{Entry: entry, Count: position.NumDelivered, table: t, message: message})
	}
}
