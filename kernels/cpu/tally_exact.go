package cpu

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// The tables of ExactSum, whose cells device.Scale describes.

const sawNumber = op.SawOtherThanMinusZero

func (p *processor) Survey(t op.Type, seen *device.Exponents, values device.Span) error {
	if !t.IsFloat() {
		return device.ErrSizes
	}
	k, err := kernelsOf(&active.defined(op.Sum, t).Op, values)
	if err != nil {
		return err
	}
	p.job = job{kernels: k, x: values.Bytes()}
	defer p.clearJob()
	workers := p.share(values.Size()/k.ElemSize, values.Size(), 1)
	p.run(workers, (*worker).survey)
	for _, w := range workers {
		all := seen.Finite(t)
		active.defined(op.Or, op.Uint64).Merge(seen[:len(all)+1], seen[:len(all)+1], w.table)
	}
	return nil
}

func (w *worker) survey(j *job) {
	seen := (*device.Exponents)(w.table.sized(len(device.Exponents{})))
	clear(seen[:])
	for lo := w.lo; lo < w.hi; lo += tuning.TallyChunk {
		values := j.x[lo*j.ElemSize : min(lo+tuning.TallyChunk, w.hi)*j.ElemSize]
		if j.Type == op.Float64 {
			surveyFloat64(seen, view.As[uint64](values))
		} else {
			surveyFloat32(seen, view.As[uint32](j.lifted(&w.partials, values, values)))
		}
	}
}

func surveyFloat64(seen *device.Exponents, values []uint64) {
	for _, raw := range values {
		magnitude := raw << 1
		if magnitude == 0 {
			magnitude = ^uint64(0)
		}
		seen[magnitude>>53] = 1
	}
}

func surveyFloat32(seen *device.Exponents, values []uint32) {
	for _, raw := range values {
		magnitude := raw << 1
		if magnitude == 0 {
			magnitude = ^uint32(0)
		}
		seen[magnitude>>24] = 1
	}
}

// tallyFloats is the tallyLoop of accumulators.
func (w *worker) tallyFloats(l *batchLoops, s *device.Scale, table []byte, cells []uint32, x []byte) (inRange bool) {
	for lo := 0; lo < len(cells); lo += batchLen {
		hi := min(lo+batchLen, len(cells))
		values := x[lo*l.Size() : hi*l.Size()]
		switch {
		case l.split != nil && hi-lo == batchLen && w.tallyBatch(l, s, table, cells[lo:hi], values):
			continue
		case l.Type == op.Float64:
			inRange = tallyFloat64(s, view.As[int64](table), cells[lo:hi], view.As[uint64](values))
		default:
			inRange = tallyFloat32(s, view.As[int64](table), cells[lo:hi], view.As[uint32](values))
		}
		if !inRange {
			return false
		}
	}
	return true
}

// tallyFloat32 is the tallyLoop of the bits of float32s.
func tallyFloat32(s *device.Scale, table []int64, cells []uint32, values []uint32) bool {
	const fractionBits, infinity = 23, 0xff << 23
	limbs, phase := s.Limbs, uint32(s.Phase)
	for i, raw := range values[:len(cells)] {
		end := (int(cells[i]) + 1) * limbs
		if end > len(table) {
			return false
		}
		magnitude, sign := raw<<1>>1, int64(int32(raw)>>31)
		if magnitude-1 >= infinity-1 {
			table[end-1] |= flagsOf(sign < 0, uint64(magnitude), infinity)
			continue
		}
		table[end-1] |= sawNumber
		position := max(magnitude>>fractionBits, 1) - 1
		significand := int64(magnitude-position<<fractionBits) ^ sign - sign
		position += phase
		addToLimb(table, end-limbs+int(s.LimbAt[position/limbBits]), significand<<(position%limbBits))
	}
	return true
}

