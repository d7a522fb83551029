package cpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/internal/memory/view"
)

const sortedPairs = 1 << 24

// mappedPairs returns memory like the engine's scratch, which has huge pages.
func mappedPairs(b *testing.B, keyBytes, valueBytes int) device.Pairs {
	m, err := mapping.Private(sortedPairs * (keyBytes + valueBytes))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(m.Retire)
	clear(m.Bytes())
	keys, values := m.Bytes()[:sortedPairs*keyBytes], m.Bytes()[sortedPairs*keyBytes:]
	return device.Pairs{Keys: device.HostSpan(keys), Values: device.HostSpan(values)}
}

func timePairs(b *testing.B, name string, call func(device.Sorter) error) {
	for _, threads := range []int{1, 2} {
		b.Run(fmt.Sprintf("%s/threads=%d", name, threads), func(b *testing.B) {
			sorter := New(threads)
			for b.Loop() {
				if err := call(sorter); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/sortedPairs, "ns/pair")
		})
	}
}

func BenchmarkSortPairs(b *testing.B) {
	dst, src, spare := mappedPairs(b, 4, 8), mappedPairs(b, 4, 8), mappedPairs(b, 4, 8)
	keys := view.As[uint32](src.Keys.Bytes())
	for _, bits := range []int{8, 16, 22, 32} {
		for i := range keys {
			keys[i] = rand.Uint32() >> (32 - bits)
		}
		timePairs(b, fmt.Sprint("bits=", bits), func(s device.Sorter) error { return s.Sort(op.Uint32, dst, src, spare, bits) })
	}
}

func BenchmarkSortFloats(b *testing.B) {
	dst, src, spare := mappedPairs(b, 8, 0), mappedPairs(b, 8, 0), mappedPairs(b, 8, 0)
	keys := view.As[float64](src.Keys.Bytes())
	for i := range keys {
		keys[i] = rand.Float64() - 0.5
	}
	timePairs(b, "sort", func(s device.Sorter) error { return s.Sort(op.Float64, dst, src, spare, 0) })

	halves := []int{sortedPairs / 2, sortedPairs / 2}
	for half := range slices.Chunk(keys, sortedPairs/2) {
		for i := range half {
			half[i] = float64(i) + 8*rand.Float64()
		}
		slices.Sort(half)
	}
	timePairs(b, "merge", func(s device.Sorter) error { return s.Merge(op.Float64, dst, src, halves, 0) })
}
