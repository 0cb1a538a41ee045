package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/store"
)

func TestDecodeTellsANewerRecordFromAMalformedOne(t *testing.T) {
	for data, want := range map[string]error{
		`{"format":1,"record":{"N":1}}`:     nil,
		`{"record":{"N":1}, "format":1}`:    nil,
		`{"format":2,"record":{"N":1}}`:     store.ErrNewerFormat,
		`{"format":2,"record":"reshaped"}`:  store.ErrNewerFormat,
		`{"record":"reshaped","format":2}`:  store.ErrNewerFormat,
		`{"format":1,"record":"reshaped"}`:  store.ErrMalformed,
		`{"record":{"N":1}}`:                store.ErrMalformed,
		`{"format":1,"record":{"N":1}} etc`: store.ErrMalformed,
		``:                                  store.ErrMalformed,
	} {
		var record struct{ N int }
		err := store.Entry{Data: []byte(data)}.Decode(&record)
		assert.ErrorIs(t, err, want, data)
		if want == nil {
			assert.Equal(t, 1, record.N, data)
		}
	}
}
