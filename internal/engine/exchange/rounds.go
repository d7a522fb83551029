package exchange

import "slices"

// Halve the team, the left half taking the odd rank, and halve the halves, down to single ranks.
// Going back up, all ranks of a group hold the same merged payload. In each round they swap it with
// their counterparts in the sibling group, and the last of the right half also serves the odd rank.
// So there are ceil(log2 ranks) rounds, and a rank sends at most two messages in each.

// A round is what one rank does at one level.
type round struct {
	from   int
	to     []int
	onLeft bool // the sibling group has the lower ranks
}

// nobody stands where a rank is optional.
const nobody = -1

// middleOf returns where the right half of the ranks [lo, hi) starts.
func middleOf(lo, hi int) int { return lo + (hi-lo+1)/2 }

func roundsOf(rank, size int) []round {
	var rounds []round
	for lo, hi := 0, size; hi-lo > 1; {
		middle := middleOf(lo, hi)
		half := middle - lo
		var r round
		switch {
		case rank == hi-1 && hi-middle < half:
			r = round{from: rank - half, to: []int{rank - half, middle - 1}, onLeft: true}
		case rank >= middle:
			r = round{from: rank - half, to: []int{rank - half}, onLeft: true}
		case rank+half < hi:
			r = round{from: rank + half, to: []int{rank + half}}
		default:
			r = round{from: hi - 1}
		}
		rounds = append(rounds, r)
		if r.onLeft {
			lo = middle
		} else {
			hi = middle
		}
	}
	slices.Reverse(rounds)
	return rounds
}

// areSiblings reports whether [first, cut) and [cut, end) are the two halves of a group.
func areSiblings(first, cut, end, size int) bool {
	for lo, hi := 0, size; hi-lo > 1; {
		switch middle := middleOf(lo, hi); {
		case end <= middle:
			hi = middle
		case first >= middle:
			lo = middle
		default:
			return first == lo && cut == middle && end == hi
		}
	}
	return false
}
