package cpu

// sumSegments is segmentTotals for add. It starts each total from -0, which changes no sum.
func sumSegments[T number](totals, x []T, lengths []uint16) {
	var zero T
	for i, length := range lengths {
		run, total := x[:length], -zero
		x = x[length:]
		if rest := run[len(run)&^7:]; len(rest) > 0 {
			total = sumFew(rest)
		}
		if len(run)&8 != 0 {
			total = sum8(run[len(run)&^15:]) + total
		}
		for end := len(run) &^ 15; end > 0; end &= end - 1 {
			total = sumBlock(run[end&(end-1):end]) + total
		}
		totals[i] = total
	}
}

// sumFew folds 1 to 7 values.
func sumFew[T number](x []T) T {
	switch len(x) {
	case 1:
		return x[0]
	case 2:
		return x[0] + x[1]
	case 3:
		return (x[0] + x[1]) + x[2]
	case 4:
		return sum4(x)
	case 5:
		return sum4(x) + x[4]
	case 6:
		return sum4(x) + (x[4] + x[5])
	}
	return sum4(x) + ((x[4] + x[5]) + x[6])
}

func sum8[T number](run []T) T {
	x := (*[8]T)(run)
	return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]))
}

// sumSegmentPrefixes is segmentPrefixes for add. Each block of a segment, from the right, gets its own
// prefixes, and its total is then added onto all that follows it.
func sumSegmentPrefixes[T number](x []T, lengths []uint16) {
	for _, length := range lengths {
		run := x[:length]
		x = x[length:]
		for end := len(run); end > 0; end &= end - 1 {
			sumPrefixes(run[end&(end-1) : end])
			total, after := run[end-1], run[end:]
			for i, v := range after {
				after[i] = total + v
			}
		}
	}
}
