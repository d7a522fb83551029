package verify

import (
	"context"
	"fmt"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/anytype"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/op"
)

// A Layout is a way to share out the elements of a case.
type Layout struct {
	Name string

	// Options lays out an array of n elements. Nil is the default layout.
	Options func(team *collective.Team, n int) []collective.ArrayOption

	// Lead makes the case a view, which starts so many elements into its array.
	Lead int
}

// Layouts returns those that [Run] uses unless it is given others.
func Layouts() []Layout {
	return []Layout{Even(), Uneven(), Blocks(1), Blocks(7).View(3), Blocks(1024)}
}

// Even is the default layout.
func Even() Layout { return Layout{Name: "even"} }

// Uneven gives each rank one part. Rank 0's is empty unless it is alone, and later ones grow.
func Uneven() Layout {
	return Layout{Name: "uneven", Options: func(team *collective.Team, n int) []collective.ArrayOption {
		end := func(rank int) int { return n * rank * (rank + 1) / (team.Size() * (team.Size() - 1)) }
		if team.Size() > 1 {
			n = end(team.Rank()) - end(team.Rank()-1)
		}
		return []collective.ArrayOption{collective.LocalLen(n)}
	}}
}

// Blocks is the layout of collective.BlockSize.
func Blocks(size int) Layout {
	return Layout{Name: fmt.Sprintf("blocks of %d", size), Options: func(*collective.Team, int) []collective.ArrayOption {
		return []collective.ArrayOption{collective.BlockSize(size)}
	}}
}

// View returns l with the case starting at element lead.
func (l Layout) View(lead int) Layout {
	l.Name, l.Lead = fmt.Sprintf("%s from element %d", l.Name, lead), lead
	return l
}

func (l Layout) allocate(ctx context.Context, team *collective.Team, dev *gpu.Device, t op.Type, n int) (anytype.Array, error) {
	var opts []collective.ArrayOption
	if l.Options != nil {
		opts = l.Options(team, l.Lead+n)
	}
	a, err := anytype.New(ctx, team, dev, t, l.Lead+n, opts...)
	if err != nil {
		return nil, err
	}
	return a.Slice(l.Lead, l.Lead+n), nil
}
