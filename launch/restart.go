package launch

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/rankfold/rankfold/internal/control/env"
)

// run makes attempts at the job until one succeeds or no restart is left, and returns the last one's failure.
func (l *launcher) run(ctx context.Context, signals <-chan syscall.Signal) *Error {
	first := l.job.Attempt
	rewind := rewinder(l.Stdin, len(l.Hosts) == 0)
	for restarts := 1; ; restarts++ {
		failure := l.attempt(ctx, signals)
		if l.Elastic || restarts > l.Restarts || !l.mayPassNextTime(failure) || ctx.Err() != nil {
			return failure
		}
		fmt.Fprintf(l.output, "%v; starting the job again (restart %d of %d)\n", failure, restarts, l.Restarts)
		l.supervisor.Close()
		l.supervisor, l.lostHost = nil, false
		l.job.Attempt = laterAttempt(first, restarts)
		l.Stdin = rewind()
		if l.Stdin == nil {
			l.Stdin, l.noInput = strings.NewReader(""), true
		}
	}
}

// mayPassNextTime tells a failure of ranks or hosts from one of the launcher or its command. Several
// nodes must decide alike, so they go by the failure alone.
func (l *launcher) mayPassNextTime(failure *Error) bool {
	if failure == nil || couldNotStart(failure.Status) {
		return false
	}
	return failure.Rank >= 0 || l.lostHost && l.Nodes <= 1
}

// couldNotStart reports whether a status is a shell's for a command that it cannot run, or cannot find.
func couldNotStart(status int) bool { return status == 126 || status == 127 }

// laterAttempt counts on from the first attempt, or behind its name if that is no number.
func laterAttempt(first string, restarts int) string {
	if number, err := strconv.ParseUint(first, 10, 63); err == nil {
		return strconv.FormatUint(number+uint64(restarts), 10)
	}
	return fmt.Sprintf("%s-%d", first, restarts)
}

func (p *plan) checkRestarts() error {
	if p.Restarts < 0 {
		return fmt.Errorf("the count of restarts, %d, is negative", p.Restarts)
	}
	if p.Restarts == 0 || p.Elastic {
		return nil
	}
	if err := env.CheckName(laterAttempt(p.job.Attempt, p.Restarts)); err != nil {
		return fmt.Errorf("RANKFOLD_ATTEMPT leaves no room to count restarts: %w", err)
	}
	return nil
}

// rewinder returns a function that gives a later attempt the input of the first. It gives nil for a
// pipe, whose rest would pass for the whole. Only a rank on this host reads a file by itself.
func rewinder(input io.Reader, onThisHost bool) func() io.Reader {
	file, isFile := input.(*os.File)
	if isFile && isDevice(file) {
		return func() io.Reader { return input }
	}
	whole, ok := input.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return func() io.Reader { return nil }
	}
	start, err := whole.Seek(0, io.SeekCurrent)
	return func() io.Reader {
		if err != nil {
			return nil
		}
		if isFile && onThisHost {
			if _, err := file.Seek(start, io.SeekStart); err == nil {
				return file
			}
		}
		return io.NewSectionReader(whole, start, math.MaxInt64-start) // an earlier attempt's Read may be pending
	}
}

// isDevice reports whether file is a terminal, /dev/null or the like.
func isDevice(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0
}
