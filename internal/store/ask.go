package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const leaderRetry = 250 * time.Millisecond

var errNoLeader = errors.New("it has no leader: too few of its NATS servers are up")

// ask makes one round trip. A command repeats it if the data directory changes
// hands meanwhile, so the request must be safe to repeat.
func (s *Store) ask(ctx context.Context, request func(context.Context) error) error {
	if s.local == nil || s.options.Service {
		return askOnce(ctx, context.Background(), request)
	}
	for giveUp := time.Now().Add(startPatience); ; {
		link := s.local.currentLink()
		err := askOnce(ctx, link, request)
		unsent := errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrHeadersNotSupported)
		interrupted := unsent || link.Err() != nil || s.conn.IsReconnecting()
		if err == nil || !interrupted || time.Now().After(giveUp) {
			return err
		}
		if err := pause(ctx, lockRetry); err != nil {
			return err
		}
	}
}

func askOnce(ctx, link context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stop := context.AfterFunc(link, cancel)
	defer stop()
	return request(ctx)
}

// lookUp returns a new handle, whose information is its leader's. Without a
// leader any member answers, with whatever it has.
func (s *Store) lookUp(ctx context.Context, area string) (stream jetstream.Stream, err error) {
	err = s.ask(ctx, func(ctx context.Context) (err error) {
		for {
			stream, err = s.js.Stream(ctx, streamName(area))
			if err != nil || led(stream.CachedInfo()) {
				return err
			}
			if pause(ctx, leaderRetry) != nil {
				return errNoLeader
			}
		}
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, missing(area)
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", streamName(area), err)
	}
	return stream, nil
}

func led(info *jetstream.StreamInfo) bool {
	return info.Config.Replicas <= 1 || (info.Cluster != nil && info.Cluster.Leader != "")
}

func missing(area string) error {
	return fmt.Errorf("%w: the stream %s does not exist", ErrNoStore, streamName(area))
}

func (s *Store) info(ctx context.Context, area string) (*jetstream.StreamInfo, error) {
	stream, err := s.lookUp(ctx, area)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// subjects lists what follows prefix in an area's stored subjects.
func (s *Store) subjects(ctx context.Context, area, prefix string) ([]string, error) {
	// Info writes to its handle, so the shared one cannot be used.
	stream, err := s.lookUp(ctx, area)
	if err != nil {
		return nil, err
	}
	var info *jetstream.StreamInfo
	err = s.ask(ctx, func(ctx context.Context) (err error) {
		info, err = stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
		return err
	})
	if err != nil {
		return nil, err
	}
	if !led(info) {
		return nil, fmt.Errorf("stream %s: %w", streamName(area), errNoLeader)
	}
	keys := make([]string, 0, len(info.State.Subjects))
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, prefix))
	}
	return keys, nil
}
