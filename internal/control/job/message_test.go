package job

import (
	"bytes"
	"context"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/rankfold/rankfold/internal/control/bus"
)

func samples() []message {
	cards := Card{Instance: 9, Body: []byte{0x80}}.appendTo(nil)
	return []message{
		{Kind: kindHello, Rank: 2, Instance: 9, Size: 3, Cards: cards, Age: 100},
		{Kind: kindWithdrawn, Rank: 1, Instance: 9},
		{Kind: kindCalling, Round: 1},
		{Kind: kindWaiting, Ranks: packRanks([]int{2, 1 << 31}), Text: "a note"},
		{Kind: kindRefused, Text: "a reason"},
		{Kind: kindEnding},
		{Kind: kindRoster, Session: 5, Size: 3, First: 2, Cards: cards},
		{Kind: kindBeat, Rank: 1},
		{Kind: kindGoodbye, Rank: 1},
		{Kind: kindNotice, Failure: Lost, Ranks: packRanks([]int{1, 1, 7}), Except: 4},
		{Kind: kindNotice, Failure: Aborted, Ranks: packRanks([]int{1}), Team: RootTeam, Call: 2},
		{Kind: kindRollCall, Team: RootTeam, Call: 1, Instance: 9},
		{Kind: kindAnswer, Rank: 1, Team: RootTeam, Call: 1, Arrived: true},
	}
}

// Rules: WIRE-2.
func TestMessagesSurviveEncodingAndNoPartOfOneDecodes(t *testing.T) {
	for _, m := range samples() {
		data := m.encode()
		if got, err := decode(data); err != nil || !reflect.DeepEqual(*got, m) {
			t.Errorf("%+v came back as %+v, %v", m, got, err)
		}
		for n := range data {
			if _, err := decode(data[:n]); err == nil {
				t.Errorf("%d bytes of %+v decode", n, m)
			}
		}
	}
}

// Rules: WIRE-2, WIRE-11.
func TestTheLargestMessagesFit(t *testing.T) {
	long := Notice{Failure: Aborted, Ranks: make([]int, 1<<16), Text: strings.Repeat("é", maxText)}.message()
	page := message{Kind: kindRoster, Attempt: strings.Repeat("9", 64), Cards: make([]byte, maxPage)}
	for _, m := range []message{long, page} {
		if got, err := decode(m.encode()); err != nil || !utf8.ValidString(got.Text) {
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
	"an unknown failure": (&message{Kind: kindNotice, Failure: "odd"}).encode(),
	"too many ranks":     (&message{Ranks: make([]byte, 4*maxListed+4)}).encode(),
	"too long":           (&message{Cards: make([]byte, maxMessage)}).encode(),
}

// Rules: WIRE-2.
func TestMalformedMessagesAreRefused(t *testing.T) {
	for name, data := range malformed {
		if m, err := decode(data); err == nil {
			t.Errorf("%s decodes as %+v", name, m)
		}
	}
}

func allocated() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

// FuzzControl hands two messages to a rank 0 and a rank 1, while they wait for rank 2 or
// once all have met. Nothing may crash or hang them, and no message cost more than 1 MiB.
func FuzzControl(f *testing.F) {
	all := samples()
	for i, m := range all {
		f.Add(m.encode(), all[(i+1)%len(all)].encode(), false)
		f.Add(m.encode(), m.encode(), true)
	}
	f.Add(malformed["huge bytes"], malformed["a huge map"], true)
	f.Fuzz(func(t *testing.T, first, second []byte, met bool) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			jobs := threeRanks(ctx, t, met)
			go jobs[0].Absent(RootTeam, 1, []int{0, 1, 2}, true, nil)
			for _, data := range [][]byte{first, second} {
				before := allocated()
				if m, err := decode(data); err == nil {
					for _, j := range jobs {
						if m.Session == 0 { // no fuzzer would guess it
							m.Session = j.Session()
						}
						j.handle(m)
					}
				}
				if cost := allocated() - before; cost > 1<<20 {
					t.Errorf("a message cost %d bytes", cost)
				}
			}
			time.Sleep(2 * time.Second)
		})
	})
}

// threeRanks returns the ranks of a job of three, or if they are not to meet, the first two.
func threeRanks(ctx context.Context, t *testing.T, met bool) (jobs []*Job) {
	shared := new(bus.Memory)
	for rank := 0; rank < 2 || met && rank < 3; rank++ {
		j, err := Open(shared, Config{Name: "test", Rank: rank, Size: 3, Silence: time.Minute, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { j.Close(context.Background(), false) })
		go func() { _, _ = j.Meet(ctx, 0, nil) }()
		jobs = append(jobs, j)
	}
	time.Sleep(100 * time.Millisecond)
	if met != (jobs[1].Session() != 0) {
		t.Fatalf("met is not %t", met)
	}
	return jobs
}
