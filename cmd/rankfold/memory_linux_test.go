package main_test

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakAfter pipes each of the parts to a command, and returns its peak memory in MiB after each.
func (s shell) peakAfter(line string, parts ...string) (peaks []int) {
	p := s.command(line)
	p.Stdin = nil
	pipe, err := p.StdinPipe()
	s.check(err)
	s.check(p.Start())
	for _, part := range parts {
		_, err := io.WriteString(pipe, part)
		s.check(err)
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
		s.check(err)
		kib, err := strconv.Atoi(string(highWater.FindSubmatch(status)[1]))
		s.check(err)
		peaks = append(peaks, kib>>10)
	}
	s.check(pipe.Close())
	s.check(p.Wait())
	return peaks
}

func TestMemoryDoesNotGrowWithTheRows(t *testing.T) {
	// Lines are unevenly spaced, as keeping track of those would take memory too.
	million := strings.Repeat("1\n2\n\n3\n4\n", 250_000)
	peaks := newShell(t).peakAfter("reduce -", strings.Repeat(million, 3), strings.Repeat(million, 6))
	if peaks[1] > peaks[0]+24 { // the added rows' values alone have 46 MiB
		t.Errorf("the peak was %d MiB after 3 million rows, and %d MiB after 9", peaks[0], peaks[1])
	}
}

func TestMemoryDoesNotGrowWithAnArray(t *testing.T) {
	const part = 32 << 20
	header, zeros := npyFile("<i4", "False", fmt.Sprintf("(%d,)", 5*part/4), []int32{}), strings.Repeat("\x00", part)
	for _, line := range []string{"reduce -", "prefix - --op max -o out.npy"} {
		peaks := newShell(t).peakAfter(line, header, zeros, zeros, zeros, zeros, zeros)
		if peaks[5] > peaks[2]+48 {
			t.Errorf("%s: the peak was %d MiB after 64 MiB, and %d MiB after 160", line, peaks[2], peaks[5])
		}
	}
}
