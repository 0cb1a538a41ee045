package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// redeliverAfter needs no heartbeat: work that lasts rewrites its record,
	// and a duplicate loses the compare-and-swap.
	redeliverAfter = 30 * time.Second
	prefetch       = 64
	pullExpiry     = 10 * time.Second
	resubscribe    = time.Second
)

// delivery's answers are not confirmed: a lost one only means that the record comes again.
type delivery struct {
	Entry
	table    *table
	message  jetstream.Msg
	position *jetstream.MsgMetadata
}

func (d delivery) Record() Entry             { return d.Entry }
func (d delivery) First() bool               { return d.position.NumDelivered == 1 }
func (d delivery) Done()                     { _ = d.message.Ack() }
func (d delivery) Again(after time.Duration) { _ = d.message.NakWithDelay(after) }

func (d delivery) SetAside(ctx context.Context) (first bool, err error) {
	rejected := d.table.store.table(rejectedArea, d.table.cluster)
	_, err = rejected.put(ctx, fmt.Sprintf("%d-%d", d.position.Timestamp.Unix(), d.Revision), 0, d.Data, false)
	// The copy's header can take a message of the largest size over the limit.
	if err != nil && !errors.Is(err, ErrConflict) && !errors.Is(err, nats.ErrMaxPayload) {
		return false, err
	}
	return !errors.Is(err, ErrConflict), d.table.Delete(ctx, d.Revision)
}

// Consume outlasts lost connections and wiped streams.
func (t *table) Consume(ctx context.Context, name string, handle func(Delivery)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := t.consume(ctx, name, handle)
		t.store.log.Debug("consumer interrupted", "consumer", name, "error", err)
	}, resubscribe)
}

func (t *table) consume(ctx context.Context, name string, handle func(Delivery)) error {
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
	// A pull is lost with its connection, and the client would wait for it to expire.
	connected, disconnect := context.WithCancelCause(ctx)
	lost := t.store.conn.StatusChanged(nats.RECONNECTING)
	defer t.store.conn.RemoveStatusListener(lost)
	go func() {
		<-lost
		disconnect(nats.ErrDisconnected)
	}()
	// The server takes turns between pulls, not replicas. One that pulled again
	// before its last pull ran out would get a double share.
	for err == nil && connected.Err() == nil {
		err = t.pull(connected, consumer, handle)
	}
	return cmp.Or(context.Cause(connected), err)
}

// pull fails at once if no server takes it, as happens while a consumer is new or elects
// a leader. The client's own loops would wait for two heartbeats that never come.
func (t *table) pull(ctx context.Context, consumer jetstream.Consumer, handle func(Delivery)) error {
	ctx, cancel := context.WithTimeout(ctx, pullExpiry)
	defer cancel()
	pulled, err := consumer.Fetch(prefetch, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for message := range pulled.Messages() {
		position, err := message.Metadata()
		if err != nil {
			return err
		}
		entry := t.entry(message.Subject(), position.Sequence.Stream, message.Data())
		handle(delivery{Entry: entry, table: t, message: message, position: position})
	}
	return pulled.Error()
}
