package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/launch"
)

type runFlags struct {
	jobFlags
	hosts, env    []string
	hostFile, ssh string
	nodes, node   int
	address, job  string
	grace         time.Duration
	tag, elastic  bool
	restarts      int
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- PROGRAM [ARGS]",
		Short: "Start a program as the ranks of a job",
		Long: `Start copies of PROGRAM as the ranks of one job, and exit with the status of the first that fails.

The ranks run on this host, on --hosts through ssh, or under one "rankfold run" on each of
--nodes. Under "srun --ntasks-per-node=1" the nodes find each other by themselves.

With --elastic, for a program that uses package elastic, the job goes on without failed ranks
and lost hosts, and fails when no rank is left.`,
		Example: `  rankfold run -n 4 -- ./simulate --steps 100
  rankfold run -n 16 --hosts a,b --tag -- ./simulate
  rankfold run -n 16 --nodes 2 --node 0 --address a:7400 -- ./simulate
  rankfold run -n 4 --elastic --restarts 10 -- ./train`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("run needs a program, as in: rankfold run -n 4 -- PROGRAM [ARGS]")
			}
			config, err := f.runConfig(cmd)
			if err != nil {
				return err
			}
			config.Command = args
			return launch.Run(cmd.Context(), config)
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // whatever follows the program is the program's
	flags.StringSliceVar(&f.hosts, "hosts", nil, "start the ranks through ssh on these comma-separated `HOSTS`")
	flags.StringVar(&f.hostFile, "hostfile", "", "read the hosts from `FILE`, one on each line, as HOST or HOST slots=N")
	flags.StringVar(&f.ssh, "ssh", "", "`COMMAND` that reaches a host, such as \"ssh -p 2222\"")
	flags.IntVar(&f.nodes, "nodes", 0, "`COUNT` of launchers that share the job, one on each node")
	flags.IntVar(&f.node, "node", 0, "`INDEX` of this launcher among --nodes, from 0")
	flags.StringVar(&f.address, "address", "", "`HOST[:PORT]` of the embedded server when the job spans hosts")
	flags.StringVar(&f.job, "job", "", "`NAME` of the job on its NATS server (default random)")
	flags.StringArrayVarP(&f.env, "env", "x", nil, "give the ranks a variable, as `NAME`=VALUE, or as NAME for its value here")
	flags.DurationVar(&f.grace, "grace", 3*time.Second, "`TIME` from asking the ranks to stop to killing them; with --elastic, 40s unless given")
	flags.BoolVar(&f.elastic, "elastic", false, "go on without failed ranks and lost hosts")
	flags.IntVar(&f.restarts, "restarts", 0, "replace this `COUNT` of dead ranks; without --elastic, start the whole job again as often")
	flags.BoolVar(&f.tag, "tag", false, "start each output line with its rank")
	return cmd
}

func (f *runFlags) runConfig(cmd *cobra.Command) (launch.Config, error) {
	c, err := f.config()
	if err != nil {
		return c, err
	}
	given := cmd.Flags().Changed
	switch {
	case given("hosts") && given("hostfile"):
		return c, usagef("give --hosts or --hostfile, not both")
	case given("hosts") && len(f.hosts) == 0:
		return c, usagef("--hosts names no host")
	case given("nodes") && f.nodes < 1:
		return c, usagef("--nodes must be at least 1")
	case f.nodes > 1 && !given("node"):
		return c, usagef("--nodes needs --node, the index of this one")
	case f.grace <= 0:
		return c, usagef("--grace must be above zero")
	case f.restarts < 0:
		return c, usagef("--restarts must not be negative")
	}
	c.Hosts, c.SSH = f.hosts, strings.Fields(f.ssh)
	if given("hostfile") {
		if c.Hosts, err = readHostFile(f.hostFile); err != nil {
			return c, err
		}
	}
	for _, pair := range f.env {
		if strings.HasPrefix(pair, "=") {
			return c, usagef("--env needs a name before the =")
		}
		if !strings.Contains(pair, "=") {
			value, ok := os.LookupEnv(pair)
			if !ok {
				return c, usagef("--env: %.80q is not set", pair)
			}
			pair += "=" + value
		}
		c.Env = append(c.Env, pair)
	}
	c.Nodes, c.Node, c.Address, c.Job = f.nodes, f.node, f.address, f.job
	if given("grace") {
		c.Grace = f.grace
	}
	c.Elastic, c.Restarts = f.elastic, f.restarts
	c.Tag = f.tag
	c.Terminal = false
	c.Stdin, c.Stdout, c.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	return c, nil
}

// readHostFile reads lines of Open MPI's form, and returns each host once for each of its slots.
func readHostFile(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var hosts []string
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		slots := 1
		if len(fields) > 1 {
			count, ok := strings.CutPrefix(fields[1], "slots=")
			slots, err = strconv.Atoi(count)
			if !ok || err != nil || slots < 1 || len(fields) > 2 {
				return nil, fmt.Errorf("%s, line %d: expected HOST or HOST slots=N", path, i+1)
			}
		}
		if slots > env.MaxRanks-len(hosts) {
			return nil, fmt.Errorf("%s, line %d: a job has at most %d slots", path, i+1, env.MaxRanks)
		}
		hosts = append(hosts, slices.Repeat(fields[:1], slots)...)
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%s names no host", path)
	}
	return hosts, nil
}
