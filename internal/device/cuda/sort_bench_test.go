package cuda

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
)

const benchPairs = 1 << 28

// randomWords returns benchPairs words of so many bits. They repeat only after many tiles.
func (r rig) randomWords(bits int) device.Words {
	words := make([]uint32, 1<<23+77)
	for i := range words {
		words[i] = rand.Uint32() >> (32 - bits)
	}
	return device.Words{Type: op.Uint32, Span: r.filled(4*benchPairs, view.Bytes(words))}
}

func (r rig) waitingFor(call func() error) func() error {
	return func() error { return errors.Join(call(), r.Wait()) }
}

func BenchmarkSort(b *testing.B) {
	r := newRig(b)
	src := device.Pairs{Keys: r.randomWords(32).Span, Values: r.alloc(8 * benchPairs)}
	dst, spare := r.pairsLike(src), r.pairsLike(src)
	for _, key := range []op.Type{op.Float32, op.Float64, op.Float16, op.Uint8} {
		for valueBytes := 0; valueBytes <= 8; valueBytes += 4 {
			n := min(benchPairs, src.Keys.Size()/key.Size())
			cut := func(p device.Pairs) device.Pairs {
				return device.Pairs{Keys: p.Keys.Slice(0, n*key.Size()), Values: p.Values.Slice(0, n*valueBytes)}
			}
			timeCalls(b, fmt.Sprintf("%d/%v/values=%d", n, key, valueBytes), r.waitingFor(func() error {
				return r.Sort(key, cut(dst), cut(src), cut(spare), 0)
			}))
		}
	}
}

func BenchmarkIndexer(b *testing.B) {
	r := newRig(b)
	words := func() device.Words { return device.Words{Type: op.Uint32, Span: r.alloc(4*benchPairs + 4)} }
	x, y, counted := words().Part(0, benchPairs), words(), words().Part(0, benchPairs)
	only := func(_ int, err error) error { return err }
	timeCalls(b, "copy", r.waitingFor(func() error { return r.Copy(x.Span, counted.Span) }))
	timeCalls(b, "fill", r.waitingFor(func() error { return r.Fill(x.Span, []byte{1, 2}) }))
	timeCalls(b, "count", r.waitingFor(func() error { return r.Count(counted) }))
	timeCalls(b, "first-outside", func() error { return only(r.FirstOutside(counted, benchPairs)) })
	timeCalls(b, "first-descent", func() error { return only(r.FirstDescent(counted)) })
	timeCalls(b, "distinct/all", func() error { return only(r.Distinct(x, y, counted)) })
	for _, bits := range []int{8, 20, 24} {
		keys := r.randomWords(bits)
		sorted := device.Pairs{Keys: keys.Span}
		must(b, r.Sort(op.Uint32, sorted, sorted, device.Pairs{Keys: x.Span}, bits))
		timeCalls(b, fmt.Sprint("distinct/bits=", bits), func() error { return only(r.Distinct(x, y, keys)) })
	}
	for _, c := range []struct {
		name     string
		index    device.Words
		rowBytes int
	}{{"4B-in-order", counted, 4}, {"4B-at-random", r.randomWords(28), 4}, {"1KiB-at-random", r.randomWords(20).Part(0, 1<<20), 1024}} {
		timeCalls(b, "gather/"+c.name, r.waitingFor(func() error { return r.Gather(x.Span, y.Span, c.index, 0, c.rowBytes) }))
		timeCalls(b, "scatter/"+c.name, r.waitingFor(func() error { return r.Scatter(y.Span, x.Span, c.index, 0, c.rowBytes) }))
	}
}
