package cpu

// sumSegments is segmentTotals for add. It starts each total from -0, which changes no sum.
func sumSegments[T number](totals, x []T, b bounds) {
	var zero T
	for i := range b.count() {
		n := b.length(i)
		if n == 0 {
			totals[i] = 0
			continue
		}
		run, total := x[:n], -zero
		x = x[n:]
		if n&7 != 0 {
			if n&1 != 0 {
				total = run[n-1]
			}
			if n&2 != 0 {
				total = (run[n&^3] + run[n&^3+1]) + total
			}
			if n&4 != 0 {
				total = sum4(run[n&^7:][:4]) + total
			}
		}
		if n&8 != 0 {
			total = sum8(run[n&^15:][:8]) + total
		}
		if n >= 16 {
			total = sumBlocksOnto(run[:n&^15], total)
		}
		totals[i] = total
	}
}

// sumBlocksOnto adds the blocks of x, of 16 values or more, onto the left of total.
func sumBlocksOnto[T number](x []T, total T) T {
	if n := len(x); n&16 != 0 {
		total = sum8(x[n-16:]) + sum8(x[n-8:]) + total
	}
	for end := len(x) &^ 31; end > 0; end &= end - 1 {
		total = sumLongBlock(x[end&(end-1):end]) + total
	}
	return total
}

// sumLongBlock is sumBlock for 32 values or more.
func sumLongBlock[T number](x []T) T {
	if n := len(x); n > 64 {
		return sumLongBlock(x[:n/2]) + sumLongBlock(x[n/2:])
	}
	total := (sum8(x[:8]) + sum8(x[8:16])) + (sum8(x[16:24]) + sum8(x[24:32]))
	if len(x) == 64 {
		total += (sum8(x[32:]) + sum8(x[40:])) + (sum8(x[48:]) + sum8(x[56:]))
	}
	return total
}

func sum8[T number](run []T) T {
	x := (*[8]T)(run)
	return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]))
}

// sumSegmentPrefixes is segmentPrefixes for add. Each block of a segment, from the right, gets its own
// prefixes, and its total is then added onto all that follows it.
func sumSegmentPrefixes[T number](x []T, b bounds) {
	for segment := range b.count() {
		run := x[:b.length(segment)]
		x = x[len(run):]
		for end := len(run); end > 0; end &= end - 1 {
			sumPrefixes(run[end&(end-1) : end])
			total, after := run[end-1], run[end:]
			for i, v := range after {
				after[i] = total + v
			}
		}
	}
}
