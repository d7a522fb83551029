package membership

import (
	"bytes"
	"encoding/binary"
)

// A Card is what a rank tells all others while they join.
type Card struct {
	Instance uint64 // of the rank; 0 marks an empty place in a roster
	Body     []byte // for the transports, which write it with package flatmap
}

// MaxCardBody is the length that the body of a card may have.
const MaxCardBody = 4 << 10

const (
	cardHeader = 10       // the instance, and the length of the body
	maxPage    = 56 << 10 // bytes of cards in one message
)

func (c Card) equal(other Card) bool {
	return c.Instance == other.Instance && bytes.Equal(c.Body, other.Body)
}

func (c Card) appendTo(packed []byte) []byte {
	packed = binary.LittleEndian.AppendUint64(packed, c.Instance)
	packed = binary.LittleEndian.AppendUint16(packed, uint16(len(c.Body)))
	return append(packed, c.Body...)
}

// packPage packs as many of cards as fit in one message, and returns how many that is.
func packPage(cards []Card) (packed []byte, count int) {
	for count < len(cards) && len(packed)+cardHeader+len(cards[count].Body) <= maxPage {
		packed = cards[count].appendTo(packed)
		count++
	}
	return packed, count
}

// unpackCards returns the cards that lie end to end in packed, or nil if any is malformed.
func unpackCards(packed []byte) []Card {
	var cards []Card
	for len(packed) > 0 {
		if len(packed) < cardHeader {
			return nil
		}
		instance := binary.LittleEndian.Uint64(packed)
		end := cardHeader + int(binary.LittleEndian.Uint16(packed[8:]))
		if instance == 0 || end > len(packed) || end > cardHeader+MaxCardBody {
			return nil
		}
		cards = append(cards, Card{Instance: instance, Body: packed[cardHeader:end:end]})
		packed = packed[end:]
	}
	return cards
}
