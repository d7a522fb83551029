package main

import (
	"context"

	"github.com/rankfold/rankfold/collective"
)

// A level is the problem at one resolution. Point i of the coarser level lies on its point 2i + 1.
type level struct {
	u, r             grid    // the solution so far, and its residual
	aroundU, aroundR *window // for stencils on this level

	coarser *level  // nil once the side is 2
	fineR   *window // on r, for the coarser level's planes
	coarseU *window // on the coarser level's u, for this level's planes
}

// The planes that plane z is computed from: on its own level, on a finer one, and on a coarser one.
func sameLevel(z int) []int    { return []int{z - 1, z, z + 1} }
func finerLevel(z int) []int   { return sameLevel(2*z + 1) }
func coarserLevel(z int) []int { return []int{(z - 1) >> 1, z >> 1} }

// newLevel returns a level, with all the coarser ones.
func newLevel(ctx context.Context, team *collective.Team, side int) (l *level, err error) {
	l = new(level)
	if l.u, err = newGrid(ctx, team, side); err != nil {
		return nil, err
	}
	if l.r, err = newGrid(ctx, team, side); err != nil {
		return nil, err
	}
	if l.aroundU, err = newWindow(ctx, l.u, l.r, sameLevel); err != nil {
		return nil, err
	}
	if l.aroundR, err = newWindow(ctx, l.r, l.u, sameLevel); err != nil || side == 2 {
		return l, err
	}
	if l.coarser, err = newLevel(ctx, team, side/2); err != nil {
		return nil, err
	}
	if l.fineR, err = newWindow(ctx, l.r, l.coarser.r, finerLevel); err != nil {
		return nil, err
	}
	l.coarseU, err = newWindow(ctx, l.coarser.u, l.u, coarserLevel)
	return l, err
}

// cycle moves u towards the solution for the right-hand side v, by one V-cycle.
// It needs u's residual in r, and uses it up. v may be r.
func (l *level) cycle(ctx context.Context, v grid) error {
	if c := l.coarser; c != nil {
		if err := restrict(ctx, c.r, l.fineR); err != nil {
			return err
		}
		clear(c.u.Local())
		if err := c.cycle(ctx, c.r); err != nil {
			return err
		}
		if err := addInterpolated(ctx, l.u, l.coarseU); err != nil {
			return err
		}
		if err := minusLaplacian.add(ctx, l.r, v, l.aroundU); err != nil {
			return err
		}
	}
	return smoother.add(ctx, l.u, l.u, l.aroundR)
}
