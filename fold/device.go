package fold

import (
	"sync"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// A workspace is a device, and the scratch of one call on it.
type workspace struct {
	dev           device.Device
	cover         tree.Cover
	total, result device.Scratch
}

var workspaces = sync.Pool{New: func() any { return &workspace{dev: cpu.New(1)} }}

func builtin[T any](kind op.Kind, form op.Form) *op.Op {
	return cpu.Builtin(kind, elem.Of[T]().Type, form, op.Tree)
}

func spanOf[T any](x []T) device.Span { return device.HostSpan(view.Bytes(x)) }

func reduce[T Number](kind op.Kind, form op.Form, x, y []T) T {
	o, w := builtin[T](kind, form), workspaces.Get().(*workspace)
	result := w.result.Sized(o.ResultSize)
	w.cover.Reset(o.Rule(1), 0)
	must(w.dev.Fold(o, &w.cover, spanOf(x), spanOf(y)))
	if len(x) == 0 {
		o.Empty(result)
	} else {
		o.Finish(result, w.cover.Total(w.total.Sized(o.PartialSize)), len(x))
	}
	v := *view.At[T](result)
	workspaces.Put(w)
	return v
}

func scan(o *op.Op, dst, src device.Span) {
	w := workspaces.Get().(*workspace)
	w.cover.Reset(o.Rule(1), 0)
	must(w.dev.Scan(o, &w.cover, dst, src, false))
	workspaces.Put(w)
}

// must is for the device, which refuses only what the types and the checks of lengths rule out.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
