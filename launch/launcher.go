package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/launch/internal/agent"
)

// A launcher holds what one job needs while it runs.
type launcher struct {
	*plan
	output *output

	hosts  map[*agent.Agent]*host // those not yet gone
	events chan agent.Event
	agents int // how many have yet to report that they are gone, abandoned ones included

	server     *server.Server // nil unless this launcher embeds it
	jetStream  *jetStream     // of that server, once connected
	nats       bus.Address
	bus        bus.Bus
	supervisor *job.Supervisor // of the current attempt
	group      *group          // nil unless the job is elastic

	noInput  bool // rank 0 must not read, as an earlier attempt has had its input
	lostHost bool // the current attempt has lost one
}

// A host is what the launcher knows of one agent.
type host struct {
	running []int // its ranks that have not exited
	idle    bool  // it has no process left
}

func newLauncher(p *plan) *launcher {
	return &launcher{
		plan: p, output: newOutput(p.Stdout, p.Stderr, p.Tag),
		hosts: map[*agent.Agent]*host{}, events: make(chan agent.Event),
	}
}

// attempt starts the job, follows it to its end, and returns its first failure, if any.
func (l *launcher) attempt(ctx context.Context, signals <-chan syscall.Signal) *Error {
	err := l.prepare(ctx)
	if err == nil {
		return l.watch(ctx, signals)
	}
	if ctx.Err() != nil {
		return interruption(ctx)
	}
	return failf("%v", err)
}

// prepare does all that can fail before any rank starts.
func (l *launcher) prepare(ctx context.Context) error {
	if err := l.startAgents(); err != nil {
		return err
	}
	ourIP, err := l.awaitAgents(ctx)
	if err != nil {
		return err
	}
	if l.bus == nil {
		if err := l.connect(ctx, ourIP); err != nil {
			return err
		}
	}
	l.supervisor, err = job.Supervise(l.bus, l.job.Name, l.job.Attempt)
	if err == nil && l.Elastic {
		l.group, err = newGroup(l)
	}
	return err
}

// connect reaches the server, which serves all attempts.
func (l *launcher) connect(ctx context.Context, ourIP string) error {
	l.nats = l.job.NATS
	if l.nats.Empty() {
		if err := l.embedServer(ourIP); err != nil {
			return err
		}
	}
	err := l.dial(ctx)
	if err == nil && l.server != nil {
		l.jetStream, err = offerJetStream(ctx, l.server, l.bus, l.output)
	}
	return err
}

func (l *launcher) startAgents() error {
	for name, ranks := range l.ranksByHost() {
		var streams agent.Streams
		if slices.Contains(ranks, 0) {
			streams.Stdin = l.Stdin
			if inBackgroundOf(l.Stdin) {
				streams.Stdin = strings.NewReader("")
			}
			if f, ok := l.Stderr.(*os.File); ok && l.Terminal && term.IsTerminal(int(f.Fd())) {
				streams.Terminal = f
			}
		}
		if _, err := l.startAgent(name, ranks, streams); err != nil {
			return err
		}
	}
	return nil
}

// startAgent starts an agent for some ranks of a host, and gives their output to the launcher's.
func (l *launcher) startAgent(name string, ranks []int, streams agent.Streams) (*agent.Agent, error) {
	streams.Output, streams.Log = l.output.print, l.output
	a, err := agent.Start(name, l.SSH, streams, l.events)
	if err != nil {
		return nil, fmt.Errorf("cannot start ranks on %s: %w", hostName(name), err)
	}
	l.hosts[a] = &host{running: ranks}
	l.agents++
	return a, nil
}

// inBackgroundOf reports whether input is a terminal that now serves another job of the shell.
// Reading it would stop the launcher, or steal what the user types.
func inBackgroundOf(input io.Reader) bool {
	f, ok := input.(*os.File)
	if !ok {
		return false
	}
	foreground, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != unix.Getpgrp()
}

func hostName(name string) string { return cmp.Or(name, "this host") }

