package system

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// A foreignRank is one of two ranks. It follows spec/wire.md, and uses none of the runtime's code.
type foreignRank struct {
	t       *testing.T
	conn    *nats.Conn
	inbox   chan *nats.Msg
	rank    int
	session uint64
}

const foreignInstance = 0x0fe1

type fields = map[string]any

// A heard is the fields that a foreignRank reads.
type heard struct {
	Kind      string `msgpack:"kind"`
	Session   uint64 `msgpack:"session"`
	Rank      int    `msgpack:"rank"`
	Round     int    `msgpack:"round"`
	Cards     []byte `msgpack:"cards"`
	Constants string `msgpack:"constants"`
}

func (f *foreignRank) subscribe(subject string) {
	_, err := f.conn.ChanSubscribe("rankfold.test."+subject, f.inbox)
	must(f.t, err)
}

func (f *foreignRank) publish(subject, kind string, m fields) {
	m["version"], m["kind"], m["attempt"] = 3, kind, "0"
	m["session"], m["rank"], m["instance"] = f.session, f.rank, foreignInstance
	data, err := msgpack.Marshal(m)
	must(f.t, errors.Join(err, f.conn.Publish("rankfold.test."+subject, data)))
}

// await returns the other rank's next message of this kind and round.
func (f *foreignRank) await(kind string, round int) heard {
	for timeout := time.After(watchdog); ; {
		select {
		case m := <-f.inbox:
			var h heard
			must(f.t, msgpack.Unmarshal(m.Data, &h))
			if h.Kind == kind && h.Round == round && h.Rank != f.rank {
				return h
			}
		case <-timeout:
			f.t.Fatalf("no %s of round %d has come", kind, round)
		}
	}
}

// join relies on the server to lose nothing, and so repeats nothing.
func (f *foreignRank) join() {
	body, err := msgpack.Marshal(fields{"host": 12345, "novelty": "ignored"})
	must(f.t, err)
	card := binary.LittleEndian.AppendUint64(nil, foreignInstance)
	card = append(binary.LittleEndian.AppendUint16(card, uint16(len(body))), body...)
	f.subscribe("all")
	f.subscribe("to.fe1")
	f.subscribe("hello")
	for round := range 2 {
		hello := f.await("hello", round)
		if f.rank == 0 {
			f.session = foreignInstance
			f.publish("all", "roster", fields{"size": 2, "round": round, "cards": slices.Concat(card, hello.Cards)})
		} else {
			f.publish("hello", "hello", fields{"size": 2, "round": round, "cards": card, "constants": hello.Constants})
			f.session = f.await("roster", round).Session
		}
	}
}

// Rules: WIRE-4, WIRE-17.
func TestARankWrittenFromTheSpecificationJoinsAndLeaves(t *testing.T) {
	for rank := range 2 {
		t.Run(fmt.Sprint("as rank ", rank), func(t *testing.T) {
			s := natstest.Start(t)
			conn := connect(t, s)
			joined, result := make(chan struct{}), make(chan error, 1)
			go func() {
				result <- serveOn(t, conn, "test", 1-rank, 2, func(ctx context.Context, team *collective.Team) error {
					close(joined)
					return untilBroken(ctx, team)
				})
			}()
			f := &foreignRank{t: t, conn: connect(t, s), inbox: make(chan *nats.Msg, 1024), rank: rank}
			f.join()
			select {
			case <-joined:
			case err := <-result:
				t.Fatal(err)
			}
			f.subscribe(fmt.Sprintf("%x.beat.%d", f.session, 1-rank))
			f.await("beat", 0)
			f.publish("all", "notice", fields{"failure": "left", "ranks": []byte{byte(rank), 0, 0, 0}, "text": "adieu"})
			reportOf(<-result).expect(t, collective.ErrAborted, []int{rank}, "adieu")
		})
	}
}
