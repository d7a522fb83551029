package status

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/flatmap"
)

// Rules: WIRE-33.
func TestTheLargestReportFitsInAMessage(t *testing.T) {
	all := Set(slices.Repeat([]byte{0xff}, env.MaxRanks/8))
	long := strings.Repeat("é", 1000)
	r := Report{Attempt: strings.Repeat("a", 64), Size: env.MaxRanks, Missing: all, SharedMemory: all, TLS: all, TCP: all, NATS: all}
	r.Host = Shorten(long)
	r.AddTeam(Team{ID: 3, Members: all, Failure: long})
	for id := range uint64(10_000) {
		r.AddTeam(Team{ID: id, Calls: id, Name: "Barrier"})
	}
	got, err := DecodeReport(flatmap.Encode(&r))
	if err != nil || !reflect.DeepEqual(*got, r) {
		t.Fatalf("the report does not come back: %v", err)
	}
	if teams := got.Teams(); len(teams) < 100 || len(teams[0].Members.Below(env.MaxRanks)) != env.MaxRanks {
		t.Errorf("it holds %d teams", len(teams))
	}
}

// Rules: WIRE-33.
func TestTheSpecificationHasEveryKey(t *testing.T) {
	text, err := os.ReadFile("../../../spec/wire.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "\n## Status")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, message := range []reflect.Type{reflect.TypeFor[Query](), reflect.TypeFor[Report](), reflect.TypeFor[Team]()} {
		for _, field := range reflect.VisibleFields(message) {
			if key := field.Tag.Get("msgpack"); !field.Anonymous && !strings.Contains(section, "`"+key+"`") {
				t.Errorf("spec/wire.md lacks the key %q of a %s", key, message.Name())
			}
		}
	}
}
