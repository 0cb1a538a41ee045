package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrNobodyPublishes means that this process has the data directory, so that
// waiting for events would only keep the service from starting.
var ErrNobodyPublishes = errors.New("there is nothing to follow, since no `lastrites run` is using this store")

// Feed says which of a cluster's events to read.
type Feed struct {
	Cluster string
	// Since is the earliest time of storing. Zero is the first event kept.
	Since time.Time
	// Follow goes on past the last event, until the context ends.
	Follow bool
}

// FeedItem is one stored message, which anyone with the store's login could write.
type FeedItem struct {
	Data []byte
	// Last is set if no later event was stored when this one was sent.
	Last bool
}

// ReadEvents calls each with events, oldest first, and stops at its first error.
func (s *Store) ReadEvents(ctx context.Context, feed Feed, each func(FeedItem) error) error {
	if feed.Follow && s.embedded != nil && !s.options.Service {
		return ErrNobodyPublishes
	}
	config := jetstream.OrderedConsumerConfig{FilterSubjects: []string{"lastrites." + eventsArea + "." + feed.Cluster + ".>"}}
	if !feed.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &feed.Since
	}
	consumer, err := s.streams[eventsArea].OrderedConsumer(ctx, config)
	if err != nil {
		return fmt.Errorf("read events from %s: %w", s, err)
	}
	if !feed.Follow && consumer.CachedInfo().NumPending == 0 {
		return nil
	}
	messages, err := consumer.Messages()
	if err != nil {
		return fmt.Errorf("read events from %s: %w", s, err)
	}
	defer messages.Stop()
	for {
		item, err := nextItem(ctx, messages, feed.Follow)
		if err != nil {
			return fmt.Errorf("read events from %s: %w", s, err)
		}
		if err := each(item); err != nil || item.Last && !feed.Follow {
			return err
		}
	}
}

func nextItem(ctx context.Context, messages jetstream.MessagesContext, follow bool) (FeedItem, error) {
	if !follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	message, err := messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return FeedItem{}, err
	}
	position, err := message.Metadata()
	if err != nil {
		return FeedItem{}, err
	}
	return FeedItem{Data: message.Data(), Last: position.NumPending == 0}, nil
}
