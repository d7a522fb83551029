package main

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

//go:embed peers
var peerSources embed.FS

// patience is how long any one program may take.
const patience = 3 * time.Minute

// A machine runs programs, and makes what they need when they first need it.
type machine struct {
	ctx            context.Context
	self, rankfold string            // programs
	scratch, kept  string            // folders; scratch is removed at the end
	found          map[string]string // the paths of peers' programs, empty for those that are missing
	server         *server.Server
	delayed        net.Listener // a slow way to it
	env            []string     // what programs get besides this one's environment
}

func newMachine(ctx context.Context, rankfold, keep string) (m *machine, err error) {
	m = &machine{ctx: ctx, rankfold: rankfold, found: map[string]string{}}
	if m.scratch, err = os.MkdirTemp("", "rankfold-bench-"); err != nil {
		return nil, err
	}
	if err := m.setUp(keep); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *machine) setUp(keep string) (err error) {
	if m.self, err = os.Executable(); err != nil {
		return err
	}
	m.kept = m.scratch
	if keep != "" {
		if m.kept, err = filepath.Abs(keep); err != nil {
			return err
		}
		if err := os.MkdirAll(m.kept, 0o777); err != nil {
			return err
		}
	}
	if m.rankfold != "" {
		m.rankfold, err = exec.LookPath(m.rankfold)
		return err
	}
	m.rankfold = filepath.Join(m.scratch, "rankfold")
	if _, err := m.output("go", "build", "-o", m.rankfold, "github.com/rankfold/rankfold/cmd/rankfold"); err != nil {
		return fmt.Errorf("building rankfold (-rankfold names one that is built already): %w", err)
	}
	return nil
}

func (m *machine) close() {
	if m.delayed != nil {
		_ = m.delayed.Close() // no rank is left
	}
	if m.server != nil {
		m.server.Shutdown()
	}
	if err := os.RemoveAll(m.scratch); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
	}
}

// output runs a program and returns what it printed.
func (m *machine) output(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(m.ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that a launcher ends its ranks
	cmd.Env = append(os.Environ(), m.env...)
	cmd.WaitDelay = 5 * time.Second
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %.1000s", cmd, errors.Join(ctx.Err(), err), strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), err
}

// printedTime runs a program whose last word is the microseconds of a call.
func (m *machine) printedTime(program string, args ...string) (sample, error) {
	out, err := m.output(program, args...)
	if err != nil {
		return sample{}, err
	}
	out = strings.TrimSpace(out)
	microseconds, err := strconv.ParseFloat(out[strings.LastIndexAny(out, " \n")+1:], 64)
	if err != nil || microseconds <= 0 {
		return sample{}, fmt.Errorf("%s printed %.200q, not a time", program, out)
	}
	return sample{microseconds: microseconds}, nil
}

// wallTime returns how long a program takes from start to exit.
func (m *machine) wallTime(program string, args ...string) (sample, error) {
	start := time.Now()
	_, err := m.output(program, args...)
	return sample{microseconds: time.Since(start).Seconds() * 1e6}, err
}

// find returns the first of the candidate programs that is installed and suits.
func (m *machine) find(what string, suits func(path string) bool, candidates ...string) (string, error) {
	if _, searched := m.found[what]; !searched {
		m.found[what] = ""
		for _, name := range candidates {
			if path, err := exec.LookPath(name); err == nil && suits(path) {
				m.found[what] = path
				break
			}
		}
	}
	if m.found[what] == "" {
		return "", missing(what)
	}
	return m.found[what], nil
}

// build compiles a file of peers/, unless that was done before in the same way.
func (m *machine) build(file, compiler string, flags ...string) (string, error) {
	text, err := peerSources.ReadFile("peers/" + file)
	if err != nil {
		return "", err
	}
	recipe := sha256.Sum256(fmt.Append(nil, compiler, flags, os.Getenv("NVCC_APPEND_FLAGS"), text))
	driver := filepath.Join(m.kept, fmt.Sprintf("%s-%x", strings.TrimSuffix(file, filepath.Ext(file)), recipe[:6]))
	if _, err := os.Stat(driver); err == nil {
		return driver, nil
	}
	source, partial := filepath.Join(m.scratch, file), driver+".partial"
	if err := os.WriteFile(source, text, 0o666); err != nil {
		return "", err
	}
	if _, err := m.output(compiler, append(flags, source, "-o", partial)...); err != nil {
		return "", err
	}
	return driver, os.Rename(partial, driver)
}
