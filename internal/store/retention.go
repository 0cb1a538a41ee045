package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Retention is what the service was told of the streams. The zero value leaves
// them as they are, and gives a new store the defaults.
type Retention struct {
	// Replicas is the number of copies on an external cluster.
	Replicas int
	// Events is their maximum age, of which zero is forever.
	Events *time.Duration
}

func setReplicas(config *jetstream.StreamConfig, replicas int) {
	config.Replicas = replicas
	// A follower may answer a direct read with yesterday's record.
	config.AllowDirect = replicas == 1
}

func setMaxAge(config *jetstream.StreamConfig, age time.Duration) {
	config.MaxAge = age
	config.Duplicates = duplicateWindow
	if age > 0 {
		config.Duplicates = min(duplicateWindow, age)
	}
}

// applyRetention changes what was asked for, and nothing else that an operator may have set.
func (s *Store) applyRetention(ctx context.Context) error {
	for area, stream := range s.streams {
		current := stream.CachedInfo().Config
		wanted, err := s.wanted(ctx, area, current)
		if err != nil {
			return err
		}
		if reflect.DeepEqual(wanted, current) {
			continue
		}
		s.streams[area], err = s.js.UpdateStream(ctx, wanted)
		if err != nil {
			return fmt.Errorf("stream %s: %w", current.Name, err)
		}
	}
	return nil
}

func (s *Store) wanted(ctx context.Context, area string, config jetstream.StreamConfig) (jetstream.StreamConfig, error) {
	replicas := cmp.Or(s.options.Retention.Replicas, config.Replicas)
	age := config.MaxAge
	if asked := s.options.Retention.Events; area == eventsArea && asked != nil {
		age = *asked
	}
	if area == ledgerArea {
		// An age would expire open orphans, and every cluster's acts. A limit on each key is left by a pruning that died.
		age = 0
		config.MaxMsgsPerSubject = -1
	}

	fewer := replicas < config.Replicas
	shorter := age > 0 && (config.MaxAge == 0 || age < config.MaxAge)
	if fewer || shorter {
		clusters, err := s.Clusters(ctx)
		if err != nil {
			return config, err
		}
		if slices.ContainsFunc(clusters, func(cluster string) bool { return cluster != s.options.Cluster }) {
			s.log.Warn("other clusters use this stream, so its copies and its age are not lowered",
				"stream", config.Name, "replicas", config.Replicas, "maxAge", config.MaxAge.String())
			replicas = max(replicas, config.Replicas)
			if shorter {
				age = config.MaxAge
			}
		}
	}
	if replicas != config.Replicas {
		setReplicas(&config, replicas)
	}
	if age != config.MaxAge {
		setMaxAge(&config, age)
	}
	return config, nil
}

// PruneLedger runs prune, during which a write to a key of the ledger takes the
// place of its record. JetStream deletes nothing else from such a stream but its oldest.
func (s *Store) PruneLedger(ctx context.Context, prune func() error) error {
	err := s.reconfigure(ctx, ledgerArea, func(config *jetstream.StreamConfig) { config.MaxMsgsPerSubject = 1 })
	if err == nil {
		err = prune()
	}
	keepAll := func(config *jetstream.StreamConfig) { config.MaxMsgsPerSubject = -1 }
	return errors.Join(err, s.reconfigure(context.WithoutCancel(ctx), ledgerArea, keepAll))
}

func (s *Store) reconfigure(ctx context.Context, area string, change func(*jetstream.StreamConfig)) error {
	info, err := s.info(ctx, area)
	if err != nil {
		return err
	}
	change(&info.Config)
	return s.ask(ctx, func(ctx context.Context) error {
		_, err := s.js.UpdateStream(ctx, info.Config)
		return err
	})
}
