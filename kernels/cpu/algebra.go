package cpu

import "github.com/rankfold/rankfold/internal/memory/view"

// A binary is an associative function on partials. Its methods are an algebra's loops.
type binary[T any] func(left, right T) T

func algebraOf[T any](f binary[T]) algebra {
	return algebra{f.merge, f.treeTotal, f.treePrefix, f.addCarry, f.runTotal, f.runPrefix, f.tally, f.segmentTotals, f.segmentPrefixes}
}

func (f binary[T]) merge(dst, x, y []byte) {
	out, right := view.As[T](dst), view.As[T](y)
	for i, left := range view.As[T](x) {
		out[i] = f(left, right[i])
	}
}

func (f binary[T]) tally(table []byte, cells []uint32, x []byte) bool {
	totals, values := view.As[T](table), view.As[T](x)
	for i, cell := range cells {
		if int(cell) >= len(totals) {
			return false
		}
		totals[cell] = f(totals[cell], values[i])
	}
	return true
}

func (f binary[T]) treeTotal(dst, x, _ []byte) { view.As[T](dst)[0] = f.total(view.As[T](x)) }

func (f binary[T]) total(block []T) T {
	switch n := len(block); n {
	case 1:
		return block[0]
	case 4:
		return f(f(block[0], block[1]), f(block[2], block[3]))
	default:
		return f(f.total(block[:n/2]), f.total(block[n/2:]))
	}
}

// treePrefix doubles the length of finished runs: each right half takes its left
// half's total.
func (f binary[T]) treePrefix(dst, x, _ []byte) { f.prefixes(view.As[T](dst[:copy(dst, x)])) }

func (f binary[T]) prefixes(out []T) {
	for half := 1; half < len(out); half *= 2 {
		for mid := half; mid < len(out); mid += 2 * half {
			left, right := out[mid-1], out[mid:min(mid+half, len(out))]
			for i, v := range right {
				right[i] = f(left, v)
			}
		}
	}
}

func (f binary[T]) addCarry(dst, x, y []byte) {
	out, carry := view.As[T](dst[:copy(dst, x)]), view.As[T](y)
	for c := len(carry) - 1; c >= 0; c-- {
		for i, v := range out {
			out[i] = f(carry[c], v)
		}
	}
}

// segmentTotals joins the blocks of each segment from the right, where the smallest is.
func (f binary[T]) segmentTotals(dst, x []byte, b bounds) {
	out, in := view.As[T](dst), view.As[T](x)
	for i := range b.count() {
		var total T
		length := b.length(i)
		for end := length; end > 0; end &= end - 1 {
			block := f.total(in[end&(end-1) : end])
			if end < length {
				block = f(block, total)
			}
			total = block
		}
		out[i] = total
		in = in[length:]
	}
}

func (f binary[T]) segmentPrefixes(x []byte, b bounds) {
	in := view.As[T](x)
	for i := range b.count() {
		length := b.length(i)
		f.prefixes(in[:length])
		in = in[length:]
	}
}

// first returns the first prefix of a run that continues from the total in y, if any.
func (f binary[T]) first(v T, y []byte) T {
	if len(y) == 0 {
		return v
	}
	return f(view.As[T](y)[0], v)
}

func (f binary[T]) runTotal(dst, x, y []byte) {
	in := view.As[T](x)
	total := f.first(in[0], y)
	for _, v := range in[1:] {
		total = f(total, v)
	}
	view.As[T](dst)[0] = total
}

func (f binary[T]) runPrefix(dst, x, y []byte) {
	out, in := view.As[T](dst), view.As[T](x)
	total := f.first(in[0], y)
	out[0] = total
	for i := 1; i < len(in); i++ {
		total = f(total, in[i])
		out[i] = total
	}
}