// awaitAgents returns the address at which other hosts see this one, or loopback if there are none.
func (l *launcher) awaitAgents(ctx context.Context) (ourIP string, err error) {
	ourIP = "127.0.0.1"
	timeout := time.After(l.meetingTime())
	for late := len(l.hosts); late > 0; {
		select {
		case e := <-l.events:
			abandoned := l.hosts[e.Agent] == nil // by an earlier attempt
			if e.Gone {
				l.forget(e.Agent)
			}
			if abandoned {
				continue
			}
			if e.Gone {
				return "", fmt.Errorf("cannot start ranks on %s: %w", hostName(e.Agent.Host), e.Err)
			}
			late--
			if ip := net.ParseIP(e.LauncherIP); e.Agent.Host != "" && ip != nil && !ip.IsLoopback() {
				ourIP = e.LauncherIP
			}
		case <-timeout:
			return "", fmt.Errorf("%d of %d hosts did not answer within %v", late, len(l.hosts), l.meetingTime())
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return ourIP, nil
}

// meetingTime is how long hosts and nodes have to show up.
func (p *plan) meetingTime() time.Duration { return 6 * p.job.Silence }

// embedServer sets l.nats, and starts the server unless that is another node's task.
func (l *launcher) embedServer(ourIP string) (err error) {
	e := onLoopback()
	if l.Nodes > 1 || len(l.Hosts) > 0 {
		secret := rand.Text()
		if l.Nodes > 1 {
			if secret, err = sharedSecret(); err != nil {
				return err
			}
		}
		if e, err = onNetwork(cmp.Or(l.Address, ourIP), secret, l.job.Name+"."+l.job.Attempt); err != nil {
			return err
		}
	}
	if l.Node == 0 {
		if l.server, err = e.start(); err != nil {
			return fmt.Errorf("cannot start the job's NATS server on %s: %w", e.host, err)
		}
	}
	l.nats = e.address()
	return nil
}

func (l *launcher) dial(ctx context.Context) (err error) {
	// Node 0, and its server with it, may start well after this one.
	awaitsNode0 := l.Node > 0 && l.job.NATS.Empty()
	deadline := time.Now().Add(l.meetingTime())
	for {
		l.bus, err = bus.Dial(ctx, l.nats, "rankfold launcher of "+l.job.Name, l.job.Silence)
		switch {
		case !awaitsNode0 || err == nil:
			return err
		case errors.Is(err, bus.ErrWrongPin):
			return fmt.Errorf("%w: all nodes need the same job name, attempt and RANKFOLD_SECRET", err)
		case !errors.Is(err, bus.ErrNoServer):
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("node 0 did not answer at %s within %v", l.Address, l.meetingTime())
		}
	}
}

// startRanks has an agent start its ranks.
func (l *launcher) startRanks(a *agent.Agent) {
	plan := agent.Plan{Command: l.Command, NoInput: l.noInput}
	if len(l.Hosts) > 0 {
		plan.Dir, _ = os.Getwd() // with none, the ranks start in their home directories
	}
	for _, rank := range l.hosts[a].running {
		var member string
		if l.group != nil {
			member = l.group.enrol(rank)
		}
		plan.Ranks = append(plan.Ranks, agent.Rank{Rank: rank, Env: l.environ(rank, member, l.nats)})
	}
	a.Run(plan)
}

// forget notes that an agent is gone.
func (l *launcher) forget(a *agent.Agent) {
	delete(l.hosts, a)
	l.agents--
}

func (l *launcher) close() {
	for a := range l.hosts {
		a.Abandon()
	}
	gone := make(chan struct{})
	go func() {
		for l.agents > 0 {
			if e := <-l.events; e.Gone {
				l.agents--
			}
		}
		close(gone)
	}()
	// The bus goes first: nobody is left to tell, and node 0 may have taken the server away.
	if l.bus != nil {
		l.bus.Close()
	}
	if l.supervisor != nil {
		l.supervisor.Close()
	}
	if l.group != nil {
		l.group.roll.Close()
	}
	if l.jetStream != nil {
		l.jetStream.shutDown()
	} else if l.server != nil {
		l.server.Shutdown()
	}
	select {
	case <-gone:
	case <-time.After(time.Second): // stuck on a process that cannot be killed, or on output that nobody reads
	}
}
