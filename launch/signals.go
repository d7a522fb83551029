package launch

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// errCancelled is the failure of a job whose caller has ended it.
var errCancelled = failf("the job was cancelled")

// catchSignals returns a context that ends with parent or at the first signal that
// asks for an end, and a channel with every other signal that the ranks should get.
func catchSignals(parent context.Context) (ctx context.Context, others <-chan syscall.Signal, release func()) {
	caught := make(chan os.Signal, 8)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(caught, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	// The caller may cancel on the very signal that is about to arrive here, which says more.
	stopFollowing := context.AfterFunc(parent, func() {
		time.AfterFunc(20*time.Millisecond, func() { cancel(errCancelled) })
	})
	forward := make(chan syscall.Signal, cap(caught))
	go func() {
		for s := range caught {
			sig := s.(syscall.Signal)
			if sig != syscall.SIGUSR1 && sig != syscall.SIGUSR2 && ctx.Err() == nil {
				cancel(&Error{Message: "the launcher got " + signalName(sig), Rank: -1, Status: 128 + int(sig), Signal: sig})
				continue
			}
			select {
			case forward <- sig:
			default:
			}
		}
	}()
	return ctx, forward, func() {
		signal.Stop(caught)
		close(caught)
		stopFollowing()
		cancel(errCancelled)
	}
}

// interruption returns why a context of catchSignals has ended.
func interruption(ctx context.Context) *Error { return context.Cause(ctx).(*Error) } //nolint:errorlint // set above

func signalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return sig.String()
}
