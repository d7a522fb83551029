package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
)

// readColumn returns a file's first column and the named one, in which an empty cell is NaN.
func readColumn(path, name string) (times []string, values []float64, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(rows) < 2 {
		return nil, nil, fmt.Errorf("%s has no readings", path)
	}
	column := slices.Index(rows[0], name)
	if column < 0 {
		return nil, nil, fmt.Errorf("%s has no column %q, only %q", path, name, rows[0])
	}
	for _, row := range rows[1:] {
		value, err := strconv.ParseFloat(cmp.Or(row[column], "NaN"), 64)
		if err != nil {
			return nil, nil, fmt.Errorf("%s, at %s: %w", path, row[0], err)
		}
		times = append(times, row[0])
		values = append(values, value)
	}
	return times, values, nil
}
