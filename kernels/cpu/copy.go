package cpu

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/tuning"
)

func (p *processor) Copy(dst, src device.Span) error {
	if err := checkSpans(src.Size(), dst, src); err != nil || dst.Same(src) {
		return err
	}
	p.job = job{dst: dst.Bytes(), x: src.Bytes(), stream: bypassesCache(dst)}
	defer p.clearJob()
	p.run(p.share(src.Size(), src.Size(), tuning.FlatBytes), (*worker).copy)
	return nil
}

func (w *worker) copy(j *job) {
	for lo := w.lo; lo < w.hi; lo += tuning.FlatBytes {
		hi := min(lo+tuning.FlatBytes, w.hi)
		copyTo(j.dst[lo:hi], j.x[lo:hi], j.stream)
	}
	if j.stream {
		active.fence()
	}
}

func (p *processor) CopyBlocks(dst device.Span, dstStride int, src device.Span, srcStride, size, count int) error {
	if !dst.OnHost() || !src.OnHost() {
		return errNotOnHost
	}
	if err := device.CheckBlocks(dst, dstStride, src, srcStride, size, count); err != nil || size == 0 || count == 0 {
		return err
	}
	p.job = job{dst: dst.Bytes(), dstStride: dstStride, x: src.Bytes(), stride: srcStride, blockSize: size}
	defer p.clearJob()
	p.run(p.share(count, count*size, 1), (*worker).copyBlocks)
	return nil
}

func (w *worker) copyBlocks(j *job) {
	if w.lo < w.hi { // an empty share may start past the end of the spans
		layout.CopyStrided(j.dst[w.lo*j.dstStride:], j.dstStride, j.x[w.lo*j.stride:], j.stride, w.hi-w.lo, j.blockSize)
	}
}

// bypassesCache reports whether dst belongs to a buffer so large that writing it through
// the cache would only read it from memory first, and push out what is still of use.
func bypassesCache(dst device.Span) bool {
	return dst.Whole() >= tuning.StreamBytes && active.stream != nil
}

// copyTo copies src to dst. Streaming stores need a fence before others may read them.
func copyTo(dst, src []byte, stream bool) {
	if head := toLine(dst); stream && len(src) >= head+lineBytes {
		tail := head + (len(src)-head)&^(lineBytes-1)
		copy(dst[:head], src)
		active.stream(dst[head:tail], src[head:tail], nil)
		dst, src = dst[tail:], src[tail:]
	}
	copy(dst, src)
}
