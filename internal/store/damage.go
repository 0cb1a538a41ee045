package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/minio/highwayhash"
)

// A record in nats-server's block files is its length (4 bytes, the top bit set
// if it has headers), sequence (8), time (8), subject length (2), the subject,
// the headers' length (4) if it has any, the rest, and a checksum.
const (
	recordHead   = 22
	checksumSize = 8
	hasHeaders   = 1 << 31
	// markerBits are set in the sequence of a record that stands for a removed one.
	markerBits = 3 << 62
)

// damagedDir keeps the ledger's damaged files, whose names begin with the time.
const damagedDir = "damaged"

// fixLedger moves each damaged block aside, and leaves its intact records in
// its place. The server would erase all that follows the damage, in silence.
func fixLedger(dir string) error {
	blocks, err := fs.Glob(os.DirFS(dir), streamsDir+"/*/streams/"+streamName(ledgerArea)+"/msgs/*.blk")
	if err != nil {
		return err
	}
	slices.SortFunc(blocks, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	var last uint64
	for i, name := range blocks {
		path := filepath.Join(dir, name)
		block, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		intact, from, to := intactRecords(block, strings.TrimSuffix(filepath.Base(path), ".blk"))
		// The server checks only its last block against its index.
		if i > 0 && from != 0 && from != last+1 {
			if err := dropIndex(path); err != nil {
				return err
			}
		}
		last = to
		if len(intact) == len(block) {
			continue
		}
		// A write that was cut short was never acknowledged. If more is gone, the tally says so.
		if i == len(blocks)-1 && bytes.HasPrefix(block, intact) && unfinished(block[len(intact):]) {
			continue
		}
		if err := replaceBlock(dir, path, block, intact); err != nil {
			return fmt.Errorf("the ledger's file %s is damaged, and cannot be fixed: %w", path, err)
		}
	}
	return nil
}

// intactRecords also returns their first and last sequence, or zeros.
func intactRecords(block []byte, number string) (intact []byte, from, to uint64) {
	key := sha256.Sum256([]byte(streamName(ledgerArea) + "-" + number))
	intact = make([]byte, 0, len(block))
	for len(block) > 0 {
		length := soundRecord(block, key[:])
		if length == 0 {
			block = block[1:]
			continue
		}
		if sequence := binary.LittleEndian.Uint64(block[4:]); sequence&markerBits == 0 {
			from = cmp.Or(from, sequence)
			to = sequence
		}
		intact = append(intact, block[:length]...)
		block = block[length:]
	}
	return intact, from, to
}

// dropIndex makes the server count the records beside a block afresh.
func dropIndex(block string) error {
	return os.RemoveAll(filepath.Join(filepath.Dir(block), "index.db"))
}

func recordLength(data []byte) int { return int(binary.LittleEndian.Uint32(data) &^ hasHeaders) }

func unfinished(data []byte) bool { return len(data) < recordHead || recordLength(data) > len(data) }

// soundRecord is the length of the record that data begins with, or zero.
func soundRecord(data, key []byte) int {
	if unfinished(data) {
		return 0
	}
	length := recordLength(data)
	subjectEnd := recordHead + int(binary.LittleEndian.Uint16(data[20:]))
	rest := subjectEnd
	if binary.LittleEndian.Uint32(data)&hasHeaders != 0 {
		rest += 4
	}
	if rest+checksumSize > length {
		return 0
	}
	hash, _ := highwayhash.New64(key)
	hash.Write(data[4:20])
	hash.Write(data[recordHead:subjectEnd])
	hash.Write(data[rest : length-checksumSize])
	if !bytes.Equal(hash.Sum(nil), data[length-checksumSize:length]) {
		return 0
	}
	return length
}

func replaceBlock(dir, path string, damaged, intact []byte) error {
	kept := filepath.Join(dir, damagedDir, time.Now().UTC().Format("20060102T150405.000000-")+filepath.Base(path))
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	if err := writeSynced(kept, damaged); err != nil {
		return err
	}
	if err := dropIndex(path); err != nil {
		return err
	}
	fixed := filepath.Join(filepath.Dir(path), "fixed")
	if err := writeSynced(fixed, intact); err != nil {
		return err
	}
	return os.Rename(fixed, path)
}

func writeSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

// lastDamaged names the file that was last moved aside, if any was.
func (s *Store) lastDamaged() string {
	e := s.embedded()
	if e == nil {
		return ""
	}
	kept, _ := os.ReadDir(filepath.Join(e.dir, damagedDir))
	if len(kept) == 0 {
		return ""
	}
	return kept[len(kept)-1].Name()
}
