package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"
)

const leaderRetry = 250 * time.Millisecond

var errNoLeader = errors.New("it has no leader: too few of its NATS servers are up")

// ask makes one round trip. A command repeats it if the data directory changes
// hands meanwhile, so the request must be safe to repeat.
func (s *Store) ask(ctx context.Context, request func(context.Context) error) error {
	if s.local == nil || s.options.Service {
		return askOnce(ctx, context.Background(), request)
	}
	return retry(ctx, lockRetry, startPatience, func() (bool, error) {
		link := s.local.currentLink()
		err := askOnce(ctx, link, request)
		unsent := errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrHeadersNotSupported)
		return unsent || link.Err() != nil || s.conn.IsReconnecting(), err
	})
}

// retry repeats try, which runs at least once, while it fails and says that this may pass.
func retry(ctx context.Context, every, patience time.Duration, try func() (mayPass bool, err error)) (last error) {
	_ = wait.PollUntilContextTimeout(ctx, every, patience, true, func(context.Context) (bool, error) {
		mayPass, err := try()
		// A try that ran out of time says less than the one before it.
		if last == nil || !errors.Is(err, context.DeadlineExceeded) {
			last = err
		}
		return err == nil || !mayPass, nil
	})
	return last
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
	err = s.ask(ctx, func(ctx context.Context) error {
		return retry(ctx, leaderRetry, requestTimeout, func() (mayPass bool, err error) {
			stream, err = s.js.Stream(ctx, streamName(area))
			if err == nil && !led(stream.CachedInfo()) {
				return true, errNoLeader
			}
			return false, err
		})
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
