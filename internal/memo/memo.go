// Package memo computes things once, when they are first wanted.
package memo

import "sync"

// Map remembers each key's value, or its error. It is safe for concurrent use.
type Map[K comparable, V any] struct{ values sync.Map }

// Get calls compute only the first time that a key is asked for.
func (m *Map[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	value, known := m.values.Load(key)
	if !known {
		value, _ = m.values.LoadOrStore(key, sync.OnceValues(compute))
	}
	return value.(func() (V, error))()
}

// Value is Get for what cannot fail.
func (m *Map[K, V]) Value(key K, compute func() V) V {
	value, _ := m.Get(key, func() (V, error) { return compute(), nil })
	return value
}

// Has reports whether a key has been asked for.
func (m *Map[K, V]) Has(key K) bool {
	_, known := m.values.Load(key)
	return known
}
