//go:build !linux

package backoff

import "runtime"

func yieldProcessor() { runtime.Gosched() }
