package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/launch"
)

// executeRun runs "rankfold run" in this process.
func executeRun(t *testing.T, args ...string) (stdout string, err error) {
	var out bytes.Buffer
	cmd := newRunCommand()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetIn(strings.NewReader("input\n"))
	cmd.SetOut(&out)
	cmd.SetErr(t.Output())
	cmd.SetArgs(append([]string{}, args...))
	err = cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestRunPassesItsFlagsOn(t *testing.T) {
	t.Setenv("HERE", "a b")
	script := `cat; echo "$RANKFOLD_JOB $RANKFOLD_SIZE $RANKFOLD_DEVICE $RANKFOLD_TRANSPORT $HERE $NEW $*"; exit $((RANKFOLD_RANK * 7))`
	stdout, err := executeRun(t, "-n", "2", "--tag", "--job", "j", "--device", "cpu", "--transport", "nats",
		"-x", "HERE", "-x", "NEW=c,d", "sh", "-c", script, "sh", "-n", "9")
	if failure, ok := errors.AsType[*launch.Error](err); !ok || failure.ExitCode() != 7 {
		t.Errorf("got %v, want status 7", err)
	}
	want := []string{"[0] input\n", "[0] j 2 cpu nats a b c,d -n 9\n", "[1] j 2 cpu nats a b c,d -n 9\n"}
	if got := slices.Sorted(strings.Lines(stdout)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRunRestarts(t *testing.T) {
	for flags, want := range map[string]string{"--restarts 1": "0\n1\n", "--restarts 1 --elastic": "0 member\n0 member\n"} {
		stdout, err := executeRun(t, append(strings.Fields(flags), "sh", "-c", `echo $RANKFOLD_ATTEMPT ${RANKFOLD_MEMBER:+member}; exit 7`)...)
		if statusOf(err) != 7 || stdout != want {
			t.Errorf("%s: got %q and %v, want %q and status 7", flags, stdout, err, want)
		}
	}
}

func TestRunRefusesWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"":                                    "needs a program",
		"-n 0 true":                           "-n",
		"-n 65537 true":                       "-n",
		"--device tpu true":                   "--device",
		"--transport pigeon true":             "--transport",
		"--nats hunter2@localhost:x true":     "--nats",
		"--hosts= true":                       "--hosts",
		"--hosts localhost --hostfile f true": "not both",
		"--nodes 2 true":                      "needs --node",
		"--grace 0s true":                     "--grace",
		"--restarts -1 true":                  "--restarts",
		"-x NO_SUCH_VARIABLE true":            "NO_SUCH_VARIABLE",
	} {
		_, err := executeRun(t, strings.Fields(args)...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q and no secret", args, err, want)
		}
	}
}

func TestReadHostFile(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFF# nodes\r\na slots=2 # big\r\n\r\n me@b": "a a me@b",
		"a\nb slots=0":     "line 2: expected",
		"a b":              "line 1: expected",
		"a\nb slots=65536": "line 2: a job has at most",
		"# none":           "names no host",
	} {
		path := filepath.Join(t.TempDir(), "hosts")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		hosts, err := readHostFile(path)
		if err == nil && strings.Join(hosts, " ") != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q and %v, want %q", text, hosts, err, want)
		}
	}
}
