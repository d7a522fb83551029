package main

import (
	"context"

	"github.com/rankfold/rankfold/collective"
)

func main() {
	_ = collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error { return team.Barrier(ctx) })
}
