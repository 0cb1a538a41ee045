package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Format is the version of everything that this build stores.
const Format = 1

var (
	// ErrNewerFormat marks a record that is sound and not ours to judge.
	ErrNewerFormat = errors.New("written by a newer lastrites")
	// ErrMalformed marks a message that no lastrites wrote.
	ErrMalformed = errors.New("malformed record")
)

func newerFormat(format int) error {
	return fmt.Errorf("%w (format %d; this one reads up to %d), and left as it is: upgrade lastrites", ErrNewerFormat, format, Format)
}

// envelope wraps every stored record, so that the version can be read whatever
// has become of the rest.
type envelope struct {
	Format int `json:"format"`
	Record any `json:"record"`
}

// Encode wraps a record in the version of the format.
func Encode(record any) ([]byte, error) { return json.Marshal(envelope{Format, record}) }

// Entry is one stored record.
type Entry struct {
	Key string
	// Revision grows with every write to the table.
	Revision uint64
	// Data is as [Encode] made it.
	Data []byte
}

// Decode fails with [ErrNewerFormat] or [ErrMalformed], and may have filled part of record by then.
func (e Entry) Decode(record any) error {
	stored := envelope{Record: record}
	err := json.Unmarshal(e.Data, &stored)
	switch {
	case stored.Format > Format:
		return fmt.Errorf("record %s: %w", e.Key, newerFormat(stored.Format))
	case err != nil:
		return fmt.Errorf("%w %s: %w", ErrMalformed, e.Key, err)
	case stored.Format < 1:
		return fmt.Errorf("%w %s: no format version", ErrMalformed, e.Key)
	}
	return nil
}

// Read decodes a key's latest record and returns its revision, which is zero if it has none.
func Read(ctx context.Context, table Table, key string, record any) (revision uint64, err error) {
	entry, err := table.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return entry.Revision, entry.Decode(record)
}
