package reliable

import (
	"encoding/binary"

	"github.com/rankfold/rankfold/internal/tuning"
)

// HeaderSize is the length of the header that starts every packet. It keeps what
// follows aligned to 8 bytes.
const HeaderSize = 40

// A large frame crosses the relay in pieces of this size. A NATS server allocates for each message
// that does not lie within one of its reads, and with large ones spends most of its time on that.
const pieceSize = tuning.NATSMessage - HeaderSize

// span returns how many sequence numbers a packet with that much data takes: one for each piece.
// It takes as many on a stream, where it is not cut, so that either carrier can take over from the other.
func span(size int) uint64 { return uint64(max(size-1, 0)/pieceSize + 1) }

// A Kind is what a packet is for.
type Kind uint8

// Ack, Gap, Probe and Finish packets are the link's own. The others are numbered and resent.
const (
	Frame   Kind = iota + 1 // a frame of a lane, or its last piece
	Credit                  // only the Count of released frames
	Ack                     // only the Ack
	Gap                     // an Ack, and later packets of this Epoch came before that one
	Probe                   // asks for an Ack, or a Gap if not all before Seq have come
	Finish                  // the sender is leaving and needs nothing more
	Piece                   // a part of a frame, which goes on in the next packet
	Blocked                 // the sender holds frames back until the channel is open
	Opened                  // the channel is open, or dropped: frames need not be held back
	Refund                  // in Count, the cost of all Early frames that no longer wait for their lanes
	Offer                   // how to reach the sender by a stream
)

func (k Kind) isNumbered() bool { return k != Ack && k != Gap && k != Probe && k != Finish }

// A Header is the fixed start of a packet.
type Header struct {
	// Prefix is what the carrier cannot tell by itself: on the relay the sender's rank, and on a
	// stream the length of the data that follows.
	Prefix uint32
	Kind   Kind
	Early  bool   // the sender of this frame does not know that its lane is open
	Epoch  uint16 // how often the sender has gone back to resend; in a Gap, the one seen
	Seq    uint64 // this packet's number, from 0; in a Probe, the next one's
	Ack    uint64 // the sender has received all before this number

	Channel uint64 // in a Probe, the ID of the last stream that the sender has lost
	Count   uint64 // frames of the channel that the sender has released
}

// Put writes h to the start of packet.
func (h *Header) Put(packet []byte) {
	le := binary.LittleEndian
	le.PutUint32(packet, h.Prefix)
	packet[4], packet[5] = byte(h.Kind), 0
	if h.Early {
		packet[5] = 1
	}
	le.PutUint16(packet[6:], h.Epoch)
	le.PutUint64(packet[8:], h.Seq)
	le.PutUint64(packet[16:], h.Ack)
	le.PutUint64(packet[24:], h.Channel)
	le.PutUint64(packet[32:], h.Count)
}

// ParseHeader reads the start of packet, which has at least HeaderSize bytes.
func ParseHeader(packet []byte) Header {
	le := binary.LittleEndian
	return Header{
		Prefix: le.Uint32(packet), Kind: Kind(packet[4]), Early: packet[5] == 1, Epoch: le.Uint16(packet[6:]),
		Seq: le.Uint64(packet[8:]), Ack: le.Uint64(packet[16:]), Channel: le.Uint64(packet[24:]), Count: le.Uint64(packet[32:]),
	}
}

// Allows reports whether h is of a known kind, and one that may have that much data.
func (h *Header) Allows(size int) bool {
	hasData := h.Kind == Frame || h.Kind == Piece || h.Kind == Offer
	return Frame <= h.Kind && h.Kind <= Offer && hasData == (size > 0)
}
