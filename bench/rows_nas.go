package main

import (
	"os/exec"
	"path/filepath"
	"strconv"
)

func nasRows() []group {
	oneThread := conjugateGradients(1, "GOMAXPROCS=1").called("our one thread")
	return []group{{{"cpu/nas-cg/n=2/A", conjugateGradients(2), []probe{oneThread}, 0.6}}}
}

// conjugateGradients times examples/nas/cg on class A, from start to exit. It fails unless it verifies.
func conjugateGradients(ranks int, env ...string) probe {
	n := strconv.Itoa(ranks)
	return probe{key: "NAS CG " + n, label: "rankfold", run: func(m *machine) (sample, error) {
		program, err := m.example("nas/cg")
		if err != nil {
			return sample{}, err
		}
		return m.wallTime("env", append(env, program, "-class", "A", "-n", n, "-transport", "auto")...)
	}}
}

// example returns the program of a folder in examples/: the one beside rankfold, or else the checkout's.
func (m *machine) example(folder string) (string, error) {
	name := filepath.Base(folder)
	built := filepath.Join(m.scratch, name)
	for _, candidate := range []string{filepath.Join(filepath.Dir(m.rankfold), name), built} {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	if _, err := exec.LookPath("go"); err != nil {
		return "", missing("examples/" + folder)
	}
	_, err := m.output("go", "build", "-o", built, "github.com/rankfold/rankfold/examples/"+folder)
	return built, err
}
