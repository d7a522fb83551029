package env

import (
	"math"
	"os"
	"strconv"
	"strings"
)

// underSrun tells a task of srun from a batch script or a shell, which also claim to be task 0 of
// several. A script and the shell of salloc have no step number, or one of the huge ones that Slurm reserves.
func underSrun(getenv func(string) string) bool {
	task := getenv("SLURM_PROCID")
	if task != "0" {
		return task != ""
	}
	step, err := strconv.ParseUint(getenv("SLURM_STEP_ID"), 10, 32)
	return err == nil && step <= math.MaxInt32 && !inSrunShell(getenv)
}

// inSrunShell reports whether this is a command in the shell of "srun --pty". The variable that shows
// it also reaches a program that "srun --pty" runs itself, and the steps that such a shell starts,
// whose tasks do not read from a terminal.
func inSrunShell(getenv func(string) string) bool {
	task := getenv("SLURM_TASK_PID")
	if getenv("SLURM_PTY_PORT") == "" || getenv("SLURM_PROCID") != "0" || task == strconv.Itoa(os.Getpid()) {
		return false
	}
	stdin, err := os.Readlink("/proc/" + task + "/fd/0")
	return err != nil || strings.HasPrefix(stdin, "/dev/pts/")
}

// pmiIsOfSrunShell reports whether PMI_RANK is the one that Slurm's PMI gave to such a shell, and not
// one from an mpiexec that was started in it.
func pmiIsOfSrunShell(getenv func(string) string) bool {
	return getenv("PMI_RANK") == "0" && getenv("MPI_LOCALNRANKS") == "" && inSrunShell(getenv)
}
