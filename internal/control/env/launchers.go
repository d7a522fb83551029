package env

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
)

// A launcher names the variables through which some program tells a process its place.
type launcher struct {
	rank, size string
	restarts   string   // counts how often the job has been restarted
	prefix     string   // of the job's name
	identity   []string // together the same on all ranks of a job, and different for another job
	oneHost    bool     // the identity tells jobs apart only on one host
}

var slurmIdentity = []string{"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_CLUSTER_NAME"}

// findLauncher returns what started this process. Launchers nest, and the variables of
// the outer ones remain, so it asks for the innermost first.
func findLauncher(getenv func(string) string) (launcher, bool) {
	isSet := func(name string) bool { return getenv(name) != "" }
	var l launcher
	switch {
	case isSet("RANKFOLD_RANK"):
		l = launcher{rank: "RANKFOLD_RANK", size: "RANKFOLD_SIZE"}
	case isSet("RANK") && isSet("WORLD_SIZE"):
		l = launcher{rank: "RANK", size: "WORLD_SIZE", restarts: "TORCHELASTIC_RESTART_COUNT", prefix: "torchrun",
			identity: []string{"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"}}
		// By default, every job of one node has the run id "none" and the same port of loopback.
		l.oneHost = getenv("GROUP_WORLD_SIZE") == "1" || getenv("LOCAL_WORLD_SIZE") == getenv("WORLD_SIZE")
		if nodes := getenv("GROUP_WORLD_SIZE"); nodes != "" && nodes != "1" {
			l.restarts = "" // each node counts only the restarts that it caused
		}
	case isSet("OMPI_COMM_WORLD_RANK"):
		l = launcher{rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", restarts: "SLURM_RESTART_COUNT", prefix: "mpirun",
			identity: []string{"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"}}
	case isSet("PMI_RANK") && !pmiIsOfSrunShell(getenv):
		// MPICH tells its ranks nothing that identifies the job, but Slurm may.
		l = launcher{rank: "PMI_RANK", size: "PMI_SIZE", restarts: "SLURM_RESTART_COUNT", prefix: "slurm", identity: slurmIdentity}
	case underSrun(getenv):
		l = launcher{rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", restarts: "SLURM_RESTART_COUNT", prefix: "slurm", identity: slurmIdentity}
		if !isSet(l.size) {
			l.size = "SLURM_NTASKS"
		}
	case isSet("JOB_COMPLETION_INDEX") && getenv("RANKFOLD_SIZE") != "1":
		// Kubernetes gives the index alone; the manifest must add the rest.
		l = launcher{rank: "JOB_COMPLETION_INDEX", size: "RANKFOLD_SIZE"}
	}
	return l, l.rank != ""
}

func (l launcher) place(getenv func(string) string) (rank, size int, err error) {
	if getenv(l.size) == "" {
		return 0, 0, fmt.Errorf("%s is set, but %s is not: set it to the number of ranks that work together, or to 1 for a process that works alone", l.rank, l.size)
	}
	if size, err = number(getenv, l.size, 1, MaxRanks); err != nil {
		return 0, 0, err
	}
	if ours := getenv("RANKFOLD_SIZE"); ours != "" && ours != getenv(l.size) {
		return 0, 0, fmt.Errorf("RANKFOLD_SIZE is %.32q, but %s is %d", ours, l.size, size)
	}
	rank, err = number(getenv, l.rank, 0, size-1)
	return rank, size, err
}

// jobName derives a valid name from the launcher's identity, or returns "" if it has none.
func (l launcher) jobName(getenv func(string) string) string {
	var values []string
	for _, name := range l.identity {
		values = append(values, getenv(name))
	}
	if strings.Join(values, "") == "" {
		return ""
	}
	if l.oneHost {
		values = append(values, machine())
	}
	sum := sha256.Sum256([]byte(strings.Join(values, "\x00")))
	return fmt.Sprintf("%s-%x", l.prefix, sum[:8])
}

func number(getenv func(string) string, name string, least, most int) (int, error) {
	n, err := strconv.Atoi(getenv(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s: %.32q is not a whole number from %d to %d", name, getenv(name), least, most)
	}
	return n, nil
}
