// Package ballast makes the garbage collector run less often in a process that passes bulk data
// through NATS, without changing the program's own settings.
//
// The NATS client and server allocate every message. Shared arrays lie outside the heap, which is
// therefore tiny, and would be collected and returned to the system every few messages.
package ballast

import (
	"sync"

	"github.com/rankfold/rankfold/internal/tuning"
)

// Take adds memory to the heap that is never touched, and so takes up only addresses. The garbage
// that it allows for is about as large. Further calls do nothing.
func Take() { weight() }

var weight = sync.OnceValue(func() []byte { return make([]byte, tuning.Ballast) })
