package engine

import "github.com/rankfold/rankfold/internal/device"

// pipeline runs the chunks of a large call through three stages: post sends a chunk to
// whoever works on it, work receives it and sends the results, and accept receives those.
// While chunk k is posted, k-1 is worked on and k-2 accepted, so no stage waits for a
// frame that was only just sent.
//
// post and work together may send two frames to each peer. Then the rank furthest
// behind has at most lane.Depth unreleased frames on any lane, so it can always go on.
func (c *call) pipeline(dev device.Device, chunks int, post, work, accept func(chunk int) error) error {
	for step := range chunks + 2 {
		if err := c.interrupted(); err != nil {
			return err
		}
		for lag, stage := range [...]func(int) error{post, work, accept} {
			if chunk := step - lag; stage != nil && 0 <= chunk && chunk < chunks {
				if err := stage(chunk); err != nil {
					return err
				}
			}
		}
	}
	return dev.Wait()
}

// An extent is a range of bytes or of elements.
type extent struct{ at, size int }

// chunk returns the k-th piece of e, which is empty past the end.
func (e extent) chunk(k, step int) extent {
	skipped := min(k*step, e.size)
	return extent{e.at + skipped, min(step, e.size-skipped)}
}

func (e extent) end() int { return e.at + e.size }

// of returns the part of s that e covers, counting in units of unit bytes.
func (e extent) of(s device.Span, unit int) device.Span { return s.Slice(e.at*unit, e.end()*unit) }

func chunksIn(size, step int) int { return (size + step - 1) / step }
