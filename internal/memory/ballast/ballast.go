// Package ballast makes the garbage collector run less often, without changing the program's own settings.
//
// Shared arrays lie outside the heap, which is therefore tiny. Where bulk data passes through it, as NATS's
// messages and a table's text do, it would be collected and returned to the system every megabyte or two.
package ballast

import (
	"sync"

	"github.com/rankfold/rankfold/internal/tuning"
)

// Take adds the ballast to the heap, once. It is never touched, and so takes up only addresses.
// The garbage that it allows for is about as large.
func Take() { take() }

var take = sync.OnceValue(func() []byte { return make([]byte, tuning.Ballast) })
