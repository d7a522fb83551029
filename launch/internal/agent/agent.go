package agent

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An Agent is the launcher's handle on one agent process.
type Agent struct {
	Host string // empty for this host

	cmd      *exec.Cmd
	input    io.Closer
	link     *link
	commands chan message
	streams  Streams
	direct   [2]int // the descriptors that the agent has inherited for rank 0's standard input and error
}

// Streams connects an agent to the launcher's standard streams.
type Streams struct {
	Stdin    io.Reader   // for rank 0, if it is this agent's; nil is empty
	Terminal *os.File    // if set, rank 0 on this host writes its standard error there itself
	Output   func(Chunk) // may block
	Log      io.Writer   // for what ssh, a login script or the agent itself has to say
}

// An Event is news from an agent. Its first is Ready, unless it fails to start, and its last is Gone.
type Event struct {
	Agent *Agent

	Ready      bool
	LauncherIP string // with Ready: where the host's sshd sees the launcher

	Exit   *Exit
	Report *Report
	Idle   bool // no process is left, though output may be

	Gone bool  // the agent has ended, and its output is delivered
	Err  error // with Gone: why it ended, which matters only if it was not Idle
}

// Start starts an agent: on this host if host is empty, otherwise through the command ssh.
// The caller must receive from events until the agent is Gone.
func Start(host string, ssh []string, streams Streams, events chan<- Event) (*Agent, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, flag)
	var direct [2]int
	if host == "" {
		stdin, _ := streams.Stdin.(*os.File)
		for i, file := range []*os.File{stdin, streams.Terminal} {
			direct[i] = inheritable(file)
			if direct[i] != 0 {
				defer func() { _ = syscall.Close(direct[i]) }()
			}
		}
	} else {
		quoted := "'" + strings.ReplaceAll(self, "'", `'\''`) + "'"
		cmd = exec.Command(ssh[0], slices.Concat(ssh[1:], []string{host, "exec " + quoted + " " + flag})...)
	}
	// In a session of its own the agent is spared signals meant for the launcher's
	// group, and rank 0 can read the terminal without being in its foreground.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stderr = streams.Log
	cmd.WaitDelay = time.Second // a shared ssh connection lingers with our pipes
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	a := &Agent{Host: host, cmd: cmd, input: input, link: newLink(input), commands: make(chan message, 64), streams: streams, direct: direct}
	go a.listen(bufio.NewReaderSize(output, chunkSize), events)
	return a, nil
}

// inheritable returns a copy of file's descriptor that a child keeps, or 0. Cmd.ExtraFiles would
// put it at 3, in place of a descriptor that the user may have opened for the ranks.
func inheritable(file *os.File) int {
	if file == nil {
		return 0
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD, 3)
	if err != nil {
		return 0
	}
	return fd
}

func (a *Agent) listen(r *bufio.Reader, events chan<- Event) {
	launcherIP, err := a.awaitGreeting(r)
	if err == nil {
		events <- Event{Agent: a, Ready: true, LauncherIP: launcherIP}
		go a.sendCommands()
		a.link.receive(r, a.streams.Output, func(m message) {
			events <- Event{Agent: a, Exit: m.Exit, Report: m.Report, Idle: m.Idle}
		})
	}
	_ = a.input.Close()
	events <- Event{Agent: a, Gone: true, Err: cmp.Or(a.cmd.Wait(), err, io.ErrUnexpectedEOF)}
}

func (a *Agent) awaitGreeting(r *bufio.Reader) (launcherIP string, err error) {
	for {
		line, err := r.ReadString('\n')
		loginOutput, rest, found := strings.Cut(line, greeting)
		_, _ = io.WriteString(a.streams.Log, loginOutput)
		if err != nil {
			return "", errors.New("it ended without a greeting")
		}
		if !found {
			continue
		}
		theirs, launcherIP, _ := strings.Cut(strings.TrimSpace(rest), " ")
		if theirs != version {
			return "", fmt.Errorf("it speaks version %.8q, and the launcher %q", theirs, version)
		}
		return launcherIP, nil
	}
}

// sendCommands spares the launcher a wait on a host that has stopped reading.
func (a *Agent) sendCommands() {
	for {
		select {
		case m := <-a.commands:
			a.link.send(m)
			if m.Plan != nil && m.Plan.StdinFD == 0 {
				go a.sendStdin()
			}
		case <-a.link.broken:
			return
		}
	}
}

func (a *Agent) sendStdin() {
	if a.streams.Stdin == nil {
		a.link.sendChunk(Chunk{})
		return
	}
	buffer := make([]byte, chunkSize)
	for {
		n, err := a.streams.Stdin.Read(buffer)
		if n > 0 && !a.link.sendChunk(Chunk{Data: buffer[:n]}) {
			return
		}
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.EBADF) { // the latter is nohup's way to give no input
			a.link.sendChunk(Chunk{})
			return
		}
		if err != nil {
			// Ending the input here would pass a part off as the whole.
			fmt.Fprintln(a.streams.Log, "cannot read standard input:", err)
			a.Signal(syscall.SIGKILL)
			return
		}
	}
}

// Run starts the ranks. It is called at most once.
func (a *Agent) Run(plan Plan) {
	plan.StdinFD, plan.StderrFD = a.direct[0], a.direct[1]
	a.commands <- message{Plan: &plan}
}

// Signal sends sig to the ranks and their descendants. It does not block.
func (a *Agent) Signal(sig syscall.Signal) {
	select {
	case a.commands <- message{Signal: sig}:
	default: // the host has stopped reading, and will be abandoned
	}
}

// Abandon cuts the link. The agent, if it can still act, kills what it started.
func (a *Agent) Abandon() {
	_ = a.input.Close()
	if a.Host != "" {
		_ = a.cmd.Process.Kill()
	}
}
