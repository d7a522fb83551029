package rma

import (
	"errors"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
)

type requestKind uint8

const (
	putRequest     requestKind = iota + 1 // followed by its data; no reply
	getRequest                            // answered with the data, in as many frames as it takes
	atomicRequest                         // followed by two words; answered with the old value
	fenceRequest                          // answered with an empty replyLast
	signalRequest                         // an atomicRequest with no reply
	gatherRequest                         // followed by places; answered with their elements, in one frame
	scatterRequest                        // followed by places, and then their elements; no reply
	noteRequest                           // a note; no reply
)

// A request starts at a multiple of 8 bytes. A frame holds any number of them.
type request struct {
	kind   requestKind
	detail uint8 // an atomic's operation, the bytes in a place, or a note's kind
	signed uint8
	_      uint8
	size   uint32 // bytes to put or get, of the atomic's word, or of the elements at the places
	id     uint64 // of the array, or of what a note is about
	offset uint64 // in bytes, within the owner's memory; the number of places; or a note's value
}

// bodySize returns the bytes that follow a request, or -1 if it is malformed.
func (r *request) bodySize() int {
	switch r.kind {
	case getRequest, fenceRequest, noteRequest:
		return 0
	case putRequest:
		return padded(int(r.size))
	case atomicRequest, signalRequest:
		return 16
	}
	const mostPlaces = 1 << 24
	switch places := padded(int(r.offset) * int(r.detail)); {
	case r.offset > mostPlaces || r.detail != 4 && r.detail != placeSize:
		return -1
	case r.kind == gatherRequest:
		return places
	case r.kind == scatterRequest:
		return places + padded(int(r.size))
	}
	return -1
}

// places returns those with which a request's body starts, and the rest of that.
func (r *request) places(body []byte) (device.Words, []byte) {
	words := device.Words{Type: op.Int64, Span: device.HostSpan(body[:int(r.offset)*int(r.detail)])}
	if r.detail == 4 {
		words.Type = op.Uint32
	}
	return words, body[padded(words.Size()):]
}

// A reply starts each piece of an answer, at a multiple of 8 bytes. A frame holds any number of them.
type reply struct {
	status replyStatus
	_      [3]uint8
	size   uint32 // of what follows, before its padding
}

type replyStatus uint8

const (
	replyMore   replyStatus = iota // data, and more follows
	replyEmpty                     // no data; a failure follows
	replyLast                      // the last data
	replyFailed                    // the end, and why
	replyFreed                     // the end, for the array is gone
	replyLost                      // before an answer: the id of an array in which an earlier put has failed, and why
)

const (
	requestSize = 24
	replySize   = 8
	placeSize   = 8 // at most. A place counts elements from the start of the owner's memory
)

var errMalformed = errors.New("malformed one-sided message")

func padded(size int) int { return (size + 7) &^ 7 }

// appendPadded appends pieces, each padded to a multiple of 8 bytes.
func appendPadded(frame []byte, pieces ...[]byte) []byte {
	var zeros [8]byte
	for _, piece := range pieces {
		frame = append(append(frame, piece...), zeros[:padded(len(piece))-len(piece)]...)
	}
	return frame
}

func requestOf(kind requestKind, array uint64, offset int, a Atomic) (request, [2]uint64) {
	r := request{kind: kind, detail: uint8(a.Op), size: uint32(a.Size), id: array, offset: uint64(offset)}
	if a.Signed {
		r.signed = 1
	}
	return r, [2]uint64{a.Operand, a.Expected}
}

// atomic is the inverse of requestOf.
func (r *request) atomic(body []byte) Atomic {
	words := view.As[uint64](body)
	return Atomic{Op: AtomicOp(r.detail), Size: int(r.size), Signed: r.signed != 0, Operand: words[0], Expected: words[1]}
}
