// Package recent remembers the last few thousand things that happened, for messages
// that arrive a little early or late, without growing in a job that runs for days.
package recent

const capacity = 4096

// A Map forgets its oldest key when it is full. The zero value is empty.
type Map[K comparable, V any] struct {
	values map[K]V
	order  []K
}

// Add stores value under key unless the key is there, and reports whether it did.
func (m *Map[K, V]) Add(key K, value V) bool {
	if _, ok := m.values[key]; ok {
		return false
	}
	if m.values == nil {
		m.values = make(map[K]V)
	}
	if len(m.order) == capacity {
		delete(m.values, m.order[0])
		m.order = m.order[1:]
	}
	m.values[key] = value
	m.order = append(m.order, key)
	return true
}

// Get returns the value under key.
func (m *Map[K, V]) Get(key K) (V, bool) {
	value, ok := m.values[key]
	return value, ok
}
