package examples_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func tutorial(t *testing.T) string {
	text, err := os.ReadFile("../docs/tutorial.md")
	must(t, err)
	return string(text)
}

// A whole program in the tutorial is the end of an example's file, and any other Go is a part of one.
func TestTutorialShowsTheExamples(t *testing.T) {
	paths, err := filepath.Glob("*/*.go")
	must(t, err)
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(tutorial(t), -1)
	if len(blocks) == 0 {
		t.Fatal("the tutorial has no Go")
	}
	for _, block := range blocks {
		code, shows := unindent(block[1]), strings.Contains
		if strings.HasPrefix(code, "package ") {
			shows = strings.HasSuffix
		}
		found := false
		for _, path := range paths {
			source, err := os.ReadFile(path)
			must(t, err)
			found = found || shows(unindent(string(source)), code)
		}
		if !found {
			t.Errorf("no example has:\n%s", block[1])
		}
	}
}

func unindent(code string) string { return strings.ReplaceAll(code, "\t", "") }

func TestTutorialShowsTheirOutput(t *testing.T) {
	runs := regexp.MustCompile("```sh\ngo run ./examples/(\\w+)([-\\w ]*)\n```\n\n```text\n([^`]*)```").FindAllStringSubmatch(tutorial(t), -1)
	if len(runs) == 0 {
		t.Fatal("the tutorial shows no output")
	}
	for _, run := range runs {
		equal(t, output(t, run[1], strings.Fields(run[2])...), run[3])
	}
}

// The tutorial's command hides this lesson's status, so that a script goes on past it.
func TestTutorialShowsTheFailure(t *testing.T) {
	lesson := regexp.MustCompile("go run ./examples/tour ([-\\w ]*) \\|\\| echo .*\n```\n[^`]*```text\n([^`]+)```").FindStringSubmatch(tutorial(t))
	if lesson == nil {
		t.Fatal("the tutorial shows no failure")
	}
	cmd := command(t, "tour", strings.Fields(lesson[1])...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("got %v, want status 1:\n%s", err, out)
	}
	for line := range strings.Lines(lesson[2]) {
		if !strings.Contains("\n"+string(out), "\n"+line) {
			t.Errorf("no line %q in:\n%s", line, out)
		}
	}
}
