//go:build race

package mesh

import (
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/lane"
)

// The race detector cannot follow order through another process. It would take a put that
// was served before a barrier, and a read after it, for a race. So to the detector every
// frame received comes after every frame sent, as it assumes of sockets.
var order atomic.Uint64

type orderedLane struct{ lane.Lane }

type orderedBorrower struct{ lane.Borrower }

func showOrder(l lane.Lane) lane.Lane {
	if b, ok := l.(lane.Borrower); ok {
		return orderedBorrower{b}
	}
	return orderedLane{l}
}

func (b orderedBorrower) Commit()      { orderedLane{b.Borrower}.Commit() }
func (b orderedBorrower) Peek() []byte { return orderedLane{b.Borrower}.Peek() }

func (b orderedBorrower) CommitFrom(src []byte) {
	order.Add(1)
	b.Borrower.CommitFrom(src)
}

func (l orderedLane) Commit() {
	order.Add(1)
	l.Lane.Commit()
}

func (l orderedLane) Peek() []byte {
	frame := l.Lane.Peek()
	if frame != nil {
		order.Load()
	}
	return frame
}
