package agent

import (
	"bufio"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/control/exitreport"
)

// maxLine bounds the memory that output without line ends can take.
const maxLine = 16 << 20

// startAll starts the plan's ranks. Once one cannot start, the rest fail for the same reason.
func (h *host) startAll(plan *Plan, stdin *os.File) {
	var stderr *os.File
	if plan.StdinFD != 0 {
		stdin = inherited(plan.StdinFD)
	}
	if plan.StderrFD != 0 {
		stderr = inherited(plan.StderrFD)
	}
	var err error
	if plan.NoInput {
		stdin, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	if plan.Dir != "" && err == nil {
		err = os.Chdir(plan.Dir)
	}
	for _, rank := range plan.Ranks {
		cmd := exec.Command(plan.Command[0], plan.Command[1:]...)
		cmd.Env = append(cmd.Environ(), rank.Env...)
		cmd.SysProcAttr = rankAttributes()
		if rank.Rank == 0 {
			cmd.Stdin = stdin
			if stderr != nil {
				cmd.Stderr = stderr
			}
		}
		if err == nil {
			err = h.start(rank.Rank, cmd)
		}
		if err != nil {
			exit := Exit{Rank: rank.Rank, Status: 126, Error: err.Error()}
			if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
				exit.Status = 127
			}
			h.link.send(message{Exit: &exit})
		}
	}
	_ = stdin.Close()
}

func inherited(fd int) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "inherited")
}

func (h *host) start(rank int, cmd *exec.Cmd) error {
	if slices.Contains(cmd.Env, exitreport.Request) {
		fd, err := h.relayReport(rank)
		if err != nil {
			return err
		}
		defer func() { _ = syscall.Close(fd) }()
		cmd.Env = append(cmd.Env, exitreport.Offer(fd))
	}
	stdout, err := h.relay(Chunk{Rank: rank})
	if err != nil {
		return err
	}
	defer func() { _ = stdout.Close() }()
	stderr, err := h.relay(Chunk{Rank: rank, Stderr: true})
	if err != nil {
		return err
	}
	defer func() { _ = stderr.Close() }()
	cmd.Stdout = stdout
	if cmd.Stderr == nil {
		cmd.Stderr = stderr
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	h.running[cmd.Process.Pid] = rank
	h.groups = append(h.groups, cmd.Process.Pid)
	return cmd.Process.Release() // reap waits for it
}

// relayReport returns the descriptor of a pipe for a rank's report, which the next child inherits.
func (h *host) relayReport(rank int) (int, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer func() { _ = w.Close() }()
	h.output.Go(func() {
		defer func() { _ = r.Close() }()
		if report, ok := exitreport.Receive(r); ok {
			h.link.send(message{Report: &Report{Rank: rank, Report: report}})
		}
	})
	return unix.FcntlInt(w.Fd(), unix.F_DUPFD, 3)
}

// relay returns a pipe whose lines go to the launcher in chunks like c.
func (h *host) relay(c Chunk) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	h.output.Go(func() {
		defer func() { _ = r.Close() }()
		lines := bufio.NewScanner(r)
		lines.Buffer(make([]byte, chunkSize), maxLine)
		lines.Split(wholeLines())
		for lines.Scan() {
			c.Data = lines.Bytes()
			h.link.sendChunk(c)
		}
	})
	return w, nil
}

// wholeLines returns a function that takes all complete lines at once.
func wholeLines() bufio.SplitFunc {
	searched := 0 // so that a long line is not searched again at every read
	return func(data []byte, atEOF bool) (int, []byte, error) {
		n := len(data)
		if i := bytes.LastIndexByte(data[searched:], '\n'); i >= 0 {
			n = searched + i + 1
		} else if n == 0 || n < maxLine && !atEOF {
			searched = n
			return 0, nil, nil
		}
		searched = len(data) - n
		return n, data[:n], nil
	}
}
