package membership

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/internal/control/flatmap"
)

// Version is the version of the wire protocol. Ranks of different versions refuse each other.
const Version = 3

const (
	maxMessage = 60 << 10 // below the smallest max_payload that a server may have
	maxText    = 2 << 10
	maxListed  = 4096 // ranks in one list
)

// A Kind is what a control message is for.
type Kind string

// The kinds of message. spec/wire.md says what each means, and which fields it has.
const (
	KindHello     Kind = "hello"
	KindWithdrawn Kind = "withdrawn"
	KindCalling   Kind = "calling"
	KindWaiting   Kind = "waiting"
	KindRefused   Kind = "refused"
	KindEnding    Kind = "ending"
	KindRoster    Kind = "roster"
	KindBeat      Kind = "beat"
	KindGoodbye   Kind = "goodbye"
	KindNotice    Kind = "notice"
	KindTally     Kind = "tally"
	KindResend    Kind = "resend"
	KindInquiry   Kind = "inquiry"
	KindRollCall  Kind = "roll-call"
	KindAnswer    Kind = "answer"
	KindRoll      Kind = "roll"
)

// A Message is any control message. The fields that its kind does not use are zero, and are not sent.
type Message struct {
	Version  int    `msgpack:"version"`
	Kind     Kind   `msgpack:"kind"`
	Attempt  string `msgpack:"attempt"`
	Session  uint64 `msgpack:"session"`
	Rank     int    `msgpack:"rank"`
	Instance uint64 `msgpack:"instance"`

	Size      int    `msgpack:"size"`
	Age       int64  `msgpack:"age"` // milliseconds since the sender began to join
	Round     int    `msgpack:"round"`
	First     int    `msgpack:"first"` // the rank of a page's first card, or the oldest notice that is kept
	Cards     []byte `msgpack:"cards"`
	Constants string `msgpack:"constants"`

	Failure Failure `msgpack:"failure"`
	Team    uint64  `msgpack:"team"`
	Call    uint64  `msgpack:"call"`
	Ranks   []byte  `msgpack:"ranks"` // little-endian uint32s
	Late    []byte  `msgpack:"late"`  // little-endian uint32s
	Text    string  `msgpack:"text"`
	Except  uint64  `msgpack:"except"` // a session that a launcher's notice does not concern
	Number  uint64  `msgpack:"number"` // counts the notices of broken teams that one rank has announced
	Arrived bool    `msgpack:"arrived"`
}

// Encode returns the message as it travels, with this version and with its text cut to the limit.
func (m Message) Encode() []byte {
	m.Version = Version
	if len(m.Text) > maxText {
		m.Text = strings.ToValidUTF8(m.Text[:maxText-3], "") + "..."
	}
	return flatmap.Encode(&m)
}

var errMalformed = errors.New("malformed control message")

// Decode returns the message in data, which may be any bytes.
func Decode(data []byte) (*Message, error) {
	if len(data) > maxMessage {
		return nil, errMalformed
	}
	var m Message
	if err := flatmap.Decode(data, &m); err != nil {
		return nil, err
	}
	negative := m.Rank < 0 || m.First < 0
	tooLong := max(len(m.Text), len(m.Constants)) > maxText || max(len(m.Ranks), len(m.Late)) > 4*maxListed
	if negative || tooLong || m.Kind == KindNotice && !m.Failure.isKnown() {
		return nil, errMalformed
	}
	return &m, nil
}

func packRanks(ranks []int) []byte {
	var packed []byte
	for _, rank := range ranks[:min(len(ranks), maxListed)] {
		packed = binary.LittleEndian.AppendUint32(packed, uint32(rank))
	}
	return packed
}

// unpackRanks returns the distinct ranks below size, in ascending order.
func unpackRanks(packed []byte, size int) []int {
	var ranks []int
	for ; len(packed) >= 4; packed = packed[4:] {
		if rank := int(binary.LittleEndian.Uint32(packed)); rank < size {
			ranks = append(ranks, rank)
		}
	}
	slices.Sort(ranks)
	return slices.Clone(slices.Compact(ranks)) // a notice is kept, so it gets no spare room
}
