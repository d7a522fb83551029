package job

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/internal/control/flatmap"
)

// Version is the version of the wire protocol. Ranks of different versions refuse each other.
const Version = 2

const (
	maxMessage = 60 << 10 // below the smallest max_payload that a server may have
	maxText    = 2 << 10
	maxListed  = 4096 // ranks in one message
)

// A kind is what a control message is for. spec/wire.md describes each.
type kind string

const (
	kindHello     kind = "hello"
	kindWithdrawn kind = "withdrawn"
	kindCalling   kind = "calling"
	kindWaiting   kind = "waiting"
	kindRefused   kind = "refused"
	kindEnding    kind = "ending"
	kindRoster    kind = "roster"
	kindBeat      kind = "beat"
	kindGoodbye   kind = "goodbye"
	kindNotice    kind = "notice"
	kindTally     kind = "tally"
	kindResend    kind = "resend"
	kindInquiry   kind = "inquiry"
	kindRollCall  kind = "roll-call"
	kindAnswer    kind = "answer"
	kindRoll      kind = "roll"
)

// A message is any control message: a flat MessagePack map without the unused fields.
type message struct {
	Version  int    `msgpack:"version"`
	Kind     kind   `msgpack:"kind"`
	Attempt  string `msgpack:"attempt"`
	Session  uint64 `msgpack:"session"`
	Rank     int    `msgpack:"rank"`
	Instance uint64 `msgpack:"instance"`

	Size  int    `msgpack:"size"`
	Age   int64  `msgpack:"age"` // milliseconds since the sender began to join
	Round int    `msgpack:"round"`
	First int    `msgpack:"first"`
	Cards []byte `msgpack:"cards"`

	Constants string `msgpack:"constants"`

	Failure Failure `msgpack:"failure"`
	Team    uint64  `msgpack:"team"`
	Call    uint64  `msgpack:"call"`
	Ranks   []byte  `msgpack:"ranks"` // little-endian uint32s
	Late    []byte  `msgpack:"late"`  // likewise
	Text    string  `msgpack:"text"`
	Except  uint64  `msgpack:"except"` // a session that the notice does not concern
	Number  uint64  `msgpack:"number"` // among the notices of broken teams that a rank has announced
	Arrived bool    `msgpack:"arrived"`
}

func (m *message) encode() []byte {
	m.Version = Version
	if len(m.Text) > maxText {
		m.Text = strings.ToValidUTF8(m.Text[:maxText-3], "") + "..."
	}
	return flatmap.Encode(m)
}

var errMalformed = errors.New("malformed control message")

func decode(data []byte) (*message, error) {
	if len(data) > maxMessage {
		return nil, errMalformed
	}
	var m message
	if err := flatmap.Decode(data, &m); err != nil {
		return nil, err
	}
	if m.Rank < 0 || m.First < 0 || max(len(m.Text), len(m.Constants)) > maxText || max(len(m.Ranks), len(m.Late)) > 4*maxListed || m.Kind == kindNotice && !m.Failure.known() {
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
