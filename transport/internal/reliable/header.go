package reliable

import "encoding/binary"

// HeaderSize is the length of the header that starts every packet. It keeps what
// follows aligned to 8 bytes.
const HeaderSize = 40

// A Kind is what a packet is for.
type Kind uint8

// Ack, Gap, Probe and Finish packets are the link's own. The others are numbered and resent.
const (
	Frame  Kind = iota + 1 // a frame of a lane, or the end of one
	Credit                 // only the Released count
	Ack                    // only the Ack
	Gap                    // an Ack, and later packets of this Epoch came before that one
	Probe                  // asks for an Ack, or a Gap if not all before Seq have come
	Finish                 // the sender is leaving and needs nothing more
	Piece                  // a part of a frame, which goes on in the next packet
	Knock                  // the sender holds frames back until the channel is open
	Admit                  // the channel is open, or dropped: frames need not be held back
	Room                   // in Released, the cost of all Early frames that no longer wait for their lanes
)

// A Header is the fixed start of a packet.
type Header struct {
	From  uint32
	Kind  Kind
	Early bool   // the sender of this frame does not know that its lane is open
	Epoch uint16 // how often the sender has gone back to resend; in a Gap, the one seen
	Seq   uint64 // this packet's number, from 0; in a Probe, the next one's
	Ack   uint64 // the sender has received all before this number

	Channel  uint64
	Released uint64 // frames of the channel that the sender is done with
}

// Put writes h to the start of packet.
func (h *Header) Put(packet []byte) {
	le := binary.LittleEndian
	le.PutUint32(packet, h.From)
	packet[4], packet[5] = byte(h.Kind), 0
	if h.Early {
		packet[5] = 1
	}
	le.PutUint16(packet[6:], h.Epoch)
	le.PutUint64(packet[8:], h.Seq)
	le.PutUint64(packet[16:], h.Ack)
	le.PutUint64(packet[24:], h.Channel)
	le.PutUint64(packet[32:], h.Released)
}

// Parse reads the header of packet, and reports whether it has one.
func Parse(packet []byte) (Header, bool) {
	if len(packet) < HeaderSize {
		return Header{}, false
	}
	le := binary.LittleEndian
	h := Header{
		From: le.Uint32(packet), Kind: Kind(packet[4]), Early: packet[5] == 1, Epoch: le.Uint16(packet[6:]),
		Seq: le.Uint64(packet[8:]), Ack: le.Uint64(packet[16:]), Channel: le.Uint64(packet[24:]), Released: le.Uint64(packet[32:]),
	}
	return h, Frame <= h.Kind && h.Kind <= Room && (h.Kind == Frame || h.Kind == Piece) == (len(packet) > HeaderSize)
}
