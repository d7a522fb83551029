package launch

import (
	"cmp"
	"hash/crc32"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/rankfold/rankfold/internal/control/env"
)

// The embedded server of a Slurm step takes a port in this range, below Linux's ephemeral ones.
const slurmFirstPort, slurmPorts = 20000, 10000

// joinSlurmStep makes each task of an srun one node, unless the Config has a layout of its own.
func (p *plan) joinSlurmStep() error {
	nodeList := cmp.Or(os.Getenv("SLURM_STEP_NODELIST"), os.Getenv("SLURM_JOB_NODELIST"))
	if nodeList == "" || os.Getenv("RANKFOLD_RANK") != "" || p.Nodes != 0 || len(p.Hosts) > 0 {
		return nil
	}
	step, err := env.Read(os.Getenv)
	if err != nil || !step.Launched {
		return err
	}
	p.Nodes, p.Node = step.Size, step.Rank
	p.job.Name, p.job.Attempt = step.Name, step.Attempt
	host, port := splitAddress(cmp.Or(p.Address, firstSlurmHost(nodeList)))
	ours := slurmFirstPort + int(crc32.ChecksumIEEE([]byte(step.Name))%slurmPorts)
	p.Address = net.JoinHostPort(host, cmp.Or(port, strconv.Itoa(ours)))
	return nil
}

var slurmRange = regexp.MustCompile(`\[(\d+)[^\]]*\]`)

// firstSlurmHost returns the first name of a list such as "gpu[07-09,12],cpu1".
func firstSlurmHost(list string) string {
	first, _, _ := strings.Cut(slurmRange.ReplaceAllString(list, "$1"), ",")
	return first
}
