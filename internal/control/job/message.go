package job

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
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
	Attempt  string `msgpack:"attempt,omitempty"`
	Session  uint64 `msgpack:"session,omitempty"`
	Rank     int    `msgpack:"rank,omitempty"`
	Instance uint64 `msgpack:"instance,omitempty"`

	Size  int    `msgpack:"size,omitempty"`
	Age   int64  `msgpack:"age,omitempty"` // milliseconds since the sender began to join
	Round int    `msgpack:"round,omitempty"`
	First int    `msgpack:"first,omitempty"`
	Cards []byte `msgpack:"cards,omitempty"`

	Constants string `msgpack:"constants,omitempty"`

	Failure Failure `msgpack:"failure,omitempty"`
	Team    uint64  `msgpack:"team,omitempty"`
	Call    uint64  `msgpack:"call,omitempty"`
	Ranks   []byte  `msgpack:"ranks,omitempty"` // little-endian uint32s
	Late    []byte  `msgpack:"late,omitempty"`  // likewise
	Text    string  `msgpack:"text,omitempty"`
	Except  uint64  `msgpack:"except,omitempty"` // a session that the notice does not concern
	Number  uint64  `msgpack:"number,omitempty"` // among the notices of broken teams that a rank has announced
	Arrived bool    `msgpack:"arrived,omitempty"`
}

func (m *message) encode() []byte {
	m.Version = Version
	if len(m.Text) > maxText {
		m.Text = strings.ToValidUTF8(m.Text[:maxText-3], "") + "..."
	}
	data, err := msgpack.Marshal(m)
	if err != nil {
		panic(err) // the fields are plain values, and the buffer is memory
	}
	return data
}

var errMalformed = errors.New("malformed control message")

func decode(data []byte) (*message, error) {
	if len(data) > maxMessage || !isFlatMap(data) {
		return nil, errMalformed
	}
	var m message
	if err := msgpack.Unmarshal(data, &m); err != nil {
		return nil, err
	}
	if m.Rank < 0 || m.First < 0 || max(len(m.Text), len(m.Constants)) > maxText || max(len(m.Ranks), len(m.Late)) > 4*maxListed || m.Kind == kindNotice && !m.Failure.known() {
		return nil, errMalformed
	}
	return &m, nil
}

// isFlatMap reports whether data is one map of scalars, strings and bytes, all of which
// are really there. The decoder itself believes any length, and nests without limit.
func isFlatMap(data []byte) bool {
	rest := bytes.NewReader(data)
	decoder := msgpack.NewDecoder(rest)
	if len(data) == 0 || !msgpcode.IsFixedMap(data[0]) && data[0] != msgpcode.Map16 {
		return false
	}
	pairs, err := decoder.DecodeMapLen()
	for i := 0; err == nil && i < 2*pairs; i++ {
		err = skipScalar(decoder, rest)
	}
	return err == nil && rest.Len() == 0
}

func skipScalar(decoder *msgpack.Decoder, rest *bytes.Reader) error {
	code, err := decoder.PeekCode()
	switch {
	case err != nil:
		return err
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		n, err := decoder.DecodeBytesLen()
		if err != nil || n > rest.Len() {
			return errMalformed
		}
		_, err = rest.Seek(int64(n), io.SeekCurrent)
		return err
	case msgpcode.IsFixedNum(code), code == msgpcode.False, code == msgpcode.True,
		msgpcode.Uint8 <= code && code <= msgpcode.Int64:
		return decoder.Skip()
	}
	return errMalformed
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
