package exchange

import (
	"cmp"
	"slices"

	"github.com/rankfold/rankfold/internal/memory/view"
)

// Payloads merge only in the order of the ranks, and the ranks of a host need not be neighbours in
// that order. So where hosts go first, a message is a bundle of pieces, each the merged payload of
// some consecutive ranks. Pieces join as soon as they are neighbours. With ranks placed in blocks
// a host sends one piece, and with ranks dealt round-robin one for each rank.
//
// Where the grouping would show in the result, only the pieces join that are siblings in rounds.go.
// So the bits never depend on where the ranks are.

// A pieceHeader precedes each piece in a message. The body is padded to a multiple of 8 bytes.
type pieceHeader struct {
	firstRank, endRank uint32
	length             int
	start, end         int // the leaves that the body stands for
}

const pieceHeaderSize = 32

type piece struct {
	pieceHeader
	body   []byte
	source int // the rank that it came from
}

// A bundle is the pieces that a rank has, as the payload of its messages.
type bundle struct {
	rank, size int
	payload    divisible // the caller's, which meanwhile serves to merge pieces
	traits
	peer int   // that the current message is from or for
	err  error // a message was malformed

	pieces, selected []piece // in the order of the ranks
	bodies, message  []byte
}

// begin takes this rank's payload as its first piece.
func (b *bundle) begin(p divisible) {
	b.payload, b.traits, b.err, b.bodies = p, p.traits(), nil, b.bodies[:0]
	b.pieces = append(b.pieces[:0], b.save(uint32(b.rank), uint32(b.rank+1)))
}

// save returns the payload's contents as a piece.
func (b *bundle) save(firstRank, endRank uint32) piece {
	start, end, body := b.payload.contents()
	return piece{pieceHeader{firstRank, endRank, len(body), start, end}, b.keep(body), b.rank}
}

// keep returns a copy that is valid until begin.
func (b *bundle) keep(body []byte) []byte {
	at := len(b.bodies)
	b.bodies = appendPadded(b.bodies, body)
	return b.bodies[at : at+len(body)]
}

func padded(length int) int { return (length + 7) &^ 7 }

func appendPadded(dst, body []byte) []byte {
	var zeros [8]byte
	return append(append(dst, body...), zeros[:padded(len(body))-len(body)]...)
}

func (b *bundle) canJoin(left, right *pieceHeader) bool {
	return left.endRank == right.firstRank &&
		(b.anyGrouping || areSiblings(int(left.firstRank), int(left.endRank), int(right.endRank), b.size))
}

// merge adds a piece to the payload.
func (b *bundle) merge(p *piece, onLeft bool) {
	if b.payload.accepts(p.start, p.end, p.length, onLeft) {
		b.payload.absorb(p.start, p.end, p.body, onLeft)
	} else {
		b.err = ErrProtocol
	}
}

// joinAll replaces pieces by the fewest that they can be joined into.
func (b *bundle) joinAll(pieces []piece) []piece {
	for {
		joined := pieces[:0]
		for rest := pieces; len(rest) > 0; {
			n := 1
			for n < len(rest) && b.canJoin(&rest[n-1].pieceHeader, &rest[n].pieceHeader) {
				n++
			}
			joined = append(joined, b.join(rest[:n]))
			rest = rest[n:]
		}
		if len(joined) == len(pieces) {
			return joined
		}
		pieces = joined
	}
}

func (b *bundle) join(neighbours []piece) piece {
	if len(neighbours) == 1 {
		return neighbours[0]
	}
	b.payload.restart(neighbours[0].start)
	for i := range neighbours {
		b.merge(&neighbours[i], false)
	}
	return b.save(neighbours[0].firstRank, neighbours[len(neighbours)-1].endRank)
}

// allBut returns the pieces that did not come from source, joined, and keeps the pieces as they were.
func (b *bundle) allBut(source int) []piece {
	b.selected = append(b.selected[:0], b.pieces...)
	return b.joinAll(slices.DeleteFunc(b.selected, func(p piece) bool { return p.source == source }))
}

// contents gives a peer all that this rank has. For a prefix it leaves out what came from that peer,
// and keeps its own pieces apart, since every rank must in the end cut the whole at its own place.
func (b *bundle) contents() (start, end int, body []byte) {
	var pieces []piece
	if b.prefix {
		pieces = b.allBut(b.peer)
	} else {
		b.pieces = b.joinAll(b.pieces)
		pieces = b.pieces
	}
	b.message = b.message[:0]
	for i := range pieces {
		b.message = append(b.message, view.Of(&pieces[i].pieceHeader)...)
		b.message = appendPadded(b.message, pieces[i].body)
	}
	return 0, 0, b.message
}

func (b *bundle) accepts(_, _, length int, _ bool) bool {
	return length%8 == 0 && length <= b.size*(pieceHeaderSize+padded(b.longest))
}

func (b *bundle) absorb(_, _ int, message []byte, _ bool) {
	for len(message) > 0 {
		if len(message) < pieceHeaderSize {
			b.err = ErrProtocol
			return
		}
		h, rest := *view.At[pieceHeader](message), message[pieceHeaderSize:]
		if h.length < 0 || h.length > len(rest) || h.firstRank >= h.endRank || int(h.endRank) > b.size {
			b.err = ErrProtocol
			return
		}
		if b.isWhole(&h) && !b.prefix { // the outcome, on its way down
			b.pieces = b.pieces[:0]
		}
		b.pieces = append(b.pieces, piece{h, b.keep(rest[:h.length]), b.peer})
		message = rest[padded(h.length):]
	}
	slices.SortFunc(b.pieces, func(p, q piece) int { return cmp.Compare(p.firstRank, q.firstRank) })
}

func (b *bundle) isWhole(h *pieceHeader) bool { return h.firstRank == 0 && int(h.endRank) == b.size }

// finish leaves in the payload what the rounds of rounds.go would have: it starts from the piece
// that holds this rank, and takes in the others from the inside out.
func (b *bundle) finish() error {
	var core piece
	var others []piece
	if b.prefix {
		core = b.pieces[slices.IndexFunc(b.pieces, func(p piece) bool { return p.source == b.rank })]
		others = b.allBut(b.rank)
	} else {
		b.pieces = b.joinAll(b.pieces)
		core, others = b.pieces[0], b.pieces[1:]
	}
	b.payload.restart(core.start)
	b.merge(&core, false)
	for len(others) > 0 {
		i := slices.IndexFunc(others, func(p piece) bool {
			return b.canJoin(&p.pieceHeader, &core.pieceHeader) || b.canJoin(&core.pieceHeader, &p.pieceHeader)
		})
		if i < 0 {
			return ErrProtocol
		}
		next := &others[i]
		b.merge(next, next.firstRank < core.firstRank)
		core.firstRank, core.endRank = min(core.firstRank, next.firstRank), max(core.endRank, next.endRank)
		others = slices.Delete(others, i, i+1)
	}
	if !b.isWhole(&core.pieceHeader) {
		return ErrProtocol
	}
	return b.err
}
