package membership

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Constants are the values, by name, that all ranks of a job must have been built with.
type Constants map[string]int

// String returns words of the form NAME=VALUE, sorted.
func (c Constants) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		words = append(words, fmt.Sprintf("%s=%d", name, c[name]))
	}
	return strings.Join(words, " ")
}

// firstDifference returns the first word in which two lists of NAME=VALUE words differ, as each has it.
func firstDifference(a, b string) (inA, inB string) {
	wordsA, wordsB := wordsByName(a), wordsByName(b)
	for _, name := range slices.Sorted(maps.Keys(wordsByName(a + " " + b))) {
		if wordsA[name] != wordsB[name] {
			return cmp.Or(wordsA[name], "no "+name), cmp.Or(wordsB[name], "no "+name)
		}
	}
	return "one list of constants", "another"
}

func wordsByName(list string) map[string]string {
	words := make(map[string]string)
	for word := range strings.FieldsSeq(list) {
		name, _, _ := strings.Cut(word, "=")
		words[name] = word
	}
	return words
}
