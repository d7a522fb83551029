package main_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

var buildDir string

func TestMain(m *testing.M) {
	m.Run()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir)
	}
}

// binary returns the real command: RANKFOLD_TEST_BINARY, or else one that it builds.
var binary = sync.OnceValues(func() (path string, err error) {
	path = os.Getenv("RANKFOLD_TEST_BINARY")
	if path != "" {
		return filepath.Abs(path)
	}
	if buildDir, err = os.MkdirTemp("", "rankfold-test"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "rankfold")
	if output, err := exec.Command("go", "build", "-o", path, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// A shell runs the command in a folder of its own. Unless told otherwise, it computes on the CPU.
type shell struct {
	*testing.T
	dir   string
	env   []string
	stdin []byte
}

func newShell(t *testing.T) shell {
	return shell{T: t, dir: t.TempDir(), env: []string{"RANKFOLD_DEVICE=cpu"}}
}

func (s shell) with(env ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], env...)
	return s
}

func (s shell) given(stdin []byte) shell {
	s.stdin = stdin
	return s
}

type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

// command prepares the words of line, and then the arguments that may hold spaces.
func (s shell) command(line string, args ...string) *process {
	s.Helper()
	path, err := binary()
	s.check(err)
	ctx, cancel := context.WithTimeout(s.Context(), 5*time.Minute)
	s.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, path, append(strings.Fields(line), args...)...)}
	p.Dir, p.Env = s.dir, append(os.Environ(), s.env...)
	p.Stdin, p.Stdout, p.Stderr = bytes.NewReader(s.stdin), &p.stdout, &p.stderr
	return p
}

func (p *process) wait() int {
	_ = p.Wait() // the status tells
	return p.ProcessState.ExitCode()
}

// run fails the test unless the command exits with the given status.
func (s shell) run(status int, line string, args ...string) (stdout, stderr string) {
	s.Helper()
	p := s.command(line, args...)
	s.check(p.Start())
	if got := p.wait(); got != status {
		s.Fatalf("rankfold %s %q exited with %d, want %d:\n%s%s", line, args, got, status, &p.stdout, &p.stderr)
	}
	return p.stdout.String(), p.stderr.String()
}

// fails requires one error, which holds want, and no result.
func (s shell) fails(status int, want, line string, args ...string) {
	s.Helper()
	stdout, stderr := s.run(status, line, args...)
	if stdout != "" || !strings.Contains(stderr, want) || strings.Count(stderr, "rankfold: ") != 1 {
		s.Errorf("rankfold %s: got %q and %q, want one error with %q", line, stdout, stderr, want)
	}
}

// An answer is what --json prints.
type answer struct {
	Op, Type, Column, Value, Bits string
	Count, Missing, Index, Line   int
}

func (s shell) ask(line string, args ...string) (a answer) {
	s.Helper()
	stdout, _ := s.run(0, line+" --json", args...)
	s.check(json.Unmarshal([]byte(stdout), &a))
	return a
}

func (s shell) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s shell) contains(text string, wants ...string) {
	s.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			s.Errorf("%q lacks %q", text, want)
		}
	}
}

func (s shell) write(name, text string) {
	s.Helper()
	s.check(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s shell) read(name string) []byte {
	s.Helper()
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	s.check(err)
	return data
}

// files returns the names in the folder, hidden ones too.
func (s shell) files() string {
	s.Helper()
	entries, err := os.ReadDir(s.dir)
	s.check(err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}
