package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

const tableRowCount = 3_000_000

// tableRows compares sums of one column of a CSV file, with the digits of a gauge and with all that a float64 has.
func tableRows() (groups []group) {
	for _, decimals := range []int{3, 15} {
		name := fmt.Sprintf("cpu/reduce-csv/3M-rows/%d-decimals", decimals)
		groups = append(groups, group{{name, reduceTable(decimals), []probe{loadtxt(decimals)}, 1}})
	}
	return groups
}

// tableFile returns a CSV file of made-up readings in four columns.
func (m *machine) tableFile(decimals int) (string, error) {
	path := filepath.Join(m.kept, fmt.Sprintf("readings-%d.csv", decimals))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	random := rand.New(rand.NewPCG(1, 2))
	text := []byte("time,sensor,temperature,humidity\n")
	for i := range tableRowCount {
		text = fmt.Appendf(text, "%d,s%d,%.*f,%.1f\n", 1_700_000_000+i, i%97, decimals, 15+8*random.NormFloat64(), 100*random.Float64())
	}
	return path, os.WriteFile(path, text, 0o600)
}

// reduceTable times the whole command.
func reduceTable(decimals int) probe {
	return probe{key: "reduce CSV " + strconv.Itoa(decimals), label: "rankfold", run: func(m *machine) (sample, error) {
		path, err := m.tableFile(decimals)
		if err != nil {
			return sample{}, err
		}
		return m.wallTime(m.rankfold, "reduce", path, "--column", "temperature", "--device", "cpu")
	}}
}

// loadtxt times the whole interpreter.
func loadtxt(decimals int) probe {
	const program = "import numpy, sys; print(numpy.loadtxt(sys.argv[1], delimiter=',', skiprows=1, usecols=2).sum())"
	return probe{key: "loadtxt " + strconv.Itoa(decimals), label: "NumPy", run: func(m *machine) (sample, error) {
		python, err := m.findPython("NumPy", "import numpy")
		if err != nil {
			return sample{}, err
		}
		path, err := m.tableFile(decimals)
		if err != nil {
			return sample{}, err
		}
		return m.wallTime(python, "-c", program, path)
	}}
}
