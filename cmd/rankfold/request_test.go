package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// perRank returns the arguments with which "run" gives each rank a command line of its own.
func (s shell) perRank(lines ...string) []string {
	path, err := binary()
	s.check(err)
	script := "case $RANKFOLD_RANK in "
	for rank, line := range lines {
		script += fmt.Sprintf(`%d) exec "$0" %s;; `, rank, line)
	}
	return []string{"-n", fmt.Sprint(len(lines)), "--", "sh", "-c", script + "esac", path}
}

func TestRanksThatWereAskedDifferentThingsSaySo(t *testing.T) {
	s := newShell(t)
	s.write("in.npy", npyFile("<f8", "False", "(2, 2)", []float64{1, 10, 2, 20}))
	s.write("a.csv", "v\n1\n")
	s.write("b.csv", "v\n2\n")
	s.check(os.Mkdir(filepath.Join(s.dir, "other"), 0o700))
	s.write("other/a.csv", "v\n3\n")
	before := s.files()
	for _, test := range []struct{ first, second, want string }{
		{"reduce in.npy --column 1", "reduce in.npy --column 2", `rank 1: ranks disagree: --column is "2" here, and "1" on rank 0`},
		{"reduce a.csv", "reduce b.csv", `the input is "b.csv" here, and "a.csv" on rank 0`},
		{"reduce -", "reduce a.csv", `the input is "a.csv"`},
		{"reduce a.csv", "reduce absent.csv", `the input is "absent.csv"`},
		{"reduce a.csv", "reduce a.csv --skip 1", "--skip"},
		{"reduce a.csv --block 0", "reduce a.csv", `--block is not given here, and "0" on rank 0`},
		{"reduce in.npy --axis 0", "reduce in.npy", `--axis is not given here`},
		{"reduce a.csv", "reduce a.csv a.csv", `the number of files is "2" here`},
		{"reduce a.csv", "verify", `the command is "verify"`},
		{"prefix a.csv -o x.csv", "prefix a.csv -o y.csv", `the output is "y.csv"`},
		{"prefix a.csv -o x.npy", "prefix a.csv -o x.npy --exclusive", "--exclusive"},
		{"gen wide --count 9 -o x.npy", "gen wide --count 9 -o x.npy --seed 1", "--seed"},
		{"gen wide --count 9 -o x.npy", "gen uniform --count 9 -o x.npy", `the command is "gen uniform"`},
		{"gen wide --count 9 -o x.npy", "gen wide --count 9 -o y.npy", `the output is "y.npy"`},
		{"verify --quick", "verify", "--quick"},
		{"bench broadcast --sizes 8", "bench broadcast --sizes 16", "--sizes"},
	} {
		t.Run(test.second, func(t *testing.T) {
			s := s
			s.T = t
			stdout, stderr := s.run(1, "run", s.perRank(test.first, test.second)...)
			if stdout != "" || strings.Count(stderr, test.want) != 1 || s.files() != before {
				t.Errorf("got %q, %q and the files %s; want only an error with %q", stdout, stderr, s.files(), test.want)
			}
		})
	}
	path, err := binary()
	s.check(err)
	const elsewhere = `[ $RANKFOLD_RANK = 0 ] || cd other; exec "$0" reduce a.csv`
	_, stderr := s.run(1, "run -n 2 -- sh -c", elsewhere, path)
	s.contains(stderr, "a.csv is not the file that rank 0 sees")

	// Only rank 0 reads text, so the others may have a copy, or none.
	s.write("other/a.csv", "v\n1\n")
	s.run(0, "run -n 2 -- sh -c", elsewhere, path)
	s.check(os.Remove(filepath.Join(s.dir, "other/a.csv")))
	s.run(0, "run -n 2 -- sh -c", elsewhere, path)
}

func TestRanksMayDifferInHowTheyTakePart(t *testing.T) {
	s := newShell(t)
	s.write("a.csv", "v\n1\n2\n")
	s.check(os.Symlink(".", filepath.Join(s.dir, "mount")))
	for _, lines := range [][]string{
		{"prefix a.csv -o out.npy --device cpu --json", "prefix mount/a.csv -o mount/out.npy --device auto --op sum -n 2 --transport auto"},
		{"prefix out.npy -o out.csv --json", "prefix ./out.npy -o mount/out.csv"},
	} {
		stdout, _ := s.run(0, "run", s.perRank(lines...)...)
		s.contains(stdout, `"count":2`)
	}
	s.contains(string(s.read("out.csv")), "1\n4\n")
}

func TestTheRefusalOfARankCountNamesTheWayOut(t *testing.T) {
	s := newShell(t).given([]byte("1\n2\n"))
	_, stderr := s.with("SLURM_PROCID=1", "SLURM_STEP_NUM_TASKS=4", "SLURM_JOB_ID=7").run(2, "reduce - -n 2")
	s.contains(stderr, "leave out -n", "unset SLURM_PROCID")
	_, stderr = s.with("JOB_COMPLETION_INDEX=3", "RANKFOLD_JOB=j").run(2, "reduce - -n 2")
	s.contains(stderr, "JOB_COMPLETION_INDEX", "RANKFOLD_SIZE", "or to 1")
}

func TestARankCountWorksWhereThereIsNoJobToJoin(t *testing.T) {
	for _, variables := range []string{
		"JOB_COMPLETION_INDEX=3",
		"SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=40405 SLURM_STEP_NODELIST=localhost",
	} {
		s := newShell(t).given([]byte("1\n2\n")).with(strings.Fields(variables)...)
		for _, line := range []string{"reduce - -n 2", "reduce - -n 1"} {
			if got := s.ask(line); got.Value != "3" {
				t.Errorf("%s %s: got %+v", variables, line, got)
			}
		}
	}
}
