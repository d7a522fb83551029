package bus

import (
	"sync"

	"github.com/rankfold/rankfold/internal/tuning"
)

// TakeBallast makes the garbage collector run less often in a process that passes bulk data through
// NATS, without changing the program's own settings. Further calls do nothing.
//
// The NATS client and server allocate every message. Shared arrays lie outside the heap, which is
// therefore tiny, and would be collected and returned to the system every few messages. The ballast
// is never touched, and so takes up only addresses. The garbage that it allows for is about as large.
func TakeBallast() { ballast() }

var ballast = sync.OnceValue(func() []byte { return make([]byte, tuning.Ballast) })
