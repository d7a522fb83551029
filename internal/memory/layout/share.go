package layout

// A Share is where one rank's elements lie in a window, a buffer that holds a range
// of the array in global order. All fields count bytes.
type Share struct {
	start  int // where the first run starts
	first  int // the length of the first run, which may be short of a block
	block  int
	stride int // from one block to the next
	size   int // the length of all runs together
}

// Share returns rank's share of the window [lo, hi), whose elements have elemSize bytes.
func (l *Layout) Share(rank, lo, hi, elemSize int) Share {
	count := l.Count(rank, lo, hi)
	if count == 0 {
		return Share{}
	}
	first := l.GlobalIndex(rank, l.Count(rank, 0, lo))
	_, _, run := l.Locate(first)
	return Share{
		start: (first - lo) * elemSize, first: min(run, count) * elemSize, size: count * elemSize,
		block: l.block * elemSize, stride: l.block * l.ranks * elemSize,
	}
}

// Size returns the bytes in the share.
func (s Share) Size() int { return s.size }

// Spread copies the rank's elements from packed to their places in window.
func (s Share) Spread(window, packed []byte) {
	for _, b := range s.Blocks() {
		if b.Count > 0 {
			CopyStrided(window[b.Start:], b.Stride, packed, b.Size, b.Count, b.Size)
			packed = packed[b.Count*b.Size:]
		}
	}
}

// Collect copies the rank's elements from their places in window to packed.
func (s Share) Collect(packed, window []byte) {
	for _, b := range s.Blocks() {
		if b.Count > 0 {
			CopyStrided(packed, b.Size, window[b.Start:], b.Stride, b.Count, b.Size)
			packed = packed[b.Count*b.Size:]
		}
	}
}

// Blocks are runs of one size at even distances in a window.
type Blocks struct{ Start, Stride, Size, Count int }

// Blocks returns the share as its first run, its whole blocks and its last run. Any may be missing.
func (s Share) Blocks() (blocks [3]Blocks) {
	if s.size > 0 {
		blocks[0] = Blocks{s.start, s.first, s.first, 1}
	}
	if rest := s.size - s.first; rest > 0 {
		whole, last := rest/s.block, rest%s.block
		blocks[1] = Blocks{s.second(), s.stride, s.block, whole}
		blocks[2] = Blocks{s.second() + whole*s.stride, last, last, min(last, 1)}
	}
	return blocks
}

// second returns where the second run starts.
func (s Share) second() int { return s.start + s.first - s.block + s.stride }
