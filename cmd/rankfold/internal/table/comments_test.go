package table

import (
	"strings"
	"testing"
)

func TestRowsAreFoundBelowManyComments(t *testing.T) {
	comments := strings.Repeat("# a remark on the data, of middling length\n", 200_000)
	for name, text := range map[string]string{
		"above the header": comments + "k,v\na,1\nb,2\n",
		"below the header": "k;v\n" + comments + "a;1\nb;2\n",
		"blank lines":      strings.Repeat("\n", 300_000) + "1\n2\n",
	} {
		if c, err := readColumn(strings.NewReader(text), auto); err != nil || spell(c) != "1 2" {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
}

// endless repeats a line for ever.
type endless struct {
	line string
	at   int
}

func (e *endless) Read(b []byte) (int, error) {
	n := copy(b, e.line[e.at:])
	e.at = (e.at + n) % len(e.line)
	return n, nil
}

func TestEndlessCommentsAreRefused(t *testing.T) {
	_, err := readColumn(&endless{line: "# " + strings.Repeat("x", 10_000) + "\n"}, auto)
	if err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}
