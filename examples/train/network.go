package main

import "github.com/rankfold/rankfold/collective"

const hidden = 8 // units

// width is the length of a row: one sample's gradient, followed by its loss.
const width = len(network{}) + 1

// A network has one hidden layer of rectified units. Each has four weights: for x, for y, its
// bias, and that of its output. The last weight is the output's bias.
type network [4*hidden + 1]float64

// newNetwork returns random weights, and biases of zero.
func newNetwork() (net network) {
	for unit := range hidden {
		for _, j := range []int{4 * unit, 4*unit + 1, 4*unit + 3} {
			net[j] = random(weightSeed, j)
		}
	}
	return net
}

// backpropagate writes the row of s, whose loss is half the squared error.
//
// On some processors Go fuses a product with a later sum, and rounds once instead of twice.
// float64(a*b) forbids that. For the same reason there is no math.Exp or math.Tanh here:
// their last bits differ between processors.
func (net *network) backpropagate(s sample, row []collective.BFloat16) {
	var activation [hidden]float64
	output := net[4*hidden]
	for unit := range hidden {
		w := net[4*unit:]
		activation[unit] = max(0, float64(w[0]*s.x)+float64(w[1]*s.y)+w[2])
		output += float64(w[3] * activation[unit])
	}

	miss := output - s.label
	for unit := range hidden {
		w, g := net[4*unit:], row[4*unit:]
		slope := 0.0
		if activation[unit] > 0 {
			slope = miss * w[3]
		}
		g[0], g[1], g[2], g[3] = half(slope*s.x), half(slope*s.y), half(slope), half(miss*activation[unit])
	}
	row[4*hidden], row[width-1] = half(miss), half(miss*miss/2)
}

func half(v float64) collective.BFloat16 { return collective.NewBFloat16(float32(v)) }
