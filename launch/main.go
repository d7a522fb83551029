package launch

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rankfold/rankfold/internal/control/env"
)

// Main lets a program launch itself. Call it first in main, in place of [flag.Parse]:
//
//	func main() {
//		launch.Main()
//		if err := collective.Run(context.Background(), work); err != nil {
//			log.Fatal(err)
//		}
//	}
//
// It adds -n, -hosts, -device, -transport, -nats, -elastic and -restarts to the program's flags and parses
// them. Then it runs that many copies of the program and exits with their status. It returns only in a rank:
// in each copy, in a process that another launcher started, and when the job is one rank on this host,
// with neither -elastic nor -restarts.
//
// A flag that the program has already defined stays the program's, and Main goes without it.
// So a later release can add flags.
func Main() {
	config := Config{Terminal: true}
	var flags flag.FlagSet
	flags.IntVar(&config.Ranks, "n", 0, "number of `ranks` (default 1, or one for each host)")
	flags.Func("hosts", "comma-separated `hosts` to start the ranks on, through ssh", func(list string) error {
		config.Hosts = strings.Split(list, ",")
		return nil
	})
	flags.StringVar(&config.Device, "device", "", "`device` that computes: auto, cpu or gpu")
	flags.StringVar(&config.Transport, "transport", "", "`transport` between ranks: auto, tcp or nats")
	flags.StringVar(&config.NATS, "nats", "", "comma-separated `URLs` of NATS servers, in place of an embedded one")
	flags.BoolVar(&config.Elastic, "elastic", false, "go on without failed ranks and lost hosts, for a program that uses package elastic")
	flags.IntVar(&config.Restarts, "restarts", 0, "`count` of dead ranks to replace, or without -elastic of times to start the job again")
	flags.VisitAll(func(f *flag.Flag) {
		if flag.Lookup(f.Name) == nil {
			flag.Var(f.Value, f.Name, f.Usage)
		}
	})
	flag.Parse()

	isRank, err := becomeRank(config)
	if err != nil {
		exit(&Error{Message: err.Error(), Rank: -1, Status: 2})
	}
	if !isRank {
		exit(Run(context.Background(), config))
	}
}

// exit ends the process with the status of err, which it prints unless it is nil.
func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
	if failure, ok := errors.AsType[*Error](err); ok {
		os.Exit(failure.Status)
	}
	os.Exit(1)
}

// becomeRank reports whether this process is to be a rank. If so, it moves the flags' settings to
// the environment, where Join looks for them.
func becomeRank(config Config) (bool, error) {
	job, err := env.ReadWithRanks(config.Ranks)
	if err != nil {
		return false, err
	}
	needsLauncher := config.Ranks < 0 || config.Ranks > 1 || len(config.Hosts) > 0 || config.Elastic || config.Restarts != 0
	if needsLauncher && !job.Launched {
		return false, nil
	}
	return true, env.Export(config.Device, config.Transport, config.NATS)
}
