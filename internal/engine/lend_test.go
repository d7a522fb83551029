package engine_test

import (
	"bytes"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A ledger counts what the strict lanes of a job were lent.
type ledger struct{ lent, givenBack, changed, aimed atomic.Int64 }

// A strictLane is a lane.Borrower that takes all its liberties: it spoils whatever it is aimed at,
// and looks at what it was lent once more when it gives it back.
type strictLane struct {
	lane.Lane
	*ledger
	reserved, aim []byte
	loans, copies [][]byte
}

func (l *strictLane) Reserve(n int) []byte {
	l.reserved = l.Lane.Reserve(n)
	return l.reserved
}

func (l *strictLane) CommitFrom(src []byte) {
	l.lent.Add(1)
	l.loans, l.copies = append(l.loans, src), append(l.copies, bytes.Clone(src))
	copy(l.reserved, src)
	l.Commit()
}

func (l *strictLane) GiveBack() {
	for i, src := range l.loans {
		l.givenBack.Add(1)
		if !bytes.Equal(src, l.copies[i]) {
			l.changed.Add(1)
		}
	}
	l.loans, l.copies = nil, nil
}

func (l *strictLane) Aim(dst []byte) {
	clear(dst)
	if l.aimed.Add(1)%2 == 0 {
		l.aim = dst
	}
}

func (l *strictLane) Withdraw() { l.aim = nil }

func (l *strictLane) Peek() []byte {
	frame := l.Lane.Peek()
	if frame == nil || len(frame) != len(l.aim) {
		return frame
	}
	copy(l.aim, frame)
	return l.aim
}

func (l *strictLane) Release() {
	l.aim = nil
	l.Lane.Release()
}

func TestCallsLendOnlyWhatStaysAndTakeItBack(t *testing.T) {
	for i, hosts := range orShort([]string{"ab", "abc", "aabb"}, []string{"ab"}) {
		scenarios, random := randomScenarios(uint64(i), len(hosts), 12, 300_000), rand.New(rand.NewPCG(2, uint64(i)))
		for range 12 {
			scenarios = append(scenarios, eachScenario(random, len(hosts), float32Sum, 40_000+random.IntN(9_000)))
		}
		var l ledger
		succeedOn(t, hosts, play(onHost, scenarios), func(_ int, network *placed) {
			network.topology.Frame = tuning.LeastLent
			network.wrap = func(_ int, plain lane.Lane) lane.Lane { return &strictLane{Lane: plain, ledger: &l} }
		})
		if l.lent.Load() == 0 || l.aimed.Load() == 0 || l.givenBack.Load() != l.lent.Load() || l.changed.Load() != 0 {
			t.Errorf("hosts %s: %d frames aimed, %d lent, %d given back, %d of them changed",
				hosts, l.aimed.Load(), l.lent.Load(), l.givenBack.Load(), l.changed.Load())
		}
	}
}
