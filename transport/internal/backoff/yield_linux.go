package backoff

import "golang.org/x/sys/unix"

func yieldProcessor() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
