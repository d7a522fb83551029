package main

import (
	"context"
	"errors"

	"github.com/rankfold/rankfold/collective"
)

// tolerance is the residual at which to stop, relative to the right-hand side.
const tolerance = 1e-10

// A matrix is known by its product with a vector. It is symmetric and positive definite.
type matrix func(ctx context.Context, dst, src vector) error

// solve returns the x for which a·x = b, by conjugate gradients.
func solve(ctx context.Context, a matrix, b vector) (x vector, iterations int, err error) {
	var r, p, ap vector // the residual, the direction of search, and a·p
	for _, v := range []*vector{&x, &r, &p, &ap} {
		if *v, err = collective.NewLike(ctx, b); err != nil {
			return nil, 0, err
		}
	}
	copy(r.Local(), b.Local())
	copy(p.Local(), b.Local())
	rr, err := collective.Dot(ctx, r, r)
	if err != nil {
		return nil, 0, err
	}

	// All ranks get the same rr, so they leave the loop together.
	for goal := rr * tolerance * tolerance; rr > goal; iterations++ {
		if iterations == b.Len() {
			return nil, 0, errors.New("conjugate gradients did not converge")
		}
		if err := a(ctx, ap, p); err != nil {
			return nil, 0, err
		}
		pap, err := collective.Dot(ctx, p, ap)
		if err != nil {
			return nil, 0, err
		}
		addScaled(x, x, rr/pap, p)
		addScaled(r, r, -rr/pap, ap)
		previous := rr
		if rr, err = collective.Dot(ctx, r, r); err != nil {
			return nil, 0, err
		}
		addScaled(p, r, rr/previous, p)
	}
	return x, iterations, nil
}

// addScaled sets this rank's part of dst to x + scale·y.
func addScaled(dst, x vector, scale float64, y vector) {
	out, xs, ys := dst.Local(), x.Local(), y.Local()
	for i := range out {
		// The conversion keeps Go from fusing the product with the sum, as it would on arm64 or with GOAMD64=v3.
		out[i] = xs[i] + float64(scale*ys[i])
	}
}
