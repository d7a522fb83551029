package env

import (
	"errors"
	"fmt"
	"os"
)

// CheckRanks refuses a flag -n that differs from the job that this process was started in. 0 is no flag.
func (j Job) CheckRanks(ranks int) error {
	if j.Launched && ranks != 0 && ranks != j.Size {
		return fmt.Errorf("-n is %d, but this process was started as one of %d ranks", ranks, j.Size)
	}
	return nil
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
