package store_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
)

func fill(t *testing.T, table store.Table, from, to int) {
	t.Helper()
	for i := from; i < to; i++ {
		_, err := table.Put(t.Context(), fmt.Sprint("k", i), 0, fmt.Sprintf("%0500d", i))
		require.NoError(t, err)
	}
}

func count(t *testing.T, table store.Table) (records int) {
	t.Helper()
	for _, err := range table.Scan(t.Context(), ">", 0) {
		require.NoError(t, err)
		records++
	}
	return records
}

// closedStore is a directory with some records in the ledger of the cluster "c".
func closedStore(t *testing.T, count int) string {
	t.Helper()
	dir := t.TempDir()
	records := open(t, store.Options{DataDir: dir})
	fill(t, records.Ledger("c"), 0, count)
	records.Close()
	return dir
}

func files(t *testing.T, dir string) map[string]string {
	t.Helper()
	contents := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		contents[path] = string(content)
		return err
	}))
	return contents
}

func TestACommandOutlivesTheOneWhoseServerItUsed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, second := open(t, store.Options{DataDir: dir}), open(t, store.Options{DataDir: dir})
	fill(t, second.Ledger("c"), 0, 10)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		first.Close()
	}()
	fill(t, second.Ledger("c"), 10, 200)
	<-closed
	fill(t, second.Ledger("c"), 200, 210)
	assert.Equal(t, 210, count(t, open(t, store.Options{DataDir: dir, Access: store.Reads}).Ledger("c")))
}

func TestNoCommandKeepsTheServiceDown(t *testing.T) {
	t.Parallel()
	for _, access := range []store.Access{store.Reads, store.Amends} {
		dir := closedStore(t, 250)
		command, seen := open(t, store.Options{DataDir: dir, Access: access}), 0
		for _, err := range command.Ledger("c").Scan(t.Context(), ">", 0) {
			require.NoError(t, err)
			seen++
			if seen == 1 {
				fill(t, open(t, store.Options{DataDir: dir, Service: true}).Tasks("c"), 0, 1)
			}
		}
		assert.Equal(t, 250, seen, "the command reads on")
	}
}

func TestASecondServiceIsToldOfTheFirst(t *testing.T) {
	t.Parallel()
	options := store.Options{DataDir: t.TempDir(), Service: true}
	open(t, options)
	impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := store.Open(impatient, options)
	assert.ErrorIs(t, err, store.ErrLocked)
	assert.ErrorContains(t, err, fmt.Sprint("process ", os.Getpid()))
}

func TestADamagedLedgerIsReportedAndKept(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage func([]byte) []byte
		intact int
		kept   bool
	}{
		"a zeroed page":    {func(b []byte) []byte { clear(b[len(b)/10:][:4096]); return b }, 92, true},
		"one byte changed": {func(b []byte) []byte { b[len(b)/2+100]++; return b }, 99, true},
		"cut in half":      {func(b []byte) []byte { return b[:len(b)/2] }, 49, false},
		"emptied":          {func([]byte) []byte { return nil }, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := closedStore(t, 100)
			path := filepath.Join(dir, "jetstream", "$G", "streams", "LASTRITES_LEDGER", "msgs", "1.blk")
			block, err := os.ReadFile(path)
			require.NoError(t, err)
			block = c.damage(block)
			require.NoError(t, os.WriteFile(path, block, 0o600))
			before := files(t, dir)

			for _, options := range []store.Options{{DataDir: dir, Access: store.Reads}, {DataDir: dir, Service: true}, {DataDir: dir}} {
				records := open(t, options)
				left := count(t, records.Ledger("c"))
				assert.GreaterOrEqual(t, left, c.intact)
				loss, err := records.LedgerLoss(t.Context())
				require.NoError(t, err)
				require.NotNil(t, loss)
				assert.EqualValues(t, 100-left, loss.Records)
				records.Close()
				if options.Access == store.Reads {
					assert.Equal(t, before, files(t, dir), "reading changed the files")
				}
			}
			if c.kept {
				kept := files(t, filepath.Join(dir, "damaged"))
				require.Len(t, kept, 1)
				for _, content := range kept {
					assert.Equal(t, string(block), content)
				}
			}

			records := open(t, store.Options{DataDir: dir})
			require.NoError(t, records.AcceptLoss(t.Context()))
			fill(t, records.Ledger("c"), 100, 101)
			records.Close()
			loss, err := open(t, store.Options{DataDir: dir}).LedgerLoss(t.Context())
			require.NoError(t, err)
			assert.Nil(t, loss)
		})
	}
}

func TestAWriteThatWasCutShortIsNoLoss(t *testing.T) {
	t.Parallel()
	dir := closedStore(t, 10)
	path := filepath.Join(dir, "jetstream", "$G", "streams", "LASTRITES_LEDGER", "msgs", "1.blk")
	block, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(block, block[:100]...), 0o600))

	records := open(t, store.Options{DataDir: dir})
	assert.Equal(t, 10, count(t, records.Ledger("c")))
	loss, err := records.LedgerLoss(t.Context())
	require.NoError(t, err)
	assert.Nil(t, loss)
}
