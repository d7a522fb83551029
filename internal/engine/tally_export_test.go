package engine

import "github.com/rankfold/rankfold/internal/memory/layout"

// Tallies makes a call, and reports whether it went through tables.
func (t *Team) Tallies(call func() error) (bool, error) {
	space := workspaceOf[tallySpace](&t.call)
	space.stripes = layout.Layout{}
	err := call()
	return space.stripes.Len() > 0, err
}
