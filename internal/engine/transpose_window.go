package engine

import (
	"iter"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// tilings are the boxes of a matrix that one rank has for another.
type tilings []layout.Tiling

// share yields the tiles that fall to one of so many rounds.
func (boxes tilings) share(round, rounds int) iter.Seq[layout.Box] {
	return func(yield func(layout.Box) bool) {
		for _, tiles := range boxes {
			for i := tiles.Len() * round / rounds; i < tiles.Len()*(round+1)/rounds; i++ {
				if !yield(tiles.At(i)) {
					return
				}
			}
		}
	}
}

// A tileWindow holds the tiles that a rank sends in a round, or those that it receives. They lie end to
// end, in the order of their peers.
type tileWindow struct {
	site
	room   device.Span
	byPeer []tilings
	rounds int
	sizes  []int
}

// windowFor returns a window in scratch that is large enough for every round.
func (s site) windowFor(byPeer []tilings, rounds int) *tileWindow {
	w := &tileWindow{site: s, byPeer: byPeer, rounds: rounds, sizes: make([]int, len(byPeer))}
	most := 0
	for round := range rounds {
		most = max(most, sum(w.sizesIn(round)))
	}
	w.room = s.take(most)
	return w
}

// sizesIn returns each peer's bytes in a round. They are valid until it is called again.
func (w *tileWindow) sizesIn(round int) []int {
	clear(w.sizes)
	for peer, boxes := range w.byPeer {
		for tile := range boxes.share(round, w.rounds) {
			w.sizes[peer] += tile.Size()
		}
	}
	return w.sizes
}

// tiles yields those of a round, each with its room.
func (w *tileWindow) tiles(round int) iter.Seq2[layout.Box, device.Span] {
	return func(yield func(layout.Box, device.Span) bool) {
		at := 0
		for _, boxes := range w.byPeer {
			for tile := range boxes.share(round, w.rounds) {
				if !yield(tile, w.room.Slice(at, at+tile.Size())) {
					return
				}
				at += tile.Size()
			}
		}
	}
}
