package folder

import (
	"cmp"
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
)

// Elements that are no numbers have any size, and so straddle the pages by which ranks share out a file.
// Each rank takes an even part of the file instead, and gets or puts its elements wherever they lie.

// windowBytes is about how much is got or put at a time.
const windowBytes = 4 << 20

// A window holds some whole, consecutive elements of an array.
type window struct {
	array *engine.Array
	start int // in bytes
	data  []byte
}

// moveTo makes the window begin at element i, and end before element end at the latest. Its data is stale.
func (w *window) moveTo(i, end int) {
	size := w.array.ElemSize
	n := min(max(windowBytes/size, 1), end-i) * size
	if n > cap(w.data) {
		w.data = make([]byte, n)
	}
	w.start, w.data = i*size, w.data[:n]
}

// read fills dst with the array's bytes from offset at on. Offsets must not go back.
func (w *window) read(ctx context.Context, dst []byte, at int) error {
	for len(dst) > 0 {
		if at >= w.start+len(w.data) {
			i := at / w.array.ElemSize
			w.moveTo(i, w.array.Len())
			if err := w.array.Access(ctx, rma.Get, i, w.data); err != nil {
				return err
			}
		}
		n := copy(dst, w.data[at-w.start:])
		dst, at = dst[n:], at+n
	}
	return nil
}

func saveAsBytes(ctx context.Context, path string, a *engine.Array) error {
	team := (*collective.Team)(a.Team())
	w := window{array: a}
	var failure error
	// Generate begins with collective calls, so every rank's stores are done before any is read.
	err := arrayio.Generate(ctx, team, path, op.Uint8, a.Len()*a.ElemSize, nil, func(at int, piece []byte) {
		if failure == nil {
			failure = w.read(ctx, piece, at)
		}
	})
	return cmp.Or(err, agree.On(ctx, team, failure))
}

func loadFromBytes(ctx context.Context, file *arrayio.File, a *engine.Array) (err error) {
	team := (*collective.Team)(a.Team())
	w := window{array: a}
	lo, hi := arrayio.EvenPart(team, a.Len())
	for i := lo; i < hi && err == nil; i += len(w.data) / a.ElemSize {
		w.moveTo(i, hi)
		err = file.Read(w.data, op.Uint8, w.start)
		if err == nil {
			err = a.Access(ctx, rma.Put, i, w.data)
		}
	}
	return cmp.Or(agree.On(ctx, team, err), team.Barrier(ctx))
}
