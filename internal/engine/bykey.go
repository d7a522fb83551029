package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// ReduceByKey returns new arrays of the distinct keys and of their results, with this rank's parts on
// gpu, or if that is nil on the host.
func (t *Team) ReduceByKey(ctx context.Context, o Operator, gpu device.GPU, keys Keys, values *Buffer, options Option) (distinct, results *Array, err error) {
	sig := o.signature(signature.ReduceByKey, 0, options.options)
	sig.Root = signature.KeyedRoot(keys.Type, options.width)
	resolved, invalid := o.resolve(sig.Kind, op.Plain, op.Tree, options.options)
	err = t.run(ctx, sig, firstError(invalid, checkPairs(keys, values, options.width, o.Size)), func(c *call) error {
		return c.inSteps(keys.siteOr(gpu), func(s site) {
			k := keyed{site: s, op: resolved, width: options.width}
			k.keys, k.values = device.Words{Type: keys.Type, Span: s.bring(keys.Buffer)}, s.bring(values)
			k.trace()
			distinct, results = k.group().intoArrays(o.Info, gpu)
			s.traceGroups(distinct, results)
		})
	})
	if err != nil {
		return nil, nil, err
	}
	return distinct, results, nil
}

// intoArrays is collective, and makes arrays in the default layout for all ranks' keys and results.
func (g *groups) intoArrays(e *elem.Info, gpu device.GPU) (keys, results *Array) {
	var owned offsets
	owned.lay(gatherAll(g.site, g.keys.Len()))
	create := func(e *elem.Info, n int) (a *Array) {
		g.do(func() (err error) {
			l := layout.Even(n, g.size)
			a, err = g.create(e, &l, l.Count(g.rank, 0, n), Buffer{GPU: gpu}, true)
			return err
		})
		return a
	}
	keys = create(&elem.Info{Type: g.keys.Type, Size: g.keys.Type.Size()}, owned.total())
	results = create(e, owned.total()*g.width)
	if !g.ok() {
		return nil, nil
	}
	elementsOf := func(rank int) extent { return owned.extent(rank).times(g.width) }
	room := g.roomFor(results, elementsOf(g.rank))
	g.fold(room, device.Span{})
	g.storeRanges(results, room, elementsOf)
	g.storeRanges(keys, g.keys.Span, owned.extent)
	return keys, results
}
