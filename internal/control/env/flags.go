package env

import (
	"errors"
	"fmt"
	"os"
)

// ReadWithRanks is [Read] of this process's environment, for a program with a flag -n, of which 0 is none.
// It refuses a count that differs from the job that the process was started in.
func ReadWithRanks(ranks int) (Job, error) {
	from, _ := findLauncher(os.Getenv)
	if from.rank == "JOB_COMPLETION_INDEX" && ranks != 0 && os.Getenv("RANKFOLD_SIZE") == "" && os.Getenv("RANKFOLD_JOB") == "" {
		// Nothing joins the pods, so -n asks for a job within this one. Join must find the same.
		if err := os.Setenv("RANKFOLD_SIZE", "1"); err != nil {
			return Job{}, err
		}
	}
	job, err := Read(os.Getenv)
	if err == nil && job.Launched && ranks != 0 && ranks != job.Size {
		err = fmt.Errorf("-n is %d, but %s says that this process was started as one of %d ranks; "+
			"leave out -n to join them, or unset %[2]s and %[4]s to start a job of its own", ranks, from.rank, job.Size, from.size)
	}
	return job, err
}

// Export moves the flags of a process that is a rank itself to its environment, where Join looks
// for them. An empty one leaves the variable alone.
func Export(device, transport, natsURL string) (err error) {
	for name, value := range map[string]string{"RANKFOLD_DEVICE": device, "RANKFOLD_TRANSPORT": transport, "RANKFOLD_NATS_URL": natsURL} {
		if value != "" {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	if err == nil {
		_, err = ReadSettings(os.Getenv)
	}
	return err
}
