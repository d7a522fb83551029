package agent

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Any program that can launch is its own agent, without a word in its main function. Package
// initialisation also keeps to the main thread, whose end is what the ranks' death signal awaits.
func init() {
	if len(os.Args) != 2 {
		return
	}
	switch os.Args[1] {
	case flag:
		serve()
		syscall.Exit(0)
	case tempDirFlag:
		keepTempDir()
		syscall.Exit(0)
	}
}

// outlastSignals is for a process that must be the last to go, though schedulers signal all of a job.
// Unlike signal.Ignore, catching is not inherited by the ranks.
func outlastSignals() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT,
		syscall.SIGTERM, syscall.SIGPIPE)
}

// A host is the agent's own state.
type host struct {
	link    *link
	running map[int]int // rank by process id
	groups  []int       // one process group for each rank ever started
	output  sync.WaitGroup
}

func serve() {
	outlastSignals()
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	becomeSubreaper()

	launcherIP, _, _ := strings.Cut(os.Getenv("SSH_CONNECTION"), " ")
	fmt.Printf("%s%s %s\n", greeting, version, launcherIP)

	stdin, feed, err := os.Pipe()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return
	}
	h := &host{link: newLink(os.Stdout), running: map[int]int{}}
	commands := make(chan message, 64)
	go h.link.receive(os.Stdin, func(c Chunk) {
		if len(c.Data) == 0 {
			_ = feed.Close()
		}
		_, _ = feed.Write(c.Data) // rank 0 is free not to read it
	}, func(m message) { commands <- m })

	select {
	case m := <-commands:
		if m.Plan == nil {
			return
		}
		h.startAll(m.Plan, stdin)
	case <-h.link.broken:
		return
	}
	h.supervise(commands, children)
	h.link.send(message{Idle: true})
	go func() {
		for range commands { // late signals must not hold up the acknowledgements behind them
			continue
		}
	}()
	h.output.Wait()
}

// supervise reports exits and passes on signals until no process is left.
func (h *host) supervise(commands <-chan message, children <-chan os.Signal) {
	launcherGone := h.link.broken
	var killAgain <-chan time.Time // a process may fork just ahead of its death
	for h.reap() {
		var sig syscall.Signal
		select {
		case <-children:
			continue
		case m := <-commands:
			sig = m.Signal
		case <-launcherGone:
			launcherGone, sig = nil, syscall.SIGKILL
		case <-killAgain:
			sig = syscall.SIGKILL
		}
		h.signal(sig)
		if sig == syscall.SIGKILL {
			killAgain = time.After(50 * time.Millisecond)
		}
	}
	killStragglers(h.groups)
}

// signal ignores errors, since any process may have ended meanwhile.
func (h *host) signal(sig syscall.Signal) {
	if sig == syscall.SIGUSR1 || sig == syscall.SIGUSR2 {
		// These mean something to the rank alone, and would kill its helpers.
		for pid := range h.running {
			_ = syscall.Kill(pid, sig)
		}
		return
	}
	for _, pid := range descendants(h.groups) {
		_ = syscall.Kill(pid, sig)
		_ = syscall.Kill(pid, syscall.SIGCONT) // a stopped process acts on nothing but SIGKILL
	}
}

// reap collects the children that have ended, and reports whether any is left.
func (h *host) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		rank, ok := h.running[pid]
		if !ok {
			continue
		}
		delete(h.running, pid)
		exit := Exit{Rank: rank, Status: status.ExitStatus()}
		if status.Signaled() {
			exit.Status, exit.Signal = 128+int(status.Signal()), status.Signal()
		}
		h.link.send(message{Exit: &exit})
	}
}
