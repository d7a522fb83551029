package membership

import (
	"encoding/hex"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func readSpec(t *testing.T) string {
	text, err := os.ReadFile("../../../spec/wire.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Rules: WIRE-2.
func TestTheSpecificationListsEveryFieldInOrderWithItsType(t *testing.T) {
	types := map[reflect.Kind]string{
		reflect.Int: "integer", reflect.Int64: "integer", reflect.Uint64: "integer",
		reflect.String: "string", reflect.Slice: "bytes", reflect.Bool: "boolean",
	}
	var want []string
	for field := range reflect.TypeFor[Message]().Fields() {
		want = append(want, "| `"+field.Tag.Get("msgpack")+"` | "+types[field.Type.Kind()]+" |")
	}
	_, section, _ := strings.Cut(readSpec(t), "**[WIRE-2]**")
	table := strings.Split(section, "\n\n")[1]
	got := regexp.MustCompile("(?m)^\\| `\\w+` \\| \\w+ \\|").FindAllString(table, -1)
	if !slices.Equal(got, want) {
		t.Errorf("spec/wire.md has\n%q\nand the code\n%q", got, want)
	}
}

// knownRun plays the run that the specification's known answers come from. It returns each message
// as its subject, a space, and its bytes in hexadecimal.
func knownRun() (sent []string) {
	config := Config{Name: "demo", Attempt: "0", Size: 2, Silence: 10 * time.Second, Constants: Constants{"b.Y": 20, "a.X": 1}}
	config.Instance = 0x0123456789abcdef
	zero := New(config, epoch)
	config.Rank, config.Instance = 1, 0xbeef
	now := epoch.Add(20 * time.Millisecond)
	one := New(config, now)
	carry := func(from *Machine, to *Machine) {
		for _, p := range published(from) {
			p.Message.Version = Version
			sent = append(sent, p.Subject+" "+hex.EncodeToString(p.Message.Encode()))
			to.Receive(now, &p.Message)
		}
	}
	zero.Meet(epoch, 0, []byte("\x81\xa4host\x07"))
	carry(zero, zero) // calling, and a hello
	carry(zero, zero) // waiting
	one.Meet(now, 0, []byte("\x81\xa4host\xcd\x01\x2c"))
	carry(one, zero)
	carry(zero, one)
	one.Tick(now.Add(250 * time.Millisecond))
	one.Announce(Notice{Failure: Aborted, Ranks: []int{1}, Team: RootTeam, Call: 2, Text: "no"})
	one.Close(true)
	carry(one, zero)
	return sent
}

// Rules: WIRE-1, WIRE-2, WIRE-4.
func TestTheKnownAnswersAreWhatRanksSend(t *testing.T) {
	_, block, _ := strings.Cut(readSpec(t), "```wire\n")
	block, _, _ = strings.Cut(block, "```")
	answers := strings.Split(block, "\n\n")
	if len(answers) < 6 {
		t.Fatalf("spec/wire.md has %d known answers", len(answers))
	}
	sent := knownRun()
	for _, answer := range answers {
		comment, rest, _ := strings.Cut(answer, "\n")
		words := strings.Fields(rest)
		if !slices.Contains(sent, words[0]+" "+strings.Join(words[1:], "")) {
			t.Errorf("%s: no rank sent that, but:\n%s", comment, strings.Join(sent, "\n"))
		}
	}
}
