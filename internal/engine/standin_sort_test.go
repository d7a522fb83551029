package engine_test

import (
	"errors"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// inOwnMemory queues f with the host spans that stand behind these, which like a real GPU's must be the device's own.
func (d *standInDevice) inOwnMemory(f func(spans []device.Span) error, spans ...device.Span) error {
	if slices.ContainsFunc(spans, func(s device.Span) bool { return s.Size() > 0 && s.OnHost() }) {
		return errors.New("a span is not in the GPU's memory")
	}
	return d.launch(spans, nil, func(spans, _ []device.Span) error { return f(spans) })
}

// askOwnMemory is inOwnMemory for the calls that have a result, and so wait.
func (d *standInDevice) askOwnMemory(f func(spans []device.Span) error, spans ...device.Span) error {
	return errors.Join(d.inOwnMemory(f, spans...), d.Wait())
}

func pairsAt(spans []device.Span, i int) device.Pairs {
	return device.Pairs{Keys: spans[2*i], Values: spans[2*i+1]}
}

func wordsIn(span device.Span, like device.Words) device.Words {
	return device.Words{Type: like.Type, Span: span}
}

func (d *standInDevice) Sort(key op.Type, dst, src, spare device.Pairs, bits int) error {
	return d.inOwnMemory(func(s []device.Span) error {
		return d.host.Sort(key, pairsAt(s, 0), pairsAt(s, 1), pairsAt(s, 2), bits)
	}, dst.Keys, dst.Values, src.Keys, src.Values, spare.Keys, spare.Values)
}

func (d *standInDevice) Merge(key op.Type, dst, src device.Pairs, runs []int, bits int) error {
	runs = slices.Clone(runs)
	return d.inOwnMemory(func(s []device.Span) error {
		return d.host.Merge(key, pairsAt(s, 0), pairsAt(s, 1), runs, bits)
	}, dst.Keys, dst.Values, src.Keys, src.Values)
}

func (d *standInDevice) Search(key op.Type, sorted device.Span, ordinals []uint64, counts []int) error {
	return d.askOwnMemory(func(s []device.Span) error { return d.host.Search(key, s[0], ordinals, counts) }, sorted)
}

func (d *standInDevice) FirstOutside(w device.Words, limit int) (at int, err error) {
	err = d.askOwnMemory(func(s []device.Span) (err error) {
		at, err = d.host.FirstOutside(wordsIn(s[0], w), limit)
		return err
	}, w.Span)
	return at, err
}

func (d *standInDevice) FirstDescent(w device.Words) (at int, err error) {
	err = d.askOwnMemory(func(s []device.Span) (err error) {
		at, err = d.host.FirstDescent(wordsIn(s[0], w))
		return err
	}, w.Span)
	return at, err
}

func (d *standInDevice) Count(dst device.Words) error {
	return d.inOwnMemory(func(s []device.Span) error { return d.host.Count(wordsIn(s[0], dst)) }, dst.Span)
}

func (d *standInDevice) Fill(dst device.Span, pattern []byte) error {
	pattern = slices.Clone(pattern)
	return d.inOwnMemory(func(s []device.Span) error { return d.host.Fill(s[0], pattern) }, dst)
}

func (d *standInDevice) Gather(dst, src device.Span, index device.Words, first, rowBytes int) error {
	return d.inOwnMemory(func(s []device.Span) error {
		return d.host.Gather(s[0], s[1], wordsIn(s[2], index), first, rowBytes)
	}, dst, src, index.Span)
}

func (d *standInDevice) Scatter(dst, src device.Span, index device.Words, first, rowBytes int) error {
	return d.inOwnMemory(func(s []device.Span) error {
		return d.host.Scatter(s[0], s[1], wordsIn(s[2], index), first, rowBytes)
	}, dst, src, index.Span)
}

func (d *standInDevice) Distinct(keys, offsets, w device.Words) (runs int, err error) {
	err = d.askOwnMemory(func(s []device.Span) (err error) {
		runs, err = d.host.Distinct(wordsIn(s[0], keys), wordsIn(s[1], offsets), wordsIn(s[2], w))
		return err
	}, keys.Span, offsets.Span, w.Span)
	return runs, err
}

func (d *standInDevice) Locate(dst device.Span, rows device.Words, width int, l *layout.Layout, stride int) error {
	kept := *l
	return d.inOwnMemory(func(s []device.Span) error {
		return d.host.Locate(s[0], wordsIn(s[1], rows), width, &kept, stride)
	}, dst, rows.Span)
}

func (d *standInDevice) Transpose(dst, src device.Span, t device.Transposition) error {
	return d.inOwnMemory(func(s []device.Span) error { return d.host.Transpose(s[0], s[1], t) }, dst, src)
}
