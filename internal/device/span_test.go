package device

import "testing"

func TestSlicesOfHostAndGPUSpansAgree(t *testing.T) {
	for onHost, whole := range map[bool]Span{true: HostSpan(make([]byte, 100)), false: GPUSpan(0x7000, 100)} {
		s := whole.Slice(10, 60).Slice(10, 30)
		if s.OnHost() != onHost || s.Addr() != whole.Addr()+20 || s.Size() != 20 || s.Whole() != 100 {
			t.Errorf("[20, 40) of %+v is %+v", whole, s)
		}
		if got := cap(s.Bytes()); onHost && got != 20 || !onHost && got != 0 {
			t.Errorf("on host %v: Bytes reaches %d bytes", onHost, got)
		}
		for _, c := range []struct {
			lo, hi         int
			overlaps, same bool
		}{
			{20, 40, true, true}, {20, 39, true, false}, {0, 21, true, false}, {39, 50, true, false},
			{0, 100, true, false}, {0, 20, false, false}, {40, 60, false, false}, {30, 30, false, false},
		} {
			other := whole.Slice(c.lo, c.hi)
			if s.Overlaps(other) != c.overlaps || other.Overlaps(s) != c.overlaps || s.Same(other) != c.same {
				t.Errorf("on host %v: [20, 40) against [%d, %d): want overlaps %v, same %v", onHost, c.lo, c.hi, c.overlaps, c.same)
			}
		}
	}
}
