package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/rankfold/rankfold/arrayfile"
)

// A checkpoint's name holds its step, so that one atomic save records both.
const nameFormat = "heat-%d.npy"

func checkpointPath(step int) string {
	return filepath.Join(*checkpoints, fmt.Sprintf(nameFormat, step))
}

// resume sets p to the latest checkpoint, or else to the initial state, and returns its step.
func resume(ctx context.Context, p plate) (step int, err error) {
	if *checkpoints == "" {
		return 0, p.Fill(initial)
	}
	if err := os.MkdirAll(*checkpoints, 0o777); err != nil {
		return 0, err
	}
	saved, err := savedSteps()
	if err != nil {
		return 0, err
	}
	if len(saved) == 0 {
		return 0, p.Fill(initial)
	}
	step = slices.Max(saved)
	if step > *steps {
		return 0, fmt.Errorf("%s is already past step %d", checkpointPath(step), *steps)
	}
	if p.Team().Rank() == 0 {
		log.Printf("resuming after step %d", step)
	}
	return step, arrayfile.LoadInto(ctx, p, checkpointPath(step))
}

// checkpoint saves p if that is due, and only then removes the earlier checkpoints.
func checkpoint(ctx context.Context, p plate, step int) error {
	if *checkpoints == "" || *every < 1 || step%*every != 0 {
		return nil
	}
	if err := arrayfile.Save(ctx, checkpointPath(step), p); err != nil || p.Team().Rank() != 0 {
		return err
	}
	saved, err := savedSteps()
	for _, earlier := range saved {
		if err == nil && earlier < step {
			err = os.Remove(checkpointPath(earlier))
		}
	}
	return err
}

func savedSteps() (saved []int, err error) {
	files, err := os.ReadDir(*checkpoints)
	for _, file := range files {
		var step int
		if _, err := fmt.Sscanf(file.Name(), nameFormat, &step); err == nil && file.Name() == fmt.Sprintf(nameFormat, step) {
			saved = append(saved, step)
		}
	}
	return saved, err
}
