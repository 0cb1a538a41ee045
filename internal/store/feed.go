package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// feedHeartbeat is short, since the client repeats a refused pull only after two, and a repeat loses nothing.
const feedHeartbeat = 500 * time.Millisecond

// ErrNobodyPublishes means that no other process has the data directory.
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
	if feed.Follow && s.local != nil {
		if s.embedded() != nil && !s.options.Service {
			return ErrNobodyPublishes
		}
		s.local.following.Store(true)
	}
	failed := func(err error) error { return fmt.Errorf("read events from %s: %w", s, err) }
	table := s.table(eventsArea, feed.Cluster)
	// The leader says where the end is, since the consumer can be on a server that is behind.
	var last *jetstream.RawStreamMsg
	err := table.ask(ctx, func(ctx context.Context) (err error) {
		last, err = table.stream.GetLastMsgForSubject(ctx, table.prefix+">")
		return err
	})
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return failed(err)
	}
	if !feed.Follow && (last == nil || last.Time.Before(feed.Since)) {
		return nil
	}
	config := jetstream.OrderedConsumerConfig{FilterSubjects: []string{table.prefix + ">"}}
	if !feed.Since.IsZero() {
		config.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		config.OptStartTime = &feed.Since
	}
	consumer, err := table.stream.OrderedConsumer(ctx, config)
	if err != nil {
		return failed(err)
	}
	messages, err := consumer.Messages(jetstream.PullHeartbeat(feedHeartbeat))
	if err != nil {
		return failed(err)
	}
	defer func() { go messages.Stop() }()
	for {
		item, revision, err := nextItem(ctx, messages, feed.Follow)
		if err != nil {
			return failed(err)
		}
		item.Last = item.Last && (last == nil || revision >= last.Sequence)
		if err := each(item); err != nil || (item.Last && !feed.Follow) {
			return err
		}
	}
}

func nextItem(ctx context.Context, messages jetstream.MessagesContext, follow bool) (item FeedItem, revision uint64, err error) {
	if !follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	message, err := nextMessage(ctx, messages)
	if err != nil {
		return FeedItem{}, 0, err
	}
	position, err := message.Metadata()
	if err != nil {
		return FeedItem{}, 0, err
	}
	return FeedItem{Data: message.Data(), Last: position.NumPending == 0}, position.Sequence.Stream, nil
}

// nextMessage does not wait for the client, whose Next and Stop heed no context while it remakes its consumer.
func nextMessage(ctx context.Context, messages jetstream.MessagesContext) (jetstream.Msg, error) {
	var message jetstream.Msg
	arrived := make(chan error, 1)
	go func() {
		var err error
		message, err = messages.Next()
		arrived <- err
	}()
	select {
	case err := <-arrived:
		return message, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
