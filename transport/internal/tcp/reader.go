package tcp

import (
	"errors"

	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// stagingSize is what one read takes between packets. A small packet comes whole in it, and the
// bulk of a large one is read straight into its own buffer. Copying this much takes about as long as a second
// read: with 4 KiB, 16 KiB there and back took 1.07 times as long. tuning.MostInHead must be more.
const stagingSize = 24 << 10

// A packetReader cuts a stream's bytes into packets. It does no I/O: its user reads into room,
// and calls advance.
type packetReader struct {
	frame    int // the most data that a packet may have
	placeFor func(reliable.Header) []byte
	deliver  func(h reliable.Header, buffer *reliable.Buffer, place []byte)

	staging [stagingSize]byte
	staged  int // the bytes in staging, fewer than a header's

	// The packet whose data is arriving, if missing is not empty.
	header  reliable.Header
	buffer  *reliable.Buffer
	place   []byte // the caller's memory, if the data goes there instead
	missing []byte
}

var errMalformed = errors.New("a packet is malformed")

// room returns where the next bytes go. It is never empty.
func (r *packetReader) room() []byte {
	if r.isMidway() {
		return r.missing
	}
	return r.staging[r.staged:]
}

// isMidway reports whether the data of a packet is incomplete.
func (r *packetReader) isMidway() bool { return len(r.missing) > 0 }

// advance takes the first n bytes of room, and delivers each packet that they complete.
// After an error, the stream makes no more sense.
func (r *packetReader) advance(n int) error {
	if r.isMidway() {
		r.fill(n)
		return nil
	}
	rest := r.staging[:r.staged+n]
	for len(rest) >= reliable.HeaderSize {
		r.header = reliable.ParseHeader(rest)
		rest = rest[reliable.HeaderSize:]
		size := int(r.header.Prefix)
		if size > r.frame || !r.header.Allows(size) || r.header.Kind == reliable.Piece {
			return errMalformed
		}
		r.begin(size)
		copied := copy(r.missing, rest)
		rest = rest[copied:]
		r.fill(copied)
	}
	r.staged = copy(r.staging[:], rest)
	return nil
}

// begin finds room for the data of the packet whose header has just come.
func (r *packetReader) begin(size int) {
	if size > 0 {
		r.buffer = reliable.NewBuffer(size)
	}
	r.missing = r.buffer.Bytes()
	if size >= tuning.LeastLent {
		r.place = r.placeFor(r.header)
	}
	if r.place != nil {
		r.missing = r.place
	}
}

// withdraw has a packet that is arriving in place go on in its buffer.
func (r *packetReader) withdraw() {
	if r.place != nil {
		arrived := copy(r.buffer.Bytes(), r.place[:len(r.place)-len(r.missing)])
		r.place, r.missing = nil, r.buffer.Bytes()[arrived:]
	}
}

func (r *packetReader) fill(n int) {
	r.missing = r.missing[n:]
	if len(r.missing) == 0 {
		buffer, place := r.buffer, r.place
		r.buffer, r.place, r.missing = nil, nil, nil
		r.deliver(r.header, buffer, place)
	}
}
