package store

import "strconv"

// ID tells this store from every other, and is the same for all who share it.
func (s *Store) ID() string {
	return strconv.FormatInt(s.streams[ledgerArea].CachedInfo().Created.UnixMicro(), 36)
}
