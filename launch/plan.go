package launch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
)

var defaultSSH = []string{"ssh", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=10"}

// A plan is a checked Config with its defaults filled in.
type plan struct {
	Config
	job env.Job // what every rank is told, but for its number
}

func newPlan(config Config) (*plan, error) {
	job, err := env.ReadSettings(os.Getenv)
	if err != nil {
		return nil, err
	}
	p := &plan{Config: config, job: job}
	for _, step := range []func() error{p.joinSlurmStep, p.setServers, p.setSize, p.setName, p.checkRestarts, p.setCommand} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.job.Transport, p.job.Device = cmp.Or(p.Transport, job.Transport), cmp.Or(p.Device, job.Device)
	if err := env.CheckTransport(p.job.Transport); err != nil {
		return nil, fmt.Errorf("transport: %w", err)
	}
	if err := env.CheckDevice(p.job.Device); err != nil {
		return nil, fmt.Errorf("device: %w", err)
	}
	if p.Grace < 0 {
		return nil, fmt.Errorf("the grace period, %v, is negative", p.Grace)
	}
	if p.Elastic {
		p.Grace = cmp.Or(p.Grace, elasticGrace)
	}
	p.Grace = cmp.Or(p.Grace, 3*time.Second)
	if p.Stdin == nil {
		p.Stdin = os.Stdin
	}
	if p.Stdout == nil {
		p.Stdout = os.Stdout
	}
	if p.Stderr == nil {
		p.Stderr = os.Stderr
	}
	return p, nil
}

func (p *plan) setServers() error {
	if p.NATS != "" {
		p.job.NATS.Pin = "" // it would be that of an enclosing job's server
		if err := p.job.NATS.SetURLs(p.NATS); err != nil {
			return fmt.Errorf("NATS servers: %w", err)
		}
	}
	if p.Nodes > 1 && p.job.NATS.Empty() {
		if host, port, _ := net.SplitHostPort(p.Address); host == "" || port == "" || port == "0" {
			return errors.New("several nodes need the address of node 0, as HOST:PORT, or a NATS server")
		}
	}
	return nil
}

// validHost admits a name, an address or user@either, and nothing that ssh would take for an option.
var validHost = regexp.MustCompile(`^[\w:][\w.:@%+-]*$`)

func (p *plan) setSize() error {
	p.job.Size = cmp.Or(p.Ranks, max(p.Nodes, len(p.Hosts), 1))
	switch {
	case p.job.Size < 1 || p.job.Size > env.MaxRanks:
		return fmt.Errorf("a job has 1 to %d ranks, not %d", env.MaxRanks, p.job.Size)
	case p.Nodes < 0 || p.Nodes > env.MaxRanks:
		return fmt.Errorf("a job has 1 to %d nodes, not %d", env.MaxRanks, p.Nodes)
	case p.Node < 0 || p.Node >= max(p.Nodes, 1):
		return fmt.Errorf("there is no node %d among %d, counting from 0", p.Node, max(p.Nodes, 1))
	case p.Nodes > 1 && len(p.Hosts) > 0:
		return errors.New("a job has either a list of hosts or a count of nodes")
	}
	for _, host := range p.Hosts {
		if !validHost.MatchString(host) {
			return fmt.Errorf("%.80q is not a host name", host)
		}
	}
	return nil
}

func (p *plan) setName() error {
	name := p.Job
	if os.Getenv("RANKFOLD_RANK") == "" { // otherwise the variable names the job that this process is a rank of
		name = cmp.Or(name, os.Getenv("RANKFOLD_JOB"))
	}
	name = cmp.Or(name, p.job.Name)
	if name == "" {
		switch {
		case p.Nodes <= 1:
			name = rand.Text()
		case p.job.NATS.Empty():
			name = "job" // the embedded server has no other
		default:
			return errors.New("several nodes need a job name to meet on a shared NATS server")
		}
	}
	if err := env.CheckName(name); err != nil {
		return fmt.Errorf("job name: %w", err)
	}
	p.job.Name = name
	return nil
}

func (p *plan) setCommand() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	p.Command = slices.Clone(p.Command)
	if len(p.Command) == 0 {
		p.Command = append([]string{self}, os.Args[1:]...)
	}
	if p.Command[0] == self && strings.Contains(p.NATS, "@") {
		for i, arg := range p.Command {
			p.Command[i] = strings.ReplaceAll(arg, p.NATS, p.job.NATS.String())
		}
	}
	if len(p.SSH) == 0 {
		p.SSH = defaultSSH
	}
	return nil
}

// ranksByHost returns the ranks that this launcher starts. This host's name is empty.
func (p *plan) ranksByHost() map[string][]int {
	if len(p.Hosts) == 0 {
		return map[string][]int{"": share(p.job.Size, max(p.Nodes, 1), p.Node)}
	}
	ranks := map[string][]int{}
	for i, host := range p.Hosts[:min(len(p.Hosts), p.job.Size)] {
		ranks[host] = append(ranks[host], share(p.job.Size, len(p.Hosts), i)...)
	}
	return ranks
}

// share returns part i of the ranks cut into parts, of which the first size mod parts have one more.
func share(size, parts, i int) []int {
	start := func(i int) int { return i*(size/parts) + min(i, size%parts) }
	var ranks []int
	for rank := start(i); rank < start(i+1); rank++ {
		ranks = append(ranks, rank)
	}
	return ranks
}

// environ returns what one rank's environment gains. Only an elastic job has members.
func (p *plan) environ(rank int, member string, nats bus.Address) []string {
	job := p.job
	job.Rank, job.Member, job.NATS = rank, member, nats
	return append(job.Environ(), p.Env...)
}
