package system

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/launch"
)

type rankFunc = func(ctx context.Context, team *collective.Team) error

// programs are what ranks run. Each is defined beside its test.
var programs = map[string]rankFunc{
	"idle": idle, "busy": busy, "soak": soak, "exit-early": exitEarly, "compute": compute, "halves": halves,
	"late-each": lateEach, "late-array": lateArray, "large": large, "once": once, "arrays": arrays,
	"wait-in-vain": waitInVain,
}

// runProgram is the main function of a process that a test started.
func runProgram(name string) (status int) {
	ctx, cancel := context.WithTimeout(context.Background(), soakTime+2*watchdog)
	defer cancel()
	if user := setting("TEST_USER"); user != 0 {
		if err := syscall.Setuid(user); err != nil {
			panic(err)
		}
	}
	var err error
	switch name {
	case "server":
		err = serveNATS()
	case "linking":
		err = runLinking(ctx)
	case "lineage":
		err = runLineage(ctx)
	case "keeping":
		err = runKeeping(ctx)
	case "launcher":
		config := launch.Config{Ranks: setting("RANKFOLD_SIZE"), Env: []string{"TEST_PROGRAM=" + os.Getenv("TEST_LAUNCH")}}
		err = errors.Join(os.Unsetenv("RANKFOLD_RANK"), os.Unsetenv("RANKFOLD_SIZE"), launch.Run(ctx, config))
		say("launched", reportOf(err))
	default:
		err = collective.Run(ctx, programs[name])
	}
	say("done", reportOf(err))
	if err != nil {
		return 1
	}
	return 0
}

func setting(name string) int {
	n, _ := strconv.Atoi(os.Getenv(name)) // unset is 0
	return n
}

func say(event string, r report) {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it cannot fail for this process
	r.Event, r.Rank, r.PID, r.At = event, setting("RANKFOLD_RANK"), os.Getpid(), time.Now()
	r.CPU = time.Duration(used.Utime.Nano() + used.Stime.Nano())
	if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
		panic(err)
	}
}

// loop repeats step until rank 0's standard input ends, and then once more. It reports
// "running" after the first.
func loop(ctx context.Context, team *collective.Team, step func(seed int) error) error {
	var asked atomic.Bool
	if team.Rank() == 0 {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // any end will do
			asked.Store(true)
		}()
	}
	for seed := 0; ; seed++ {
		last, err := collective.Any(ctx, team, asked.Load())
		if err == nil {
			err = step(seed)
		}
		if err != nil {
			say("failed", reportOf(err))
			return err
		}
		if seed == 0 {
			say("running", report{})
		}
		if last {
			return nil
		}
	}
}

// idle loops on small calls, and leaves the processor to other tests.
func idle(ctx context.Context, team *collective.Team) error {
	return loop(ctx, team, func(seed int) error {
		time.Sleep(10 * time.Millisecond)
		return sumEach(ctx, team, seed, 4)
	})
}

// once makes every kind of traffic, once.
func once(ctx context.Context, team *collective.Team) error { return mixed(ctx, team, 0, 1000) }

// busy loops on calls of many frames.
func busy(ctx context.Context, team *collective.Team) error {
	return loop(ctx, team, func(seed int) error { return mixed(ctx, team, seed, 100_000) })
}
