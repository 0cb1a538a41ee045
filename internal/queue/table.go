package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrNotFound means that a key has no record.
	ErrNotFound = errors.New("no such record")
	// ErrConflict means that somebody else wrote the key first.
	ErrConflict = errors.New("the record was changed by someone else")
)

// validKey keeps wildcards, spaces and empty tokens out of subjects.
var validKey = regexp.MustCompile(`^[\w-]{1,128}(\.[\w-]{1,128})*$`)

// errCodeSequenceNotFound answers the deletion of a message that was replaced.
const errCodeSequenceNotFound = "10043"

// Table is one cluster's records in one stream. Every write is a
// compare-and-swap, and is stored when it returns.
type Table struct {
	store   *Store
	area    string
	cluster string
	prefix  string
	stream  jetstream.Stream
}

func (s *Store) table(area, cluster string) *Table {
	return &Table{store: s, area: area, cluster: cluster, prefix: "lastrites." + area + "." + cluster + ".", stream: s.streams[area]}
}

// ask is [Store.ask] for a request that needs the table's stream.
func (t *Table) ask(ctx context.Context, request func(context.Context) error) error {
	if t.stream == nil {
		return missing(t.area)
	}
	return t.store.ask(ctx, request)
}

// Get returns a key's latest record.
func (t *Table) Get(ctx context.Context, key string) (Entry, error) {
	if !validKey.MatchString(key) {
		return Entry{}, ErrNotFound
	}
	var message *jetstream.RawStreamMsg
	err := t.ask(ctx, func(ctx context.Context) (err error) {
		message, err = t.stream.GetLastMsgForSubject(ctx, t.prefix+key)
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Entry{}, ErrNotFound
	}
	if err != nil {
		return Entry{}, fmt.Errorf("read from %s: %w", t.store, err)
	}
	return Entry{Key: key, Revision: message.Sequence, data: message.Data}, nil
}

// Put stores a record if the key is still at revision, which is zero for a new
// key, and returns the new revision.
func (t *Table) Put(ctx context.Context, key string, revision uint64, record any) (uint64, error) {
	if !validKey.MatchString(key) {
		return 0, fmt.Errorf("%q is not a valid key", key)
	}
	data, err := encode(record)
	if err != nil {
		return 0, err
	}
	return t.put(ctx, key, revision, data)
}

func (t *Table) put(ctx context.Context, key string, revision uint64, data []byte) (uint64, error) {
	var ack *jetstream.PubAck
	tries := 0
	err := t.ask(ctx, func(ctx context.Context) (err error) {
		tries++
		ack, err = t.store.js.Publish(ctx, t.prefix+key, data, jetstream.WithExpectLastSequencePerSubject(revision))
		return err
	})
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch refusal.ErrorCode {
		case jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant:
			if tries > 1 {
				return t.storedEarlier(ctx, key, data)
			}
			return 0, ErrConflict
		}
	}
	if err != nil {
		return 0, fmt.Errorf("write to %s: %w", t.store, err)
	}
	return ack.Sequence, nil
}

// storedEarlier tells a rival's write from our own, whose answer was lost.
func (t *Table) storedEarlier(ctx context.Context, key string, data []byte) (uint64, error) {
	entry, err := t.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return 0, err
	}
	if !bytes.Equal(entry.data, data) {
		return 0, ErrConflict
	}
	return entry.Revision, nil
}

// Delete removes one revision. It does nothing if that is no longer the latest.
func (t *Table) Delete(ctx context.Context, revision uint64) error {
	err := t.ask(ctx, func(ctx context.Context) error { return t.stream.DeleteMsg(ctx, revision) })
	// The client flattens the server's error into text.
	if err == nil || strings.Contains(err.Error(), errCodeSequenceNotFound) || strings.Contains(err.Error(), "no message found") {
		return nil
	}
	return fmt.Errorf("delete from %s: %w", t.store, err)
}

// Keys lists the keys that have a record.
func (t *Table) Keys(ctx context.Context) ([]string, error) {
	return t.store.subjects(ctx, t.area, t.prefix)
}

func (t *Table) entry(subject string, revision uint64, data []byte) Entry {
	return Entry{Key: strings.TrimPrefix(subject, t.prefix), Revision: revision, data: data}
}
