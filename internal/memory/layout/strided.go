package layout

import "github.com/rankfold/rankfold/internal/memory/view"

// CopyStrided copies count blocks of size bytes that lie at even distances. Strides are in bytes.
func CopyStrided(dst []byte, dstStride int, src []byte, srcStride, count, size int) {
	strides := dstStride | srcStride
	switch {
	case size == dstStride && size == srcStride:
		copy(dst[:count*size], src[:count*size])
	case size == 1:
		moveEach(dst, dstStride, src, srcStride, count)
	case size == 2 && strides%2 == 0:
		moveEach(view.As[[2]byte](dst), dstStride/2, view.As[[2]byte](src), srcStride/2, count)
	case size == 4 && strides%4 == 0:
		moveEach(view.As[[4]byte](dst), dstStride/4, view.As[[4]byte](src), srcStride/4, count)
	case size == 8 && strides%8 == 0:
		moveEach(view.As[[8]byte](dst), dstStride/8, view.As[[8]byte](src), srcStride/8, count)
	case size == 16 && strides%16 == 0:
		moveEach(view.As[[16]byte](dst), dstStride/16, view.As[[16]byte](src), srcStride/16, count)
	default:
		for i := range count {
			copy(dst[i*dstStride:][:size], src[i*srcStride:])
		}
	}
}

// moveEach is for blocks that fit a register, for which calling copy costs more than the copy.
func moveEach[T any](dst []T, dstStride int, src []T, srcStride, count int) {
	for d, s := 0, 0; count > 0; d, s, count = d+dstStride, s+srcStride, count-1 {
		dst[d] = src[s]
	}
}
