package npy

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// typeCodes are NumPy's names, without the byte order. NumPy has no bfloat16 of its own,
// and saves that of ml_dtypes as two raw bytes.
var typeCodes = [op.TypeCount]string{
	op.Int8: "i1", op.Int16: "i2", op.Int32: "i4", op.Int64: "i8",
	op.Uint8: "u1", op.Uint16: "u2", op.Uint32: "u4", op.Uint64: "u8",
	op.Float16: "f2", op.BFloat16: "V2", op.Float32: "f4", op.Float64: "f8",
	op.Complex64: "c8", op.Complex128: "c16",
}

// An encoding is how one element is stored.
type encoding struct {
	elem      op.Type
	bigEndian bool
	boolean   bool // any byte but 0 means 1
}

func parseDescr(descr string) (encoding, error) {
	code := descr
	if strings.IndexAny(descr, "<>|=") == 0 {
		code = descr[1:]
	}
	if i := slices.Index(typeCodes[:], code); i > 0 {
		t := op.Type(i)
		return encoding{elem: t, bigEndian: descr[0] == '>' && t.Size() > 1}, nil
	}
	switch {
	case code == "b1":
		return encoding{elem: op.Uint8, boolean: true}, nil
	case code == "bfloat16":
		return encoding{elem: op.BFloat16, bigEndian: descr[0] == '>'}, nil
	case strings.HasPrefix(code, "O"):
		return encoding{}, errors.New("the array holds pickled Python objects; save it as numbers, as in array.astype('float64')")
	case strings.IndexAny(code, "SU") == 0:
		return encoding{}, errors.New("the array holds strings; save it as numbers, as in array.astype('float64')")
	case strings.IndexAny(code, "Mm") == 0:
		return encoding{}, errors.New("the array holds dates or durations; save it as numbers, as in array.astype('int64')")
	}
	return encoding{}, fmt.Errorf("the array's type %.40q is not supported; save it as another, as in array.astype('float64')", descr)
}

// decode turns stored elements into this machine's, in place.
func (e encoding) decode(b []byte) {
	if e.boolean {
		for i, v := range b {
			b[i] = min(v, 1)
		}
		return
	}
	if !e.bigEndian {
		return
	}
	switch number.Part(e.elem).Size() {
	case 2:
		apply(view.As[uint16](b), bits.ReverseBytes16)
	case 4:
		apply(view.As[uint32](b), bits.ReverseBytes32)
	default:
		apply(view.As[uint64](b), bits.ReverseBytes64)
	}
}

func apply[T any](values []T, f func(T) T) {
	for i, v := range values {
		values[i] = f(v)
	}
}
