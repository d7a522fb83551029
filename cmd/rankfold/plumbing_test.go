package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRanksKeepTheUsersDescriptors(t *testing.T) {
	s := newShell(t)
	s.write("numbers.txt", "1\n2\n3\n")
	file, err := os.Open(filepath.Join(s.dir, "numbers.txt"))
	s.check(err)
	p := s.command("reduce /dev/fd/3 -n 2")
	p.ExtraFiles = []*os.File{file}
	s.check(p.Run())
	s.check(file.Close())
	if !strings.HasPrefix(p.stdout.String(), "6\n") {
		t.Errorf("got %q", &p.stdout)
	}
}

func TestAMistypedFlagShowsNoSecret(t *testing.T) {
	if _, stderr := newShell(t).run(2, "reduce - -nats=nats://sekret@127.0.0.1:1"); strings.Contains(stderr, "sekret") {
		t.Error(stderr)
	}
}

func TestOutputFollowsALinkToANewFile(t *testing.T) {
	s := newShell(t).given([]byte("1\n2\n"))
	s.check(os.Symlink("target.csv", filepath.Join(s.dir, "link.csv")))
	s.run(0, "prefix - -o link.csv")
	s.contains(string(s.read("target.csv")), "1\n3\n")
}

func TestAMissingOutputFolderIsFoundBeforeTheInputIsRead(t *testing.T) {
	newShell(t).fails(1, "nowhere/out.npy", "prefix absent.csv -o nowhere/out.npy -n 2")
}

func TestAPodThatWorksAloneIsNoRank(t *testing.T) {
	s := newShell(t).given([]byte("1\n2\n")).with("JOB_COMPLETION_INDEX=3")
	s.fails(2, "RANKFOLD_SIZE", "reduce -")
	stdout, _ := s.with("RANKFOLD_SIZE=1").run(0, "reduce -")
	s.contains(stdout, "3\n")
}

func TestStoppingAStragglerIsReported(t *testing.T) {
	_, stderr := newShell(t).run(0, "run -- sh -c", "sleep 600 &")
	newShell(t).contains(stderr, "stopping the processes that they left running")
}
