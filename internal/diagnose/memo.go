package diagnose

import (
	"sync"
	"sync/atomic"
)

// memo computes each key's value once. It is safe for concurrent use.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	value, known := m.values.Load(key)
	if !known {
		value, _ = m.values.LoadOrStore(key, sync.OnceValues(compute))
	}
	return value.(func() (V, error))()
}

// value is get for what cannot fail.
func (m *memo[K, V]) value(key K, compute func() V) V {
	value, _ := m.get(key, func() (V, error) { return compute(), nil })
	return value
}

func (m *memo[K, V]) has(key K) bool {
	_, known := m.values.Load(key)
	return known
}

// count adds one to a key's counter, and returns the sum.
func count[K comparable](counters *memo[K, *atomic.Int32], key K) int32 {
	return counters.value(key, func() *atomic.Int32 { return new(atomic.Int32) }).Add(1)
}
