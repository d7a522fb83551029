package folder

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

const dirVariable = "FOLDER_TEST_DIR"

var killed = setting{ranks: 2, n: 5000}

func TestMain(m *testing.M) {
	if dir := os.Getenv(dirVariable); dir != "" {
		fmt.Println(killed.run(dir, saveForEver))
		os.Exit(1)
	}
	m.Run()
}

// saveForEver goes on from the newest version, and prints each that it has loaded or saved.
func saveForEver(ctx context.Context, m member) error {
	version, err := m.load(ctx)
	for err == nil {
		if m.team.Rank() == 0 {
			fmt.Println(version)
		}
		version++
		err = m.save(ctx, version)
	}
	return err
}

func TestKillsLeaveAWholeCommitAndLittleElse(t *testing.T) {
	t.Parallel()
	kills := 25
	if os.Getenv("RANKFOLD_TEST_LONG") == "1" {
		kills = 1000
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	began := time.Now()
	killed.save(t, dir, 0)
	oneSave, unfinished := time.Since(began), 0
	for range kills {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(os.Environ(), dirVariable+"="+dir)
		stdout, err := cmd.StdoutPipe()
		must(t, errors.Join(err, cmd.Start()))
		lines := bufio.NewReader(stdout)
		first, _ := lines.ReadString('\n')
		time.Sleep(time.Duration(2 * random.Float64() * float64(oneSave)))
		must(t, cmd.Process.Kill())
		rest, _ := io.ReadAll(lines)
		_ = cmd.Wait()

		printed := strings.Split(strings.TrimSpace(first+string(rest)), "\n")
		promised, err := strconv.Atoi(printed[len(printed)-1])
		must(t, err)
		if got := (setting{ranks: 3, n: killed.n}).newest(t, dir); got != promised && got != promised+1 {
			t.Fatalf("loaded version %d after %d was saved", got, promised)
		}
		all, commits := tree(t, dir, "*/*"), tree(t, dir, "*/commit-*")
		if len(all) > keptCommits+1 || len(tree(t, dir, "*/commit-*/*")) != 7*len(commits) {
			t.Fatalf("the folder holds %q", tree(t, dir, "*/*/*"))
		}
		unfinished += len(all) - len(commits)
	}
	t.Logf("%d of %d kills left something unfinished", unfinished, kills)
}
