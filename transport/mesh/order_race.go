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

func showOrder(l lane.Lane) lane.Lane { return orderedLane{l} }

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
