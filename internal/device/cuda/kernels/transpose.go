package kernels

import "strconv"

// TransposeFile has the kernels that take TransposeArgs.
const TransposeFile = "transpose"

// TransposeArgs asks for a transpose. The rows and columns are those of Src. The width of a cell and
// the strides are in words.
type TransposeArgs struct {
	Dst, Src                                   uint64
	DstStride, SrcStride, Rows, Columns, Width uint64
}

// Transposer names the kernel for words of 2^wordBits bytes. One that is tiled takes only a width of 1.
func Transposer(wordBits int, tiled bool) string {
	if tiled {
		return "transpose_tiles_" + strconv.Itoa(1<<wordBits)
	}
	return "transpose_words_" + strconv.Itoa(1<<wordBits)
}
