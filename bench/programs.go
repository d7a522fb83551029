package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// cub times one of CUB's calls on w's array, with peers/cub.cu.
func cub(call string, w work) probe {
	return probe{key: "CUB " + call + w.name(), label: "CUB " + call, run: func(m *machine) (sample, error) {
		driver, err := m.buildCUDA("cub.cu")
		if err != nil {
			return sample{}, err
		}
		got, err := m.printedTime(driver, call, w.typ, strconv.Itoa(w.bytes))
		return got, missingIf(err, "needs CCCL 3.1", "CCCL 3.1 or later")
	}}
}

// buildCUDA compiles one of the peers for the GPU at hand.
func (m *machine) buildCUDA(source string) (string, error) {
	if err := needGPU(); err != nil {
		return "", err
	}
	nvcc, err := m.find("nvcc", func(string) bool { return true }, "nvcc", "/usr/local/cuda/bin/nvcc")
	if err != nil {
		return "", err
	}
	driver, err := m.build(source, nvcc, "-O3", "-std=c++17", "-arch=native")
	return driver, missingIf(err, "cub/cub.cuh: No such file", "CUB")
}

// missingIf takes a failure with a known symptom for the lack of something.
func missingIf(err error, symptom string, what missing) error {
	if err != nil && strings.Contains(err.Error(), symptom) {
		return what
	}
	return err
}

// dataFile returns an .npy file of random values. Having just been written or read, it is in the page cache.
func (m *machine) dataFile(typ string, bytes int) (string, error) {
	t, err := op.ParseType(typ)
	if err != nil {
		return "", err
	}
	path := filepath.Join(m.kept, fmt.Sprintf("%s-%d.npy", typ, bytes))
	if _, err = os.Stat(path); err != nil {
		_, err = m.output(m.rankfold, "gen", "uniform", "--count", strconv.Itoa(bytes/t.Size()), "--type", typ, "-o", path)
	}
	return path, err
}

// reduceFile times the whole command.
func reduceFile(typ string, bytes int) probe {
	return probe{key: "reduce " + typ, label: "rankfold", run: func(m *machine) (sample, error) {
		path, err := m.dataFile(typ, bytes)
		if err != nil {
			return sample{}, err
		}
		return m.wallTime(m.rankfold, "reduce", path, "--device", "cpu")
	}}
}

// findPython returns an interpreter that has a library, and so can run a statement.
func (m *machine) findPython(library, statement string) (string, error) {
	return m.find(library, func(python string) bool {
		_, err := m.output(python, "-c", statement)
		return err == nil
	}, "python3", "/usr/bin/python3")
}

// numPySum times the whole interpreter.
func numPySum(typ string, bytes int) probe {
	return probe{key: "NumPy " + typ, label: "NumPy", run: func(m *machine) (sample, error) {
		python, err := m.findPython("NumPy", "import numpy")
		if err != nil {
			return sample{}, err
		}
		path, err := m.dataFile(typ, bytes)
		if err != nil {
			return sample{}, err
		}
		return m.wallTime(python, "-c", "import numpy, sys; print(numpy.load(sys.argv[1]).sum())", path)
	}}
}

// startRankfold times ranks that start, meet and exit.
func startRankfold(ranks int) probe {
	return probe{key: "start rankfold", label: "rankfold", run: func(m *machine) (sample, error) {
		return m.wallTime(m.rankfold, "run", "-n", strconv.Itoa(ranks), "--transport", "auto", "--", m.self, childCommand, "meet")
	}}
}
