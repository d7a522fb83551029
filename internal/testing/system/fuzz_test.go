package system

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// allocationLimit is what the ranks of a fuzzed job may allocate together, garbage included.
const allocationLimit = 64 << 20

// A damage changes one of the frame-carrying packets that rank 1 sends.
type damage struct {
	packet uint8
	at     uint16 // counted from the start of the packet's header
	patch  []byte
	resize int16
}

func (d damage) applyTo(packet []byte) []byte {
	changed := make([]byte, max(len(packet)+int(d.resize)%4096, 0))
	copy(changed, packet)
	copy(changed[int(d.at)%(len(changed)+1):], d.patch)
	return changed
}

const guard = 0x600d_f00d_5afe_ce11

// guarded makes one-sided requests of an array that lies between guard cells, and requires that those stay.
func guarded(ctx context.Context, t *testing.T, team *collective.Team) error {
	const n = 16
	memory := slices.Repeat([]uint64{guard}, 3*n)
	clear(memory[n : 2*n])
	t.Cleanup(func() {
		if slices.ContainsFunc(slices.Concat(memory[:n], memory[2*n:]), func(cell uint64) bool { return cell != guard }) {
			t.Errorf("rank %d was written to outside its array: %x", team.Rank(), memory)
		}
	})
	a, err := collective.Wrap(ctx, team, memory[n:2*n])
	if err != nil {
		return err
	}
	next := (team.Rank() + 1) % team.Size() * n
	_, err = collective.Atomic(a, next).FetchAdd(ctx, 1)
	return errors.Join(err, a.Put(ctx, make([]uint64, n), next), a.Get(ctx, make([]uint64, n), next),
		collective.PrefixReduce(ctx, a, a, collective.Sum), a.Free(ctx))
}

// moves makes the calls that mixed lacks. Their results are of no interest here.
func moves(ctx context.Context, team *collective.Team) error {
	data, all := values(0, 6000), make([]float64, 6000*team.Size())
	return errors.Join(
		collective.AllReduceRows(ctx, team, all[:3], data[:30], collective.ExactSum),
		collective.AllReduceRows(ctx, team, all[:3000], data, collective.Mean),
		collective.PrefixReduceEach(ctx, team, data[:5], data[:5], collective.Sum),
		collective.ReduceScatter(ctx, team, all[:10], data[:10*team.Size()], collective.Sum),
		collective.Broadcast(ctx, team, data, 1),
		collective.AllGather(ctx, team, all, data),
		collective.AllToAll(ctx, team, all, all),
		collective.Permute(ctx, team, data[:5], data[:5], (team.Rank()+1)%team.Size()),
	)
}

// suffer runs a job of three ranks through d, and returns how many packets it could have hit.
// The job may fail, or get wrong results.
func suffer(t *testing.T, d damage, f func(context.Context, *testing.T, *collective.Team) error) (packets int, errs []error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		n.tap = func(from int, subject string, data []byte) []byte {
			if bytes.Contains(data, view.Bytes([]uint64{guard})) {
				t.Errorf("rank %d sent memory from outside its array", from)
			}
			if from != 1 || !strings.Contains(subject, ".data.") || len(data) == packetHeader {
				return data
			}
			packets++
			if packets == int(d.packet)+1 {
				return d.applyTo(data)
			}
			return data
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		errs = together(3, func(rank int) error {
			m, err := n.join(ctx, rank, 3)
			if err != nil {
				return err
			}
			return jobtest.Serve(ctx, m, func(ctx context.Context, team *collective.Team) error { return f(ctx, t, team) })
		})
	})
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > allocationLimit {
		t.Errorf("%+v made the ranks allocate %d MiB", d, (after.TotalAlloc-before.TotalAlloc)>>20)
	}
	return packets, errs
}

func everything(ctx context.Context, t *testing.T, team *collective.Team) error {
	if err := guarded(ctx, t, team); err != nil {
		return err
	}
	if err := mixed(ctx, team, 0, 500); err != nil {
		return err
	}
	return moves(ctx, team)
}

func word(w uint64) []byte { return binary.LittleEndian.AppendUint64(nil, w) }

// FuzzLiveRank damages a packet's header, or its frame: of an exchange, of bulk data, or of one-sided access.
func FuzzLiveRank(f *testing.F) {
	for packet := range uint8(8) {
		f.Add(packet*12, uint16(packetHeader+8*packet), word(math.MaxInt64), int16(0))
	}
	f.Fuzz(func(t *testing.T, packet uint8, at uint16, patch []byte, resize int16) {
		suffer(t, damage{packet, at, patch, resize}, everything)
	})
}

// Rules: WIRE-15, WIRE-16.
func TestNoDamagedPacketCrashesARankOrReachesOutsideAnArray(t *testing.T) {
	packets, errs := suffer(t, damage{}, everything)
	must(t, errors.Join(errs...))
	if packets > math.MaxUint8 {
		t.Fatalf("a damage cannot reach all %d packets", packets)
	}
	tries := 200
	if isLong() {
		tries = 5000
	} else if testing.Short() || isRaceBuild() {
		tries = 40
	}
	random, failed := rand.New(rand.NewPCG(1, 1)), 0
	for range tries {
		// Headers are words, and the telling values are powers of two and their neighbours.
		d := damage{packet: uint8(random.IntN(packets)), at: uint16(8 * random.IntN(11))}
		switch w := uint64(1)<<random.IntN(65) + uint64(random.IntN(3)-1); random.IntN(8) {
		case 0:
			d.resize = int16(random.IntN(100) - 50)
		case 1:
			d.patch = word(-w)
		default:
			d.patch = word(w)
		}
		if _, errs := suffer(t, d, everything); errors.Join(errs...) != nil {
			failed++
		}
	}
	t.Logf("%d of %d damages to %d packets failed the job", failed, tries, packets)
	if failed == 0 {
		t.Error("the damage did not arrive")
	}
}

// Rules: WIRE-16.
func TestACountThatNoMemoryHoldsIsAnError(t *testing.T) {
	const exchangeHeader = 32
	_, errs := suffer(t, damage{at: packetHeader + exchangeHeader, patch: word(1 << 42)},
		func(ctx context.Context, _ *testing.T, team *collective.Team) error {
			_, _, err := collective.AllGatherV(ctx, team, nil, []float64{1})
			return err
		})
	if err := errors.Join(errs...); err == nil || !strings.Contains(err.Error(), "cannot allocate") {
		t.Errorf("got %v", err)
	}
}
