package dataset

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
)

// learn takes note of a text that has been read, and compares it with those before.
func (s *Set) learn(f *file, t *table.Table) error {
	for i, c := range t.Columns {
		s.Rounded = s.Rounded || c.Rounded
		if s.Header == "" {
			s.Names[i] = s.name(c)
		} else {
			s.compareNames(f, c.Name, s.Names[i])
		}
	}
	if s.Header == "" {
		s.Header, s.KeyName = t.Columns[0].Name, cmp.Or(t.KeyName, s.By)
	} else {
		s.compareNames(f, t.KeyName, s.KeyName)
	}
	f.droppedRow = t.DroppedRow
	s.firstText = cmp.Or(s.firstText, f)
	return cmp.Or(checkDropped(f, s.firstText), checkDropped(s.firstText, f))
}

// name returns the name of a column that was chosen or guessed, or else its number if there was a choice.
func (s *Set) name(c *table.Column) string {
	if c.Name == "" && (s.Columns != nil || c.Number > 1) {
		return strconv.Itoa(c.Number)
	}
	return c.Name
}

func (s *Set) compareNames(f *file, name, first string) {
	if name != "" && !table.SameName(name, first) {
		s.Notes = append(s.Notes, fmt.Sprintf("%v: its column %q was taken to continue %q", f, name, first))
	}
}

// checkDropped refuses flags that suit the other file, and cost f a row. An error in the other may have
// advised them. Rows that every file loses, such as a warm-up, are what the user asked for.
func checkDropped(f, other *file) error {
	if f.droppedRow == 0 || other.droppedRow != 0 {
		return nil
	}
	return fmt.Errorf("line %d of %v looks like data, but would be dropped, and no such line of %v would; --skip, --header, --units and --footer apply to every file, so give all the same lines above and below their data",
		f.droppedRow, f, other)
}
