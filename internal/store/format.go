package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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
	Format int             `json:"format"`
	Record json.RawMessage `json:"record"`
}

var ownHead = fmt.Appendf(nil, `{"format":%d,"record":`, Format)

// Encode wraps a record in the version of the format.
func Encode(record any) ([]byte, error) {
	body, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	return slices.Concat(ownHead, body, []byte("}")), nil
}

// Entry is one stored record.
type Entry struct {
	Key string
	// Revision grows with every write to the table.
	Revision uint64
	// Data is as [Encode] made it.
	Data []byte
}

// Decode fails with [ErrNewerFormat] or [ErrMalformed].
func (e Entry) Decode(record any) error {
	// What this build wrote needs no second pass.
	if body, ours := bytes.CutPrefix(e.Data, ownHead); ours && len(body) > 0 && json.Unmarshal(body[:len(body)-1], record) == nil {
		return nil
	}
	var stored envelope
	err := json.Unmarshal(e.Data, &stored)
	switch {
	case stored.Format > Format:
		return fmt.Errorf("record %s: %w", e.Key, newerFormat(stored.Format))
	case err == nil && stored.Format < 1:
		err = errors.New("no format version")
	case err == nil:
		err = json.Unmarshal(stored.Record, record)
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", ErrMalformed, e.Key, err)
	}
	return nil
}
