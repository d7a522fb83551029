// Package launch starts the ranks of a job and watches them to their end: on this host, on several
// through ssh, or as one of several launchers that a scheduler starts, one on each node.
//
// Unless it is given a NATS server, the launcher embeds one, so there is nothing to install.
// It keeps the ranks' output lines whole, gives its standard input to rank 0, forwards signals,
// and leaves no process behind, even when it is killed. To that end each host runs one more copy
// of the launcher's executable, which this package takes over before its main function starts.
//
// [Main] lets a program launch itself. [Run] launches any program.
package launch

import (
	"context"
	"fmt"
	"io"
	"syscall"
	"time"
)

// A Config describes a job. The zero value runs one more copy of this program, as a job of one rank.
// Settings left empty come from the RANKFOLD_ variables of the launcher's environment.
type Config struct {
	// Command is the program and its arguments, which reach every rank unchanged. Empty means this
	// program with its own arguments. A copy of this program gets NATS without its credentials.
	Command []string

	// Env holds NAME=value pairs to add to each rank's environment. Ranks on this host also
	// inherit the launcher's; those started through ssh get that of their login instead.
	Env []string

	// Ranks is the size of the whole job. Zero means one rank for each of Hosts or Nodes.
	Ranks int

	// Hosts lists ssh destinations. Each entry gets an equal, contiguous share of the ranks, so a host
	// named twice gets two shares. The launcher's executable, its working directory and any
	// credential files must be at the same paths on each host.
	Hosts []string

	// SSH is the command that reaches Hosts, with its options. The default is ssh, set never to prompt.
	SSH []string

	// Nodes, if above 1, says that so many launchers share the job, of which this one is number Node,
	// counting from 0. All return the same result. With an embedded server they need Address, and the
	// same secret: RANKFOLD_SECRET, or else a file that the launcher keeps in the user's configuration
	// directory. Under srun, Nodes, Node and Address default to Slurm's.
	Nodes, Node int

	// Address is where the embedded server listens when the job spans hosts, as HOST or HOST:PORT.
	// With Nodes it is node 0's, and needs the port. With Hosts the default is the address
	// from which they see the launcher log in.
	Address string

	// NATS is a comma-separated list of the URLs of servers to use in place of an embedded one.
	NATS string

	// Job names the job on its server. The default is random, or under Slurm derived from the step.
	Job string

	Transport string // "auto", "tcp" or "nats"
	Device    string // "auto", "cpu" or "gpu"

	// Elastic is for programs that use package elastic: the job outlives failed ranks and lost hosts, and
	// fails when no rank is left and none has succeeded.
	Elastic bool

	// Restarts is how many dead ranks of an Elastic job this launcher replaces. Any other job it starts
	// again after a failure, so many times at most, each with the next RANKFOLD_ATTEMPT.
	Restarts int

	// Grace is the time from asking the ranks to stop to killing them. The default is 3 seconds, and 40
	// if Elastic, since members first reach a commit and save it.
	Grace time.Duration

	// Tag starts each output line with its rank, as in "[2] ".
	Tag bool

	// Terminal lets rank 0 draw on the terminal: if Stderr is one and the rank is on this host,
	// it writes there directly, and its lines are neither tagged nor kept whole.
	Terminal bool

	// Stdin goes to rank 0. Stdout and Stderr receive all ranks' output, in lines that stay whole up
	// to 16 MiB. Each defaults to the launcher's own. A Read may still be pending when Run returns.
	// A replacement gets no input. A later attempt reads a file again, and cannot read a pipe.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// An Error is the first failure of a job.
type Error struct {
	Message string         // such as "rank 2 on b exited with status 3"
	Rank    int            // that failed, or -1 if the fault is no rank's
	Status  int            // for the launcher to exit with: the rank's, 128 plus Signal, 2 for a wrong Config, or 1
	Signal  syscall.Signal // that killed the rank or interrupted the launcher, or 0
}

// Error returns e.Message.
func (e *Error) Error() string { return e.Message }

// ExitCode returns e.Status.
func (e *Error) ExitCode() int { return e.Status }

func failf(format string, args ...any) *Error {
	return &Error{Message: fmt.Sprintf(format, args...), Rank: -1, Status: 1}
}

// Run starts a job and returns when all of its processes are gone. It prints only failures that the
// job outlives. The result is nil if every rank exits with status 0, the cause of ctx if that ends the job,
// and otherwise an [*Error]. When a rank fails, the others get a moment to report, and are then stopped.
// Config.Elastic and Config.Restarts change that.
//
// While it runs, it forwards SIGUSR1 and SIGUSR2 to the ranks, and SIGHUP, SIGINT, SIGQUIT
// and SIGTERM, which also end the job, to the ranks and their descendants.
func Run(ctx context.Context, config Config) error {
	p, err := newPlan(config)
	if err != nil {
		return &Error{Message: err.Error(), Rank: -1, Status: 2}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	interruptible, signals, release := catchSignals(ctx)
	defer release()

	l := newLauncher(p)
	defer l.close()
	switch failure := l.run(interruptible, signals); failure {
	case nil:
		return nil
	case errCancelled:
		return context.Cause(ctx)
	default:
		return failure
	}
}
