package arrayfile_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rankfold/rankfold/arrayfile"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

const (
	pathVariable = "ARRAYFILE_TEST_PATH"
	savedLen     = 50_000
)

func TestMain(m *testing.M) {
	if path := os.Getenv(pathVariable); path != "" {
		err := collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error { return saveForEver(ctx, team, path) })
		fmt.Println(err)
		os.Exit(1)
	}
	m.Run()
}

// saveForEver saves versions that differ in every element, and prints a line after each.
func saveForEver(ctx context.Context, team *collective.Team, path string) error {
	a, err := collective.NewArray[int64](ctx, team, savedLen)
	for version := int64(1); err == nil; version++ {
		err = errors.Join(a.Fill(func(int) int64 { return version }), arrayfile.Save(ctx, path, a))
		if err == nil {
			fmt.Println("saved")
		}
	}
	return err
}

func TestKillsLeaveNoTornFile(t *testing.T) {
	kills := 50
	if testing.Short() {
		kills = 6
	}
	dir, server, random := t.TempDir(), natstest.Start(t), rand.New(rand.NewPCG(1, 2))
	path := filepath.Join(dir, "a.npy")
	self, err := os.Executable()
	must(t, err)
	drafts := 0
	for kill := range kills {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var ranks [2]*exec.Cmd
		var lines *bufio.Scanner
		for rank := range ranks {
			ranks[rank] = exec.CommandContext(ctx, self)
			ranks[rank].Env = append(os.Environ(), pathVariable+"="+path, fmt.Sprint("RANKFOLD_RANK=", rank), "RANKFOLD_SIZE=2",
				fmt.Sprint("RANKFOLD_JOB=kill", kill), "RANKFOLD_NATS_URL="+server.URL(), "RANKFOLD_SILENCE=5s")
			stdout, err := ranks[rank].StdoutPipe()
			must(t, errors.Join(err, ranks[rank].Start()))
			lines = bufio.NewScanner(stdout)
		}
		var began time.Time
		for range 2 {
			began = time.Now()
			if !lines.Scan() || lines.Text() != "saved" {
				t.Fatalf("the job said %q", lines.Text())
			}
		}
		time.Sleep(time.Duration(random.Float64() * float64(time.Since(began)))) // into the third save

		// Now and then a rank survives, which then takes a moment to hear of the other's death.
		victims := [][]*exec.Cmd{ranks[:1], ranks[1:], ranks[:]}[min(kill%10, 2)]
		for _, victim := range victims {
			must(t, victim.Process.Kill())
		}
		for _, rank := range ranks {
			if err := rank.Wait(); err == nil || ctx.Err() != nil {
				t.Fatalf("a rank ended with %v and %v", err, ctx.Err())
			}
		}

		data, err := os.ReadFile(path)
		must(t, err)
		if len(data) < 8*savedLen {
			t.Fatalf("the file has %d bytes", len(data))
		}
		version := max(view.As[int64](data[len(data)-8:])[0], 2)
		requireFile(t, path, fileOf(t, savedLen, func(int) int64 { return version }))
		entries, err := os.ReadDir(dir)
		must(t, err)
		if len(entries) > 2 {
			t.Fatalf("drafts pile up: %v", entries)
		}
		drafts += len(entries) - 1
	}
	t.Logf("%d of %d kills left a draft", drafts, kills)
}
