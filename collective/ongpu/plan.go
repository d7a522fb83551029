package ongpu

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/engine"
)

// Fetch is [collective.Plan.Fetch] into a buffer. The elements are packed and unpacked on the GPU. With
// both [collective.InMySync] and [collective.OutMySync], what crosses between ranks passes through the host.
func Fetch[T any](ctx context.Context, p *collective.Plan[T], dst gpu.Buffer[T], a *collective.Array[T], opts ...collective.Option) error {
	return (*engine.TypedPlan[T])(p).Erased().Fetch(ctx, buffer(dst), (*engine.Typed[T])(a).Erased(), engine.Merge(opts))
}
