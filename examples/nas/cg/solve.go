package main

import (
	"context"
	"math"

	"github.com/rankfold/rankfold/collective"
)

const steps = 25 // of conjugate gradients, however small the residual becomes

// A solver keeps its vectors from one system to the next.
type solver struct {
	a           *matrix
	z, r, p, ap vector // the solution, its residual, the direction of search, and a·p
}

func newSolver(ctx context.Context, a *matrix, like vector) (s *solver, err error) {
	s = &solver{a: a}
	for _, v := range []*vector{&s.z, &s.r, &s.p, &s.ap} {
		if *v, err = collective.NewLike(ctx, like); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// solve returns the z for which a·z is nearly x, and the norm of the difference. The next call reuses z.
func (s *solver) solve(ctx context.Context, x vector) (z vector, residual float64, err error) {
	clear(s.z.Local())
	copy(s.r.Local(), x.Local())
	copy(s.p.Local(), x.Local())
	rr, err := collective.Dot(ctx, s.r, s.r)
	if err != nil {
		return nil, 0, err
	}
	for range steps {
		if rr, err = s.step(ctx, rr); err != nil {
			return nil, 0, err
		}
	}

	// The steps' own residual has drifted from the true one.
	if err := s.a.multiply(ctx, s.r, s.z); err != nil {
		return nil, 0, err
	}
	addScaled(s.r, x, -1, s.r)
	rr, err = collective.Dot(ctx, s.r, s.r)
	return s.z, math.Sqrt(rr), err
}

// step takes r·r, and returns its new value.
func (s *solver) step(ctx context.Context, rr float64) (float64, error) {
	if err := s.a.multiply(ctx, s.ap, s.p); err != nil {
		return 0, err
	}
	pap, err := collective.Dot(ctx, s.p, s.ap)
	if err != nil {
		return 0, err
	}
	addScaled(s.z, s.z, rr/pap, s.p)
	addScaled(s.r, s.r, -rr/pap, s.ap)
	next, err := collective.Dot(ctx, s.r, s.r)
	if err != nil {
		return 0, err
	}
	addScaled(s.p, s.r, next/rr, s.p)
	return next, nil
}

// addScaled sets this rank's part of dst to x + scale·y.
func addScaled(dst, x vector, scale float64, y vector) {
	out, xs, ys := dst.Local(), x.Local(), y.Local()
	for i := range out {
		// The conversion keeps Go from fusing the product with the sum, as it would on arm64 or with GOAMD64=v3.
		out[i] = xs[i] + float64(scale*ys[i])
	}
}
