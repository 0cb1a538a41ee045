// Package notify tells people what needs them. It compares what is open in the
// store with what each sink was last told, so nothing is lost to a restart or
// an outage, and a thousand objects with one cause are one message.
package notify

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/internal/monitor/backlog"
	"github.com/lastrites/lastrites/internal/monitor/metrics"
	"github.com/lastrites/lastrites/internal/store"
)

const (
	// A group that keeps changing is sent after maxWaits, and again at most every repeatWaits.
	maxWaits    = 4
	repeatWaits = 10
	minRound    = 200 * time.Millisecond
	maxRetry    = time.Minute
)

// Notifier keeps one sink informed. Replicas share its records.
type Notifier struct {
	Sink    Sink
	Wait    time.Duration
	Cluster string
	Backlog *backlog.Backlog
	Notices store.Table
	Log     *slog.Logger
}

// told is the stored record of one group at one sink.
type told struct {
	// Notice is what was last sent, at Sent.
	Notice Notice    `json:"notice"`
	Sent   time.Time `json:"sent,omitzero"`
	// Members identifies the objects that it was about.
	Members string `json:"members"`
	// Busy keeps other replicas off while one sends.
	Busy time.Time `json:"busy,omitzero"`

	revision uint64
}

// sighting is how long a group has differed from what was sent.
type sighting struct {
	members      string
	first, moved time.Time
}

// Run works until ctx ends.
func (n Notifier) Run(ctx context.Context) {
	round := max(n.Wait/6, minRound)
	seen := map[string]sighting{}
	trouble := rate.Sometimes{Interval: 10 * time.Minute}
	for pause := round; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		err := n.inform(ctx, seen)
		if err == nil || ctx.Err() != nil {
			pause = round
			continue
		}
		pause = min(2*pause, max(maxRetry, round))
		trouble.Do(func() {
			n.Log.Warn("cannot notify; it will be tried again",
				"sink", n.Sink.kind, "route", n.Sink.route.name, "host", n.Sink.url.Host, "error", err)
		})
	}
}

func (n Notifier) inform(ctx context.Context, seen map[string]sighting) error {
	// The records are read first, so that none is newer than the count by more than a moment.
	records, err := n.records(ctx)
	if err != nil {
		return err
	}
	count, err := n.Backlog.Count(ctx)
	if err != nil {
		return err
	}
	groups := groupsOf(n.Cluster, n.Sink.route, count)
	maps.DeleteFunc(seen, func(key string, _ sighting) bool { return groups[key] == nil && records[key].revision == 0 })
	var refused error
	for _, key := range sets.List(sets.KeySet(groups).Union(sets.KeySet(records))) {
		// Orphans that went with the ledger's records are not resolved.
		if count.Lost > 0 && groups[key] == nil && records[key].Notice.Reason == orphaned {
			continue
		}
		if !n.due(key, groups[key], records[key], seen) {
			continue
		}
		err := n.tell(ctx, key, groups[key], records[key])
		if err == nil || errors.Is(err, store.ErrConflict) {
			continue
		}
		if holdsUpOthers(err) {
			return err
		}
		refused = err
	}
	return refused
}

func (n Notifier) records(ctx context.Context) (map[string]told, error) {
	records := map[string]told{}
	for entry, err := range n.Notices.Scan(ctx, n.Sink.key()+".*", 0) {
		record := told{revision: entry.Revision}
		if err == nil {
			err = entry.Decode(&record)
		}
		if err != nil && !errors.Is(err, store.ErrMalformed) {
			return nil, err
		}
		records[entry.Key[len(n.Sink.key())+1:]] = record
	}
	return records, nil
}

// due reports whether to send now. The group is nil if it has emptied, which
// has to last too, so that a replay that fails again is no news.
func (n Notifier) due(key string, g *group, record told, seen map[string]sighting) bool {
	now := time.Now()
	members := ""
	if g != nil {
		members = g.fingerprint()
	}
	if now.Before(record.Busy) {
		return false
	}
	if g != nil && n.Sink.refresh > 0 && !record.Sent.IsZero() && now.Sub(record.Sent) >= n.Sink.refresh {
		return true
	}
	if g != nil && members == record.Members {
		delete(seen, key)
		return false
	}
	s, known := seen[key]
	if !known {
		s.first = now
	}
	if !known || s.members != members {
		s.members, s.moved = members, now
	}
	seen[key] = s
	settled := now.Sub(s.moved) >= n.Wait
	if g == nil {
		return settled
	}
	return (settled || now.Sub(s.first) >= maxWaits*n.Wait) && now.Sub(record.Sent) >= repeatWaits*n.Wait
}

// tell claims the record, sends, and stores what it sent.
func (n Notifier) tell(ctx context.Context, key string, g *group, record told) (err error) {
	if g == nil && record.Sent.IsZero() {
		return n.Notices.Delete(ctx, record.revision)
	}
	put := func(busy time.Time) error {
		record.Busy = busy
		record.revision, err = n.Notices.Put(context.WithoutCancel(ctx), n.Sink.key()+"."+key, record.revision, record)
		return err
	}
	record.Notice.Raised = cmp.Or(record.Notice.Raised, time.Now().UTC())
	if err := put(time.Now().Add(sendTimeout + time.Second)); err != nil {
		return err
	}
	notice := record.Notice
	if g != nil {
		notice = g.Notice
		notice.Raised = record.Notice.Raised
	}
	if failure := n.Sink.send(ctx, notice, g == nil); failure != nil {
		metrics.Notifications.WithLabelValues(n.Sink.kind, "failed").Inc()
		_ = put(time.Time{})
		return failure
	}
	metrics.Notifications.WithLabelValues(n.Sink.kind, "sent").Inc()
	if g == nil {
		return n.Notices.Delete(context.WithoutCancel(ctx), record.revision)
	}
	record.Notice = notice
	record.Sent = time.Now()
	record.Members = g.fingerprint()
	return put(time.Time{})
}
