package engine

import (
	"context"

	"github.com/rankfold/rankfold/internal/engine/signature"
)

// SortInSteps sorts the ranks' pairs by the steps that the calls by key use, and copies the result to
// sortedKeys and sortedValues.
func (t *Team) SortInSteps(ctx context.Context, sortedKeys, sortedValues *Buffer, keys Keys, values *Buffer, valueBytes, bits int) error {
	return t.run(ctx, &signature.Signature{Kind: signature.SortByKey}, nil, func(c *call) error {
		return c.inSteps(keys.GPU, func(s site) {
			sorted := s.sortAcrossRanks(s.sortLocally(pairs{keys.Type, keys.Span, values.Span, valueBytes}, bits), bits)
			s.copy(sortedKeys, s.buffer(sorted.keys))
			s.copy(sortedValues, s.buffer(sorted.values))
		})
	})
}

// MostScratch returns the most bytes of scratch that any call has had at once, on each device together.
func (t *Team) MostScratch() (bytes int) {
	for _, a := range t.call.devices.arenas {
		bytes += a.peak
	}
	return bytes
}
