package devicetest

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/rankfold/rankfold/internal/device"
)

func testTranspose(r *rig) {
	r.mixing = false
	for _, size := range []int{1, 2, 3, 4, 8, 12, 16, 24, 32, 48, 1000, 5000} {
		side := func() int { return 1 + r.random.IntN(2+int(math.Sqrt(float64(200_000/size)))) }
		for _, shape := range [][2]int{{0, 3}, {3, 0}, {1, 1}, {1, side()}, {side(), 1}, {7, side()}, {side(), 8}, {side(), side()}, {side(), side()}} {
			r.checkTranspose(shape[0], shape[1], size, 1)
			r.checkTranspose(shape[0], shape[1], size, min(size&-size, 16))
		}
	}
	// Enough for several patches and threads, and to bypass the cache.
	r.checkTranspose(pick(1101, 301), 1024, 8, 8)
	r.checkTranspose(pick(2048, 512), 1030, 4, 4)
	r.checkTransposeSizes()
}

// checkTranspose may leave gaps between the rows, which must keep their filler.
func (r *rig) checkTranspose(rows, columns, size, align int) {
	t := device.Transposition{Rows: rows, Columns: columns, CellBytes: size}
	t.DstStride, t.SrcStride = rows*size+oneOf(r, 0, align, 3*size), columns*size+oneOf(r, 0, align, 3*size)
	r.begin("transposition %+v", t)
	x := noise(max((rows-1)*t.SrcStride+columns*size, 0))
	want := bytes.Repeat([]byte{filler}, max((columns-1)*t.DstStride+rows*size, 0))
	for row := range rows {
		for column := range columns {
			copy(want[column*t.DstStride+row*size:], x[row*t.SrcStride+column*size:][:size])
		}
	}
	dst, src := r.blank(len(want), align), r.upload(x, align)
	r.must(r.dev.Transpose(dst.Span, src.Span, t))
	r.expect(fmt.Sprint("the transpose of ", src), dst, want, 1)
}

func (r *rig) checkTransposeSizes() {
	r.begin("transpositions that do not fit")
	dst, src := r.blank(24, 4), r.upload(noise(24), 4)
	for _, t := range []device.Transposition{
		{Rows: 2, Columns: 3, CellBytes: 4, DstStride: 9, SrcStride: 12},
		{Rows: 2, Columns: 3, CellBytes: 4, DstStride: 8, SrcStride: 13},
		{Rows: 2, Columns: 3, CellBytes: 4, DstStride: 7, SrcStride: 12},
		{Rows: -2, Columns: -3, CellBytes: 4, DstStride: 8, SrcStride: 12},
		{Rows: 1 << 62, Columns: 1 << 62, CellBytes: 4},
	} {
		if err := r.dev.Transpose(dst.Span, src.Span, t); !errors.Is(err, device.ErrSizes) {
			r.fail("%+v returns %v", t, err)
		}
	}
	r.expect("the destination", dst, bytes.Repeat([]byte{filler}, 24), 1)
}
