package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// validKey keeps wildcards, spaces and empty tokens out of subjects.
var validKey = regexp.MustCompile(`^[\w-]{1,128}(\.[\w-]{1,128})*$`)

// errCodeSequenceNotFound answers the deletion of a message that was replaced.
const errCodeSequenceNotFound = "10043"

// table is a [Table] in one stream.
type table struct {
	store   *Store
	area    string
	cluster string
	prefix  string
	stream  jetstream.Stream
}

func (s *Store) table(area, cluster string) *table {
	return &table{store: s, area: area, cluster: cluster, prefix: "lastrites." + area + "." + cluster + ".", stream: s.streams[area]}
}

// ask is [Store.ask] for a request that needs the table's stream.
func (t *table) ask(ctx context.Context, request func(context.Context) error) error {
	if t.stream == nil {
		return missing(t.area)
	}
	return t.store.ask(ctx, request)
}

func (t *table) Get(ctx context.Context, key string) (Entry, error) {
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
	return Entry{Key: key, Revision: message.Sequence, Data: message.Data}, nil
}

func (t *table) Put(ctx context.Context, key string, revision uint64, record any) (uint64, error) {
	if !validKey.MatchString(key) {
		return 0, fmt.Errorf("%q is not a valid key", key)
	}
	data, err := Encode(record)
	if err != nil {
		return 0, err
	}
	// The server erases what a batch replaces before it syncs the batch, so a loss of power could leave neither.
	_, expendable := record.(Expendable)
	return t.put(ctx, key, revision, data, revision == 0 || expendable)
}

func (t *table) put(ctx context.Context, key string, revision uint64, data []byte, mayBatch bool) (uint64, error) {
	message := &nats.Msg{
		Subject: t.prefix + key, Data: data,
		Header: nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(revision, 10)}},
	}
	var stored uint64
	tries := 0
	err := t.ask(ctx, func(ctx context.Context) (err error) {
		tries++
		stored, err = t.store.write(ctx, t.area, mayBatch, message)
		return err
	})
	conflict := refusedWith(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant)
	switch {
	case conflict && tries > 1:
		return t.storedEarlier(ctx, key, data)
	case conflict:
		return 0, ErrConflict
	case err != nil:
		return 0, fmt.Errorf("write to %s: %w", t.store, err)
	}
	return stored, nil
}

func refusedWith(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

// storedEarlier tells a rival's write from our own, whose answer was lost.
func (t *table) storedEarlier(ctx context.Context, key string, data []byte) (uint64, error) {
	entry, err := t.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return 0, err
	}
	if !bytes.Equal(entry.Data, data) {
		return 0, ErrConflict
	}
	return entry.Revision, nil
}

func (t *table) Delete(ctx context.Context, revision uint64) error {
	err := t.ask(ctx, func(ctx context.Context) error { return t.stream.DeleteMsg(ctx, revision) })
	// The client flattens the server's error into text.
	if err == nil || strings.Contains(err.Error(), errCodeSequenceNotFound) || strings.Contains(err.Error(), "no message found") {
		return nil
	}
	return fmt.Errorf("delete from %s: %w", t.store, err)
}

func (t *table) Keys(ctx context.Context) ([]string, error) {
	return t.store.subjects(ctx, t.area, t.prefix)
}

func (t *table) entry(subject string, revision uint64, data []byte) Entry {
	return Entry{Key: strings.TrimPrefix(subject, t.prefix), Revision: revision, Data: data}
}
