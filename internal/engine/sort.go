package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// Sort puts the elements of a in ascending order.
func Sort(ctx context.Context, a *Array, options signature.Options) error {
	if a == nil {
		return errNoArray
	}
	sig := a.signature(signature.Sort, nil)
	sig.Options = options.Sent()
	return a.team.run(ctx, &sig, firstError(sig.Kind.Check(options), a.checkLive()), func(c *call) error {
		return c.sortArrays(a, nil)
	})
}

// SortByKey is Sort of keys, in which each of the values goes where its key does.
func SortByKey(ctx context.Context, keys, values *Array, options signature.Options) error {
	a := either(values, keys)
	if a == nil {
		return errNoArray
	}
	sig := a.signature(signature.SortByKey, keys)
	sig.Options = options.Sent()
	if keys != nil {
		sig.Root = signature.KeyedRoot(keys.elem.Type, 0)
	}
	return a.team.run(ctx, &sig, firstError(sig.Kind.Check(options), checkSeparate(keys, values)), func(c *call) error {
		return c.sortArrays(keys, values)
	})
}

// checkSeparate requires a pair of arrays that share no memory.
func checkSeparate(keys, values *Array) error {
	if err := checkPair(keys, values); err != nil {
		return err
	}
	if keys.overlaps(values) {
		return fault.Invalid("the keys and the values overlap")
	}
	return nil
}

// sortArrays is the body of both calls. values may be nil. If either array is on a GPU, so is the work.
func (c *call) sortArrays(keys, values *Array) error {
	gpu := keys.GPU
	if values != nil && gpu == nil {
		gpu = values.GPU
	}
	if err := c.traceSort(keys, values); err != nil {
		return err
	}
	return c.inSteps(gpu, func(s site) {
		keyRuns := s.inRuns(keys)
		if values == nil {
			s.sortRuns(keyRuns, nil)
		} else {
			valueRuns := s.beside(keyRuns, values)
			s.sortRuns(keyRuns, valueRuns)
			s.assign(values, valueRuns)
		}
		s.assign(keys, keyRuns)
	})
}

// beside is collective. It returns a if each rank holds the same elements of it as of runs, or else a
// copy in scratch of which that is so.
func (s site) beside(runs, a *Array) *Array {
	if a.layout.Matches(&runs.layout) {
		return a
	}
	lengths := make([]int, s.size)
	for rank := range lengths {
		lengths[rank] = runs.layout.Count(rank, 0, runs.Len())
	}
	moved := s.on(a.GPU).scratchArray(a.elem, layout.Parts(lengths), a.onOneGPU)
	s.assign(moved, a)
	return moved
}

// sortRuns is collective, and sorts arrays of which each rank holds one run, the same of both.
func (s site) sortRuns(keys, values *Array) {
	if !s.ok() {
		return // the arrays may be scratch that was refused
	}
	ownKeys, ownValues := keys.Local(), Buffer{GPU: s.gpu}
	p := pairs{keyType: keys.elem.Type}
	if values != nil {
		ownValues, p.valueBytes = values.Local(), values.ElemSize
	}
	p.keys, p.values = s.bring(&ownKeys), s.bring(&ownValues)
	s.sortInto(p, p, 0)
	p = s.sortAcrossRanks(p, 0)
	s.copy(&ownKeys, s.buffer(p.keys)) // these cost nothing where bring has made no copy
	s.copy(&ownValues, s.buffer(p.values))
}

// traceSort notes the arrays that a sort reads. Its result is the values if it has any, since they show
// the order of equal keys too.
func (c *call) traceSort(keys, values *Array) error {
	if c.recorder == nil {
		return nil
	}
	result := either(values, keys)
	dev, err := c.devices.on(keys.GPU, result.GPU)
	if err == nil {
		c.traceArrays(dev, result, keys, result)
	}
	return err
}
