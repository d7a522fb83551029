package cpu

import "github.com/rankfold/rankfold/internal/memory/view"

// taggedSize is the size of a partial that pairs a value with an index or a count.
const taggedSize = 16

// untag returns the value and the tag of partial i.
func untag[A number](partials []byte, i int) (A, int64) {
	partial := partials[i*taggedSize:][:taggedSize]
	return view.As[A](partial)[0], view.As[int64](partial)[1]
}

// setTagged writes partial i, with zeros for padding.
func setTagged[A number](partials []byte, i int, v A, tag int64) {
	partial := partials[i*taggedSize:][:taggedSize]
	words := view.As[int64](partial)
	words[0], words[1] = 0, tag
	view.As[A](partial)[0] = v
}
