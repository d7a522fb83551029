// Package arrayfile saves and loads a shared array as one NumPy .npy file, which does not depend
// on the rank count, the layout or the devices. Each rank reads or writes its own share, so
// the file must be on a file system that all ranks see. Arrays may be views, and on GPUs.
//
// Every function is collective, and behaves as if a barrier stood before and after it.
//
// # Failures
//
// What is wrong with a file on any rank is an error on every rank, and does not break the team.
// So a program can look for a checkpoint and go on without one:
//
//	err := arrayfile.LoadInto(ctx, grid, "grid.npy")
//	if errors.Is(err, fs.ErrNotExist) {
//		err = grid.Fill(initial)
//	}
//
// A file is [fs.ErrNotExist] only if rank 0 does not find it. If rank 0 does, and another
// rank sees none or another, that is [collective.ErrMismatch].
package arrayfile

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
)

// Save replaces the file at path with the elements of a, in one dimension. The file is on the
// disk when Save returns. Until then it is the previous one, whole, even if the job is killed.
// An existing file keeps its permissions, and a symbolic link is followed.
//
// The elements first go to a hidden file in the same folder. If all ranks are killed, that
// stays until the next Save to the same path.
func Save[T collective.Number](ctx context.Context, path string, a *collective.Array[T]) error {
	if erased(a) == nil {
		return errNoArray
	}
	return arrayio.Save(ctx, path, erased(a), elem.Of[T]().Type, nil)
}

// SaveShaped is [Save] in any number of dimensions, of which the last changes fastest, as in C. A
// shape that does not hold exactly the elements of a is [collective.ErrInvalid].
func SaveShaped[T collective.Number](ctx context.Context, path string, a *collective.Array[T], shape ...int) error {
	if erased(a) == nil {
		return errNoArray
	}
	first, err := agree.First(ctx, a.Team(), shape)
	if err != nil {
		return err
	}
	count := 1
	for _, n := range shape {
		count *= n // a shape that overflows this is refused when its header is made
	}
	if !slices.Equal(shape, first) {
		err = agree.Differs("the shape", fmt.Sprint(shape), fmt.Sprint(first))
	} else if count != a.Len() {
		err = fault.Invalid("the shape %v does not hold the array's %d elements", shape, a.Len())
	}
	if err := agree.On(ctx, a.Team(), err); err != nil {
		return err
	}
	return arrayio.SaveShaped(ctx, path, erased(a), elem.Of[T]().Type, shape, nil)
}

// Load returns a new host array with the elements of a file, laid out as opts say. Elements of
// several dimensions come in the order of NumPy's ravel. A file whose type is not T is
// [collective.ErrInvalid]: nothing is converted.
func Load[T collective.Number](ctx context.Context, team *collective.Team, path string, opts ...collective.ArrayOption) (*collective.Array[T], error) {
	file, err := open[T](ctx, team, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	a, err := collective.NewArray[T](ctx, team, file.Len(), opts...)
	if err != nil {
		return nil, err
	}
	if err := file.ReadInto(ctx, erased(a), file.Type(), nil); err != nil {
		_ = a.Free(ctx) // if the team is broken, its end frees the array
		return nil, err
	}
	return a, nil
}

// LoadInto fills an existing array with the elements of a file, which has its type and length. A
// file that is missing or has another type or length leaves dst as it was.
func LoadInto[T collective.Number](ctx context.Context, dst *collective.Array[T], path string) error {
	if erased(dst) == nil {
		return errNoArray
	}
	file, err := open[T](ctx, dst.Team(), path)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.Len() != dst.Len() {
		err = fault.Invalid("%s has %d elements, and the array %d", path, file.Len(), dst.Len())
	}
	if err := agree.On(ctx, dst.Team(), err); err != nil {
		return err
	}
	return file.ReadInto(ctx, erased(dst), file.Type(), nil)
}

// Info describes the elements of a file.
type Info struct {
	Len  int    // over all dimensions
	Type string // as the command line spells it, such as "float64" or "bfloat16"
}

// Stat describes the file at path, without reading its elements.
func Stat(ctx context.Context, team *collective.Team, path string) (Info, error) {
	info, _, err := StatShaped(ctx, team, path)
	return info, err
}

// StatShaped is [Stat] that also returns the file's dimensions, of which a scalar has none. They are
// NumPy's shape, whether the file is in C or in Fortran order.
func StatShaped(ctx context.Context, team *collective.Team, path string) (info Info, shape []int, err error) {
	file, err := arrayio.Open(ctx, team, path)
	if err != nil {
		return Info{}, nil, err
	}
	defer file.Close()
	return Info{Len: file.Len(), Type: file.Type().String()}, file.Shape(), nil
}

func open[T collective.Number](ctx context.Context, team *collective.Team, path string) (*arrayio.File, error) {
	file, err := arrayio.Open(ctx, team, path)
	if err != nil {
		return nil, err
	}
	if want := elem.Of[T]().Type; file.Type() != want {
		err = fault.Invalid("%s holds %v, not %v", path, file.Type(), want)
	}
	if err := agree.On(ctx, team, err); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

var errNoArray = fault.Invalid("the array is nil or was not made by package collective")

func erased[T collective.Number](a *collective.Array[T]) *engine.Array {
	return (*engine.Typed[T])(a).Erased()
}
