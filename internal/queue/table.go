package queue

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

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

// Get returns a key's latest record.
func (t *Table) Get(ctx context.Context, key string) (Entry, error) {
	if !validKey.MatchString(key) {
		return Entry{}, ErrNotFound
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	message, err := t.stream.GetLastMsgForSubject(ctx, t.prefix+key)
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
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := t.store.js.Publish(ctx, t.prefix+key, data, jetstream.WithExpectLastSequencePerSubject(revision))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch refusal.ErrorCode {
		case jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant:
			return 0, ErrConflict
		}
	}
	if err != nil {
		return 0, fmt.Errorf("write to %s: %w", t.store, err)
	}
	return ack.Sequence, nil
}

// Delete removes one revision. It does nothing if that is no longer the latest.
func (t *Table) Delete(ctx context.Context, revision uint64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := t.stream.DeleteMsg(ctx, revision)
	// The client flattens the server's error into text.
	if err == nil || strings.Contains(err.Error(), errCodeSequenceNotFound) || strings.Contains(err.Error(), "no message found") {
		return nil
	}
	return fmt.Errorf("delete from %s: %w", t.store, err)
}

// Created is when the table's stream was made. Revisions start again with it.
func (t *Table) Created(ctx context.Context) (time.Time, error) {
	stream, err := t.store.js.Stream(ctx, streamName(t.area))
	if err != nil {
		return time.Time{}, fmt.Errorf("read from %s: %w", t.store, err)
	}
	return stream.CachedInfo().Created, nil
}

// Keys lists the keys that have a record.
func (t *Table) Keys(ctx context.Context) ([]string, error) {
	return t.store.subjects(ctx, t.area, t.prefix)
}

func (t *Table) entry(message jetstream.Msg, position *jetstream.MsgMetadata) Entry {
	return Entry{Key: strings.TrimPrefix(message.Subject(), t.prefix), Revision: position.Sequence.Stream, data: message.Data()}
}
