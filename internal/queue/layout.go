package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Every stored subject is lastrites.<area>.<cluster>.<key>, in the stream
// LASTRITES_<AREA>.
const (
	tasksArea    = "tasks"
	ledgerArea   = "ledger"
	budgetsArea  = "budgets"
	leasesArea   = "leases"
	noticesArea  = "notices"
	rejectedArea = "rejected"
	eventsArea   = "events"
)

const (
	formatKey        = "lastrites.dev/format"
	duplicateWindow  = 2 * time.Minute
	maxRejectedBytes = 64 << 20
)

// Retention is how much the streams keep. Tasks stay until they are done.
type Retention struct {
	// Replicas is the number of copies on an external cluster. Zero is one.
	Replicas int
	// Events and Ledger are maximum ages. Zero is forever.
	Events, Ledger time.Duration
}

func streamName(area string) string { return "LASTRITES_" + strings.ToUpper(area) }

func (r Retention) streams() map[string]jetstream.StreamConfig {
	configs := map[string]jetstream.StreamConfig{
		tasksArea:    {MaxMsgsPerSubject: 1},
		budgetsArea:  {MaxMsgsPerSubject: 1},
		noticesArea:  {MaxMsgsPerSubject: 1},
		leasesArea:   {MaxMsgsPerSubject: 1, MaxAge: time.Hour},
		ledgerArea:   {MaxAge: r.Ledger, DenyDelete: true, DenyPurge: true, Discard: jetstream.DiscardNew},
		eventsArea:   {MaxAge: r.Events},
		rejectedArea: {MaxBytes: maxRejectedBytes},
	}
	for area, config := range configs {
		config.Name = streamName(area)
		config.Subjects = []string{"lastrites." + area + ".>"}
		config.Storage = jetstream.FileStorage
		config.Replicas = max(1, r.Replicas)
		// A follower may answer a direct read with yesterday's record.
		config.AllowDirect = config.Replicas == 1
		config.Duplicates = duplicateWindow
		if config.MaxAge > 0 {
			config.Duplicates = min(duplicateWindow, config.MaxAge)
		}
		config.Metadata = map[string]string{formatKey: strconv.Itoa(Format)}
		configs[area] = config
	}
	return configs
}

func (s *Store) ensureStreams(ctx context.Context, update bool) (map[string]jetstream.Stream, error) {
	streams := map[string]jetstream.Stream{}
	for area, config := range s.options.Retention.streams() {
		stream, err := s.js.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = s.js.CreateStream(ctx, config)
		} else if err == nil {
			if format, _ := strconv.Atoi(stream.CachedInfo().Config.Metadata[formatKey]); format > Format {
				err = newerFormat(format)
			} else if update {
				stream, err = s.js.UpdateStream(ctx, config)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("stream %s: %w", config.Name, err)
		}
		streams[area] = stream
	}
	return streams, nil
}

// Check proves that JetStream answers, and recreates any stream that was wiped.
// An error that wraps [ErrStopped] will not pass.
func (s *Store) Check(ctx context.Context) error {
	if s.embedded != nil {
		if err := s.embedded.check(); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	_, err := s.ensureStreams(ctx, false)
	return err
}

// Clusters lists the clusters that have tasks or ledger entries.
func (s *Store) Clusters(ctx context.Context) ([]string, error) {
	clusters := map[string]bool{}
	for _, area := range []string{tasksArea, ledgerArea} {
		keys, err := s.subjects(ctx, area, "lastrites."+area+".")
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			cluster, _, _ := strings.Cut(key, ".")
			clusters[cluster] = true
		}
	}
	return slices.Sorted(maps.Keys(clusters)), nil
}

// subjects lists what follows prefix in an area's stored subjects.
func (s *Store) subjects(ctx context.Context, area, prefix string) ([]string, error) {
	// Info writes to its handle, so the shared one cannot be used.
	stream, err := s.js.Stream(ctx, streamName(area))
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
	if err != nil {
		return nil, err
	}
	keys := make([]string, 0, len(info.State.Subjects))
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, prefix))
	}
	return keys, nil
}

// Tasks holds the latest record of each of a cluster's tasks.
func (s *Store) Tasks(cluster string) *Table { return s.table(tasksArea, cluster) }

// Ledger holds a cluster's ledger. Nothing in it can be deleted.
func (s *Store) Ledger(cluster string) *Table { return s.table(ledgerArea, cluster) }

// Budgets holds the latest record of each of a cluster's budgets.
func (s *Store) Budgets(cluster string) *Table { return s.table(budgetsArea, cluster) }

// Notices holds what each notification sink has been told.
func (s *Store) Notices(cluster string) *Table { return s.table(noticesArea, cluster) }

// Leases holds signs of life, each for an hour at most.
func (s *Store) Leases(cluster string) *Table { return s.table(leasesArea, cluster) }

// CheckCluster refuses a cluster ID that is not one token of a subject.
func CheckCluster(id string) error {
	if !validKey.MatchString(id) || strings.Contains(id, ".") {
		return fmt.Errorf("%q is not a cluster ID, which is the UID of the kube-system namespace", id)
	}
	return nil
}
