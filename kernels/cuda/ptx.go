// Package cuda holds the GPU's kernels: CUDA C++ in src, and the PTX that is built from it. The
// PTX targets compute capability 5.0, and the driver compiles it for the card at hand.
//
// The runtime loads these itself. This package is not for direct use.
package cuda

//go:generate go run ./internal/generate

import _ "embed" // for the PTX

var (
	//go:embed ptx/bitwise.ptx
	bitwisePTX string
	//go:embed ptx/blocks.ptx
	blocksPTX string
	//go:embed ptx/dot.ptx
	dotPTX string
	//go:embed ptx/exact.ptx
	exactPTX string
	//go:embed ptx/extremum.ptx
	extremumPTX string
	//go:embed ptx/located.ptx
	locatedPTX string
	//go:embed ptx/mean.ptx
	meanPTX string
	//go:embed ptx/product.ptx
	productPTX string
	//go:embed ptx/sum.ptx
	sumPTX string
)

// PTX returns the text of each file, by its name. Which files and kernels there are may change.
func PTX() map[string]string {
	return map[string]string{
		"bitwise": bitwisePTX, "blocks": blocksPTX, "dot": dotPTX, "exact": exactPTX, "extremum": extremumPTX,
		"located": locatedPTX, "mean": meanPTX, "product": productPTX, "sum": sumPTX,
	}
}
