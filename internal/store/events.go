package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lastrites/lastrites/events"
)

// Publish stores events in order. A repeat of a recent ID is dropped.
func (s *Store) Publish(ctx context.Context, cluster string, published ...event.Event) error {
	return s.ask(ctx, func(ctx context.Context) error { return s.publish(ctx, cluster, published) })
}

func (s *Store) publish(ctx context.Context, cluster string, published []event.Event) error {
	acks := make([]jetstream.PubAckFuture, len(published))
	for i, e := range published {
		data, err := json.Marshal(e)
		if err != nil {
			return err
		}
		message := &nats.Msg{
			Subject: events.Type(e.Type()).Subject(cluster), Data: data,
			Header: nats.Header{"Content-Type": {events.ContentType}, jetstream.MsgIDHeader: {cluster + "." + e.ID()}},
		}
		if acks[i], err = s.js.PublishMsgAsync(message); err != nil {
			return fmt.Errorf("publish to %s: %w", s, err)
		}
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return fmt.Errorf("publish to %s: %w", s, err)
		case <-ctx.Done():
			return fmt.Errorf("publish to %s: %w", s, ctx.Err())
		}
	}
	return nil
}
