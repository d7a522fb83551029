package reliable

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// An end is a link, the packets on their way to it, and what it has delivered.
type end struct {
	Link
	inbound       []Header
	queued, taken uint64
	transmitted   int
}

func (e *end) transmit(to *end, copies func() int) {
	for e.Ready() {
		h := e.Next().Header
		if h.Kind == Credit {
			e.transmitted++
		}
		to.inbound = append(to.inbound, slices.Repeat([]Header{h}, copies())...)
	}
}

func (e *end) receive(t *testing.T, i int) {
	t.Helper()
	h := e.inbound[i]
	e.inbound = slices.Delete(e.inbound, i, i+1)
	if e.Receive(h, 0) {
		if h.Count != e.taken {
			t.Fatalf("delivered packet %d in place of %d", h.Count, e.taken)
		}
		e.taken++
	}
}

func (e *end) send() {
	e.Send(Packet{Header: Header{Kind: Credit, Count: e.queued}})
	e.queued++
}

// Rules: WIRE-8.
func TestEveryPacketArrivesOnceAndInOrder(t *testing.T) {
	const packets = 60
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		loss := random.Float64() * 0.4
		copies := func() int {
			if random.Float64() < loss {
				return 0
			}
			return 1 + random.IntN(20)/19
		}
		var ends [2]end
		for step := 0; ends[0].taken+ends[1].taken < 2*packets || !ends[0].Delivered() || !ends[1].Delivered(); step++ {
			if step > 1e6 {
				t.Fatalf("seed %d: stuck at %+v", seed, ends)
			}
			side := random.IntN(2)
			e := &ends[side]
			switch action := random.IntN(10); {
			case action == 0:
				e.Tick()
			case action == 1 && e.queued < packets:
				e.send()
			case len(e.inbound) > 0:
				e.receive(t, min(random.IntN(12)/10, len(e.inbound)-1))
			}
			e.transmit(&ends[1-side], copies)
		}
	}
}

// Rules: WIRE-9.
func TestASlowPeerGetsNothingTwiceAndAtMostAWindow(t *testing.T) {
	var sender, receiver end
	once := func() int { return 1 }
	for range 3 * Window {
		sender.send()
	}
	for range 1000 {
		sender.Tick()
		sender.transmit(&receiver, once)
	}
	if sender.transmitted != Window {
		t.Fatalf("%d packets in flight, want %d", sender.transmitted, Window)
	}
	for len(receiver.inbound) > 0 {
		receiver.receive(t, 0)
		receiver.transmit(&sender, once)
		for len(sender.inbound) > 0 {
			sender.receive(t, 0)
			sender.transmit(&receiver, once)
		}
	}
	if receiver.taken != 3*Window || sender.transmitted != 3*Window {
		t.Fatalf("%d packets took %d transmissions", receiver.taken, sender.transmitted)
	}
}

func TestSkippedTicksThinOutProbes(t *testing.T) {
	for skips, want := range map[int]int{0: 2 + 40, 3: 2 + 10} {
		sender, receiver := end{Link: Link{ProbeSkips: skips}}, end{}
		sender.send()
		for range 40 * probeEvery {
			sender.Tick()
			sender.transmit(&receiver, func() int { return 1 })
		}
		if probes := len(receiver.inbound) - 1; probes != want {
			t.Errorf("skipping %d gave %d probes, want %d", skips, probes, want)
		}
	}
}

// Both carriers lose and delay packets here, and the sender changes between them at any moment.
//
// Rules: WIRE-8.
func TestFramesArriveOnceAndInOrderWhateverCarriesThem(t *testing.T) {
	const frames, frameSize = 30, 3 * pieceSize
	memory := make([]byte, frameSize)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		sender, receiver := Link{Frame: frameSize}, Link{Frame: frameSize}
		var sizes []int
		for i := range uint64(frames) {
			sizes = append(sizes, 1+random.IntN(frameSize))
			sender.Send(Packet{Header: Header{Kind: Frame, Count: i}, Data: memory[:sizes[i]]})
		}
		var onTheWay [2][]Packet // by the relay, and by streams
		taken, joined := 0, 0
		for step := 0; !sender.Delivered(); step++ {
			if step > 1e6 {
				t.Fatalf("seed %d: stuck after %d frames", seed, taken)
			}
			carrier := random.IntN(2)
			switch action := random.IntN(40); {
			case action == 0 && sender.streaming:
				sender.UseRelay()
			case action == 0:
				sender.UseStream()
			case action < 5:
				sender.Tick()
				receiver.Tick()
			case action < 10 && receiver.Ready():
				sender.Receive(receiver.Next().Header, 0)
			case action < 20 && sender.Ready() && sender.streaming == (carrier == 1):
				onTheWay[carrier] = append(onTheWay[carrier], sender.Next())
			case len(onTheWay[carrier]) > 0:
				p := onTheWay[carrier][0]
				onTheWay[carrier] = onTheWay[carrier][1:]
				if action == 39 || !receiver.Receive(p.Header, len(p.Data)) {
					continue
				}
				if carrier == 1 {
					joined = 0
				}
				joined += len(p.Data)
				if p.Kind == Piece {
					continue
				}
				if int(p.Count) != taken || joined != sizes[taken] {
					t.Fatalf("seed %d: got frame %d with %d bytes, want frame %d with %d", seed, p.Count, joined, taken, sizes[taken])
				}
				taken, joined = taken+1, 0
			}
		}
		if taken != frames {
			t.Fatalf("seed %d: all is acknowledged after %d frames", seed, taken)
		}
	}
}

func FuzzPackets(f *testing.F) {
	valid := make([]byte, HeaderSize)
	(&Header{Kind: Gap, Ack: 1}).Put(valid)
	f.Add(valid)
	f.Fuzz(func(t *testing.T, data []byte) {
		var e, peer end
		for packet := range slices.Chunk(data, HeaderSize) {
			e.send()
			if len(packet) == HeaderSize {
				e.Receive(ParseHeader(packet), 0)
			}
			e.transmit(&peer, func() int { return 0 })
			if e.acked > e.cursor || e.cursor > e.sent || e.acked+uint64(len(e.queue)) != e.queued {
				t.Fatalf("inconsistent link: %+v", e.Link)
			}
		}
	})
}
