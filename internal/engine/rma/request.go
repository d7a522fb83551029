package rma

import (
	"errors"

	"github.com/rankfold/rankfold/internal/memory/view"
)

type requestKind uint8

const (
	putRequest    requestKind = iota + 1 // followed by its data; no reply
	getRequest                           // answered with the data, in as many frames as it takes
	atomicRequest                        // followed by two words; answered with the old value
	fenceRequest                         // answered with an empty replyLast
)

// A request starts at a multiple of 8 bytes. A frame holds any number of puts, and
// then at most one request of another kind.
type request struct {
	kind   requestKind
	atomic AtomicOp
	signed uint8
	_      uint8
	size   uint32 // bytes to put or get, or of the atomic's word
	array  uint64
	offset uint64 // in bytes, within the owner's memory
}

// A reply starts each frame of an answer.
type reply struct {
	status replyStatus
	_      [7]uint8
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

var (
	requestSize = view.SizeOf[request]()
	replySize   = view.SizeOf[reply]()

	errMalformed = errors.New("malformed one-sided message")
)

func padded(size int) int { return (size + 7) &^ 7 }
