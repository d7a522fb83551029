// Package exitreport carries the error of a failing rank to its launcher, which then gives the user
// one error for the whole job, however many ranks have failed. It travels through a pipe of its own,
// so it also arrives from a rank that could not reach NATS.
//
// The command rankfold uses it with the copies that it starts of itself. It puts [Request] in the
// ranks' environment, and the launcher's agent replaces that with [Offer].
package exitreport

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/rankfold/rankfold/internal/control/flatmap"
)

const (
	variable = "RANKFOLD_REPORT_TO_LAUNCHER"

	// Request is the entry of a rank's environment that asks the launcher for a pipe.
	Request = variable + "=wanted"

	// maxReport bounds what a rank can make its agent hold.
	maxReport = 16 << 20
)

// A Report is why a rank is about to exit.
type Report struct {
	Text      string `msgpack:"text"`
	Status    int    `msgpack:"status"`    // that it will exit with
	Secondary bool   `msgpack:"secondary"` // it only passes on another rank's failure
}

// Offer returns the entry of a rank's environment that names the descriptor of its pipe.
func Offer(fd int) string { return fmt.Sprintf("%s=%d", variable, fd) }

// Expected reports whether this process's launcher has offered to take its report.
func Expected() bool { return os.Getenv(variable) != "" }

var errNoPipe = errors.New(variable + " names no pipe")

// Send gives the launcher this process's one report.
func Send(r Report) error {
	fd, err := strconv.Atoi(os.Getenv(variable))
	if err != nil || fd <= syscall.Stderr {
		return errNoPipe
	}
	var info syscall.Stat_t
	if syscall.Fstat(fd, &info) != nil || info.Mode&syscall.S_IFMT != syscall.S_IFIFO {
		return errNoPipe
	}
	pipe := os.NewFile(uintptr(fd), "the launcher's pipe")
	_, err = pipe.Write(flatmap.Encode(&r))
	return errors.Join(err, pipe.Close())
}

// Receive reads a rank's pipe to its end, and returns the report in it, if there is one.
func Receive(pipe io.Reader) (r Report, ok bool) {
	data, err := io.ReadAll(io.LimitReader(pipe, maxReport))
	if err != nil || flatmap.Decode(data, &r) != nil {
		return Report{}, false
	}
	return r, r.Status != 0
}
