//go:build !race

package mesh

import "github.com/rankfold/rankfold/internal/lane"

func showOrder(l lane.Lane) lane.Lane { return l }
