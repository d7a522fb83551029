package membership

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func samples() []Message {
	cards := Card{Instance: 9, Body: []byte{0x80}}.appendTo(nil)
	return []Message{
		{Kind: KindHello, Rank: 2, Instance: 9, Size: 3, Cards: cards, Age: 100},
		{Kind: KindWithdrawn, Rank: 1, Instance: 9},
		{Kind: KindCalling, Round: 1},
		{Kind: KindWaiting, Ranks: packRanks([]int{2, 1 << 31}), Text: "a note"},
		{Kind: KindRefused, Text: "a reason"},
		{Kind: KindEnding},
		{Kind: KindRoster, Session: 5, Size: 3, First: 2, Cards: cards},
		{Kind: KindBeat, Rank: 1},
		{Kind: KindGoodbye, Rank: 1},
		{Kind: KindNotice, Failure: Lost, Ranks: packRanks([]int{1, 1, 7}), Except: 4},
		{Kind: KindNotice, Failure: Aborted, Ranks: packRanks([]int{1}), Team: RootTeam, Call: 2},
		{Kind: KindRollCall, Team: RootTeam, Call: 1, Instance: 9},
		{Kind: KindAnswer, Rank: 1, Team: RootTeam, Call: 1, Arrived: true},
		{Kind: KindInquiry, Rank: 1, Team: RootTeam, Call: 1, Failure: Aborted},
		{Kind: KindRoll, Rank: 1, Team: RootTeam, Call: 1, Late: packRanks([]int{2})},
		{Kind: KindTally, Rank: 1, First: 1, Number: 1 << 63},
		{Kind: KindResend, Rank: 1, Number: 1},
	}
}

// Rules: WIRE-2.
func TestMessagesSurviveEncodingAndNoPartOfOneDecodes(t *testing.T) {
	for _, m := range samples() {
		data := m.Encode()
		m.Version = Version
		if got, err := Decode(data); err != nil || !reflect.DeepEqual(*got, m) {
			t.Errorf("%+v came back as %+v, %v", m, got, err)
		}
		for n := range data {
			if _, err := Decode(data[:n]); err == nil {
				t.Errorf("%d bytes of %+v decode", n, m)
			}
		}
	}
}

// Rules: WIRE-2, WIRE-11.
func TestTheLargestMessagesFit(t *testing.T) {
	long := Notice{Failure: Aborted, Ranks: make([]int, 1<<16), Text: strings.Repeat("é", maxText)}.Message()
	page := Message{Kind: KindRoster, Attempt: strings.Repeat("9", 64), Cards: make([]byte, maxPage)}
	for _, m := range []Message{long, page} {
		if got, err := Decode(m.Encode()); err != nil || !utf8.ValidString(got.Text) {
			t.Errorf("a %s: %v", m.Kind, err)
		}
	}
}

var malformed = map[string][]byte{
	"nothing":            {},
	"an array":           {0x90},
	"a huge map":         {0xdf, 0xff, 0xff, 0xff, 0xff},
	"huge bytes":         []byte("\x81\xa5cards\xc6\xff\xff\xff\xff"),
	"deep nesting":       slices.Concat([]byte("\x81\xa1x"), bytes.Repeat([]byte{0x91}, 50_000), []byte{0}),
	"a trailing byte":    {0x80, 0},
	"a negative rank":    []byte("\x81\xa4rank\xff"),
	"an unknown failure": (&Message{Kind: KindNotice, Failure: "odd"}).Encode(),
	"too many ranks":     (&Message{Ranks: make([]byte, 4*maxListed+4)}).Encode(),
	"too long":           (&Message{Cards: make([]byte, maxMessage)}).Encode(),
}

// Rules: WIRE-2.
func TestMalformedMessagesAreRefused(t *testing.T) {
	for name, data := range malformed {
		if m, err := Decode(data); err == nil {
			t.Errorf("%s decodes as %+v", name, m)
		}
	}
}
