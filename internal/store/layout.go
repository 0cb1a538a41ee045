package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/utils/ptr"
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

// DefaultEventRetention is how long a new store keeps events.
const DefaultEventRetention = 7 * 24 * time.Hour

const (
	formatKey       = "lastrites.dev/format"
	duplicateWindow = 2 * time.Minute

	errCodeMaxBytesRequired jetstream.ErrorCode = 10113
)

// areas has each stream's limits. The ledger has no age: [Store.PruneLedger] is its retention.
// MaxBytes applies where an account requires it, and always to rejected messages.
var areas = map[string]jetstream.StreamConfig{
	tasksArea:    {MaxBytes: 256 << 20, MaxMsgsPerSubject: 1},
	budgetsArea:  {MaxBytes: 32 << 20, MaxMsgsPerSubject: 1},
	noticesArea:  {MaxBytes: 32 << 20, MaxMsgsPerSubject: 1},
	leasesArea:   {MaxBytes: 16 << 20, MaxMsgsPerSubject: 1, MaxAge: time.Hour},
	ledgerArea:   {MaxBytes: 1024 << 20, DenyDelete: true, DenyPurge: true, Discard: jetstream.DiscardNew},
	eventsArea:   {MaxBytes: 512 << 20, MaxAge: DefaultEventRetention},
	rejectedArea: {MaxBytes: 64 << 20},
}

// allSizes is the sum of MaxBytes, rounded up.
const allSizes = 2 << 30

func streamName(area string) string { return "LASTRITES_" + strings.ToUpper(area) }

// ensureStreams creates the missing streams, if this process may.
func (s *Store) ensureStreams(ctx context.Context) (map[string]jetstream.Stream, error) {
	streams := map[string]jetstream.Stream{}
	replicas := max(1, s.options.Retention.Replicas)
	for area := range areas {
		stream, err := s.lookUp(ctx, area)
		if errors.Is(err, ErrNoStore) {
			continue
		}
		if err != nil {
			return nil, err
		}
		config := stream.CachedInfo().Config
		if format, _ := strconv.Atoi(config.Metadata[formatKey]); format > Format {
			return nil, fmt.Errorf("stream %s: %w", config.Name, newerFormat(format))
		}
		streams[area] = stream
		replicas = max(replicas, config.Replicas)
	}
	established := len(streams) > 0
	if s.options.Access != Creates {
		if !established {
			return nil, ErrNoStore
		}
		return streams, nil
	}
	for area := range areas {
		if streams[area] != nil {
			continue
		}
		err := s.ask(ctx, func(ctx context.Context) (err error) {
			streams[area], err = s.create(ctx, area, replicas)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("stream %s: %w", streamName(area), err)
		}
		if established && s.streams != nil {
			s.log.Warn("a stream was deleted, and has been made again, empty", "stream", streamName(area))
		}
	}
	return streams, nil
}

func (s *Store) create(ctx context.Context, area string, replicas int) (jetstream.Stream, error) {
	config := areas[area]
	config.Name = streamName(area)
	config.Subjects = []string{"lastrites." + area + ".>"}
	config.Storage = jetstream.FileStorage
	config.Metadata = map[string]string{formatKey: strconv.Itoa(Format)}
	setReplicas(&config, replicas)
	if area == eventsArea {
		config.MaxAge = ptr.Deref(s.options.Retention.Events, config.MaxAge)
	}
	setMaxAge(&config, config.MaxAge)
	size, err := s.size(ctx, area, replicas)
	if err != nil {
		return nil, err
	}
	config.MaxBytes = 0
	if area == rejectedArea {
		config.MaxBytes = size
	}
	stream, err := s.js.CreateStream(ctx, config)
	if refusedWith(err, errCodeMaxBytesRequired) {
		config.MaxBytes = size
		if area != eventsArea {
			// A full stream must refuse a write, and not forget a task or a budget.
			config.Discard = jetstream.DiscardNew
		}
		stream, err = s.js.CreateStream(ctx, config)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		// Another process was first, with other settings.
		return s.js.Stream(ctx, config.Name)
	}
	return stream, err
}

// size shrinks an area's default, so that all the streams take at most half of the account.
func (s *Store) size(ctx context.Context, area string, replicas int) (int64, error) {
	account, err := s.js.AccountInfo(ctx)
	if err != nil {
		return 0, err
	}
	limits := account.Limits
	allowed := account.Limits.MaxStore / int64(replicas)
	if tier, tiered := account.Tiers["R"+strconv.Itoa(replicas)]; tiered {
		limits = tier.Limits
		allowed = tier.Limits.MaxStore
	}
	size := areas[area].MaxBytes
	if allowed > 0 && allowed/2 < allSizes {
		size = size * (allowed / 2) / allSizes
	}
	if limits.StoreMaxStreamBytes > 0 {
		size = min(size, limits.StoreMaxStreamBytes)
	}
	return size, nil
}

// Check proves that every stream can take a write, recreates any that was wiped,
// and notices a loss. An error that wraps [ErrStopped] will not pass.
func (s *Store) Check(ctx context.Context) error {
	if e := s.embedded(); e != nil {
		if err := e.check(); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	if _, err := s.ensureStreams(ctx); err != nil {
		return err
	}
	return s.account(ctx)
}

// account brings the store's records of itself up to date, and logs a loss.
func (s *Store) account(ctx context.Context) error {
	loss, err := s.LedgerLoss(ctx)
	if err != nil {
		return err
	}
	if loss != nil {
		s.lossNoted.Do(func() { s.log.Error("the ledger is not whole", "error", loss) })
	}
	return s.enrol(ctx)
}

// Tasks holds the latest record of each of a cluster's tasks.
func (s *Store) Tasks(cluster string) Table { return s.table(tasksArea, cluster) }

// Ledger holds a cluster's ledger. Nothing in it can be deleted.
func (s *Store) Ledger(cluster string) Table { return s.table(ledgerArea, cluster) }

// Budgets holds the latest record of each of a cluster's budgets.
func (s *Store) Budgets(cluster string) Table { return s.table(budgetsArea, cluster) }

// Notices holds what each notification sink has been told.
func (s *Store) Notices(cluster string) Table { return s.table(noticesArea, cluster) }

// Leases holds signs of life, each for an hour at most.
func (s *Store) Leases(cluster string) Table { return s.table(leasesArea, cluster) }
