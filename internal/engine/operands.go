package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/fault"
)

// A Buffer is a slice or a GPU buffer, without its type.
type Buffer struct {
	device.Span
	GPU device.GPU // nil on the host
	Err error      // why it cannot be used
}

// checkLen requires a buffer to have want bytes.
func checkLen(name string, b *Buffer, want, elemSize int) error {
	if b.Size() == want {
		return nil
	}
	return fault.Invalid("%s has %d elements; it must have %d", name, b.Size()/elemSize, want/elemSize)
}

var errOverlap = fault.Invalid("dst and src overlap, but not in the way that the call allows in place")

// checkApart requires part either to lie apart from whole, or to be its bytes from at on.
func checkApart(part, whole device.Span, at int) error {
	if part.Overlaps(whole) && part.Addr() != whole.Addr()+uint64(at) {
		return errOverlap
	}
	return nil
}

// checkAlike requires dst to be src, or to have its length and lie apart from it.
func checkAlike(dst, src *Buffer, elemSize int) error {
	switch {
	case dst.Err != nil || src.Err != nil:
		return firstError(dst.Err, src.Err)
	case dst.Size() != src.Size():
		return checkLen("dst", dst, src.Size(), elemSize)
	}
	return checkApart(dst.Span, src.Span, 0)
}

func (t *Team) checkRank(what string, rank int) error {
	if t != nil && (rank < 0 || rank >= t.Size()) {
		return fault.Invalid("%s is %d, in a team of %d", what, rank, t.Size())
	}
	return nil
}

// checkPair requires two live arrays of one team and length.
func checkPair(a, b *Array) error {
	switch {
	case a == nil || b == nil:
		return errNoArray
	case a.team != b.team:
		return fault.Invalid("the arrays belong to different teams")
	case a.Len() != b.Len():
		return fault.Invalid("the arrays have %d and %d elements", a.Len(), b.Len())
	}
	return firstError(a.checkLive(), b.checkLive())
}

// checkWritable requires dst to be src, or to lie apart from it.
func checkWritable(dst, src *Array) error {
	if err := checkPair(dst, src); err != nil {
		return err
	}
	shift := dst.layout.Offset() - src.layout.Offset()
	to, from := dst.held(0, dst.Len()), src.held(0, src.Len())
	shifted := dst.store == src.store && shift != 0 && max(shift, -shift) < src.Len()
	inPlace := to.Same(from) && dst.layout.Matches(&src.layout)
	if shifted || to.Overlaps(from) && !inPlace {
		return fault.Invalid("dst and src overlap, but are not the same elements")
	}
	return nil
}

// either returns a unless it is nil, so that a call with one nil array still finds its team.
func either(a, b *Array) *Array {
	if a != nil {
		return a
	}
	return b
}

// firstError is cmp.Or for errors. Comparing them generically would cost a small call 2% of its time.
func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
