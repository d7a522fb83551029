package npy

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// An Array is the elements of a file, or one column of them, in the order of NumPy's
// ravel: the last index changes fastest, however the file is laid out. Its methods may
// be called concurrently, unless it is a [Stream]'s.
type Array struct {
	file io.ReaderAt
	encoding
	offset int64 // where the first element starts, in bytes
	shape  []int
	count  int
	axes   []axis // the dimensions longer than 1, merged where the file is in order
}

// An axis is one dimension of a box of elements.
type axis struct {
	count     int
	fileStep  int // elements between neighbours in the file
	indexStep int // elements between neighbours in the array
}

// Open reads the header of a file of size bytes, and checks that exactly the elements it
// announces follow. The file must stay open while the Array is used.
func Open(file io.ReaderAt, size int64) (*Array, error) {
	h, err := readHeader(file, size)
	if err != nil {
		return nil, err
	}
	a := newArray(file, h)
	if err := a.checkSize(size); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Array) checkSize(size int64) error {
	switch want, have := int64(a.count*a.elem.Size()), size-a.offset; {
	case have < want:
		return fmt.Errorf("the file is cut short: %d elements of %v need %d bytes, but %d follow the header", a.count, a.elem, want, have)
	case have > want:
		return fmt.Errorf("%d bytes follow the array's last element; the file is damaged or holds several arrays", have-want)
	}
	return nil
}

func newArray(file io.ReaderAt, h header) *Array {
	a := &Array{file: file, encoding: h.encoding, offset: h.offset, shape: h.shape, count: h.count()}
	if h.fortran && a.count > 1 {
		before := 1
		for _, n := range h.shape {
			if n > 1 {
				a.axes = append(a.axes, axis{n, before, a.count / before / n})
			}
			before *= n
		}
	} else {
		a.axes = []axis{{a.count, 1, 1}}
	}
	return a
}

// Type returns the type of the stored elements. NumPy's bool is Uint8.
func (a *Array) Type() op.Type { return a.elem }

// Len returns the number of elements.
func (a *Array) Len() int { return a.count }

// Shape returns the dimensions, of which a scalar has none.
func (a *Array) Shape() []int { return slices.Clone(a.shape) }

// Column returns column n, counted from 1, of a 2-D array. A 1-D array is its own only column.
func (a *Array) Column(n int) (*Array, error) {
	if len(a.shape) == 1 && n == 1 {
		return a, nil
	}
	if len(a.shape) != 2 {
		return nil, fmt.Errorf("there is no column %d: the array has shape %v, not rows and columns", n, a.shape)
	}
	rows, columns := a.shape[0], a.shape[1]
	if n < 1 || n > columns {
		return nil, fmt.Errorf("there is no column %d: the array has %d, counted from 1", n, columns)
	}
	rowStep, columnStep := columns, 1
	if len(a.axes) == 2 {
		rowStep, columnStep = 1, rows
	}
	column := *a
	column.offset += int64((n - 1) * columnStep * a.elem.Size())
	column.shape, column.count, column.axes = []int{rows}, rows, []axis{{rows, rowStep, 1}}
	return &column, nil
}

// Read fills dst with elements from index at on, converted to t as by number.Convert.
// It reads straight into dst when it can, and otherwise through a few MiB of scratch.
// A short range of a file in Fortran order is scattered all over it, so ask for as much
// at a time as there is room for.
func (a *Array) Read(dst []byte, t op.Type, at int) error {
	if t == op.Opaque || t >= op.TypeCount || len(dst)%t.Size() != 0 {
		return errors.New("the destination must hold whole elements of a numeric type")
	}
	count := len(dst) / t.Size()
	if err := a.checkRange(at, count); err != nil || count == 0 {
		return err
	}
	if t != a.elem || !a.contiguous() {
		g := gather{Array: a, dst: dst, to: t, lo: at, hi: at + count}
		return g.cover(box{axes: a.axes})
	}
	if err := readFull(a.file, dst, a.position(at)); err != nil {
		return err
	}
	a.decode(dst)
	return nil
}

func (a *Array) contiguous() bool { return len(a.axes) == 1 && a.axes[0].fileStep == 1 }

// position returns where the file's element i starts, in bytes.
func (a *Array) position(i int) int64 { return a.offset + int64(i*a.elem.Size()) }

func (a *Array) checkRange(at, count int) error {
	if at < 0 || count < 0 || count > a.count-at {
		return fmt.Errorf("%d elements from index %d do not lie within the file's %d", count, at, a.count)
	}
	return nil
}
