package device

import "errors"

// ErrSizes is what a device returns, having written nothing, for spans that are too
// short, differ in size, or end within an element.
var ErrSizes = errors.New("the spans' sizes do not fit the call")

// CheckBlocks returns ErrSizes unless both spans of a CopyBlocks hold their blocks.
func CheckBlocks(dst Span, dstStride int, src Span, srcStride, size, count int) error {
	if size < 0 || count < 0 || !dst.holds(dstStride, size, count) || !src.holds(srcStride, size, count) {
		return ErrSizes
	}
	return nil
}

// holds reports whether count blocks fit in s without overlapping each other. It divides,
// since a product could overflow.
func (s Span) holds(stride, size, count int) bool {
	if size == 0 || count == 0 {
		return true
	}
	return size <= s.size && (count == 1 || stride >= size && count-1 <= (s.size-size)/stride)
}
