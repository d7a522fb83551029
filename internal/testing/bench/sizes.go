package bench

import (
	"fmt"
	"strconv"
	"strings"
)

// The largest size, and the most rows. Their product fits an int.
const (
	MaxBytes = 1 << 40
	MaxRows  = 1 << 20
)

var units = []string{"B", "KiB", "MiB", "GiB"}

// ParseSizes reads a comma-separated list of sizes, such as 8 or 64KiB, and of sweeps, such
// as 8..1MiB, which double from the first size for as long as the second allows.
func ParseSizes(list string) (sizes []int, err error) {
	for item := range strings.SplitSeq(list, ",") {
		from, to, sweep := strings.Cut(item, "..")
		if !sweep {
			to = from
		}
		first, last := parseSize(from), parseSize(to)
		if first < 1 || last < first {
			return nil, fmt.Errorf("%.80q is neither a size from 1 to %s, such as 64KiB, nor a rising sweep, such as 8..1MiB", item, FormatSize(MaxBytes))
		}
		for size := first; size <= last; size *= 2 {
			sizes = append(sizes, size)
		}
	}
	return sizes, nil
}

// parseSize returns 0 unless text is a size within the limit.
func parseSize(text string) int {
	for power, unit := range units {
		n, err := strconv.Atoi(strings.TrimSuffix(text, unit))
		if err == nil && n > 0 && n <= MaxBytes>>(10*power) {
			return n << (10 * power)
		}
	}
	return 0
}

// FormatSize writes a size in the largest unit that divides it.
func FormatSize(bytes int) string {
	power := 0
	for ; bytes > 0 && bytes%1024 == 0 && power < len(units)-1; power++ {
		bytes /= 1024
	}
	return strconv.Itoa(bytes) + units[power]
}
