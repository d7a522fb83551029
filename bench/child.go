package main

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/bench"
)

// childCommand starts the arguments of a copy of this program. The peers that are written in
// Go run in such copies, so that like rankfold's ranks they share no process with the server.
const childCommand = "child"

func runChild(args []string) error {
	if len(args) == 1 && args[0] == "meet" {
		return collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error { return team.Barrier(ctx) })
	}
	if len(args) < 2 {
		return fmt.Errorf("no child takes %q", args)
	}
	size, err := strconv.Atoi(args[1])
	switch {
	case err != nil || size < 1:
		return fmt.Errorf("%q is no size", args[1])
	case args[0] == "copy":
		dst, src := make([]byte, size), bytes.Repeat([]byte{1}, size)
		return printTime(func() error { copy(dst, src); return nil }, alone)
	case args[0] == "slices-sort":
		return runSlicesSort(size)
	case args[0] == "kill" || args[0] == "newcomer":
		return runMember(args[0], size)
	case args[0] == "segment-loop" && len(args) == 4:
		return runSegmentLoop(size, args[2], args[3] == "true")
	case args[0] == "private-array" && len(args) == 4:
		return runPrivateArray(size, args[2], args[3])
	case len(args) == 2:
		return leadSocketPeer(args[0], size)
	case len(args) == 3:
		return followSocketPeer(args[0], size, args[2])
	case len(args) == 5:
		return runBare(args[0], size, args[2], args[3], args[4])
	}
	return fmt.Errorf("no child takes %q", args)
}

func alone(v float64) (float64, error) { return v, nil }

// printTime times a call just as "rankfold bench" does.
func printTime(call func() error, largest func(float64) (float64, error)) error {
	timing, err := bench.Time(call, largest)
	if err == nil {
		fmt.Println(timing.Seconds * 1e6)
	}
	return err
}

// plainCopy times Go's copy.
func plainCopy(size int) probe {
	return probe{key: fmt.Sprint("copy ", size), label: "copy", run: func(m *machine) (sample, error) {
		return m.printedTime(m.self, childCommand, "copy", strconv.Itoa(size))
	}}
}