// tallyFloat64 is the tallyLoop of the bits of float64s.
func tallyFloat64(s *device.Scale, table []int64, cells []uint32, values []uint64) bool {
	const fractionBits, infinity = 52, 0x7ff << 52
	limbs, phase := s.Limbs, uint64(s.Phase)
	for i, raw := range values[:len(cells)] {
		end := (int(cells[i]) + 1) * limbs
		if end > len(table) {
			return false
		}
		magnitude, sign := raw<<1>>1, int64(raw)>>63
		if magnitude-1 >= infinity-1 {
			table[end-1] |= flagsOf(sign < 0, magnitude, infinity)
			continue
		}
		table[end-1] |= sawNumber
		position := max(magnitude>>fractionBits, 1) - 1
		significand := int64(magnitude-position<<fractionBits) ^ sign - sign
		position += phase
		limb, shift := end-limbs+int(s.LimbAt[position/limbBits]), position%limbBits
		addToLimb(table, limb, significand<<shift&limbMask)
		addToLimb(table, limb+1, significand>>(limbBits-shift))
	}
	return true
}

// flagsOf returns the flags of a zero, an infinity or a NaN.
func flagsOf(negative bool, magnitude, infinity uint64) int64 {
	switch {
	case magnitude == 0 && negative:
		return device.SawMinusZero
	case magnitude == 0:
		return sawNumber
	case magnitude > infinity:
		return sawNumber | op.SawNaN
	case negative:
		return sawNumber | op.SawMinusInf
	}
	return sawNumber | op.SawPlusInf
}

// addToLimb adds n to a limb of a table, and carries if that wraps.
func addToLimb(table []int64, limb int, n int64) {
	for {
		old := table[limb]
		sum := old + n
		table[limb] = sum
		if (old^sum)&(n^sum) >= 0 {
			return
		}
		limb, n = limb+1, (n>>63|1)<<limbBits
	}
}

// addTables adds other to table.
func addTables(table, other []int64, limbs int) {
	for last := limbs - 1; last < len(table); last += limbs {
		for limb := last + 1 - limbs; limb < last; limb++ {
			addToLimb(table, limb, other[limb])
		}
		table[last] += other[last] &^ limbMask
		table[last] |= other[last] & limbMask
	}
}

func (p *processor) Round(t *device.Tally, dst, tables device.Span, accumulate bool) error {
	k, err := plainKernelsOf(t.Op, dst)
	if err == nil {
		err = cmp.Or(checkOnHost(tables), t.CheckRound(dst, tables))
	}
	if err != nil {
		return err
	}
	p.job = job{kernels: k, dst: dst.Bytes(), x: tables.Bytes(), tallying: tallying{Tally: t, accumulate: accumulate}}
	defer p.clearJob()
	p.run(p.share(dst.Size()/k.ElemSize, tables.Size(), 1), func(w *worker, j *job) { j.exact.round(j, w.lo, w.hi) })
	return nil
}

// round does the elements [lo, hi) of a call of Round.
func (e *exactSum[A]) round(j *job, lo, hi int) {
	scale, tables := &j.tallying.Scale, view.As[int64](j.x)
	places, tableLen := scale.PlaceOf[:scale.Limbs], e.count(j.dst)*scale.Limbs
	sum := newSparseSum(e.unit - scale.Phase)
	for i := lo; i < hi; i++ {
		for at := i * len(places); at < len(tables); at += tableLen {
			sum.addCell(tables[at:][:len(places)], places)
		}
		switch named := sum.words[0] != 0; {
		case named && j.tallying.accumulate:
			sum.add(float64(e.load(j.dst, i)))
			fallthrough
		case named:
			e.storeSum(j.dst, i, sum.take(e.precision()))
		case !j.tallying.accumulate:
			e.store(j.dst, i, 0)
		}
	}
}

// addCell adds the flags and the limbs of a cell, which have those places.
func (s *sparseSum) addCell(cell []int64, places []uint8) {
	last := len(cell) - 1
	s.words[0] |= cell[last] & limbMask
	for limb, n := range cell {
		if limb == last {
			n &^= limbMask
		}
		if n != 0 {
			s.addAt(int(places[limb]), n)
		}
	}
}
