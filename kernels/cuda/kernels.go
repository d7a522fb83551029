// Package cuda holds the GPU's kernels as PTX, and says which serves an operator and what
// arguments it takes. The sources are in src; internal/cuda launches the kernels.
//
// The PTX targets compute capability 5.0, and the driver compiles it for the card at
// hand. Each kernel is handed out as a module of its own, so a program pays only for
// those that it runs.
package cuda

//go:generate go run ./internal/generate

import (
	_ "embed" // for the PTX
	"strconv"
	"strings"
)

var (
	//go:embed ptx/bitwise.ptx
	bitwisePTX string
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

// files holds the PTX by algebra.
var files = map[string]string{
	"bitwise": bitwisePTX, "dot": dotPTX, "exact": exactPTX, "extremum": extremumPTX,
	"located": locatedPTX, "mean": meanPTX, "product": productPTX, "sum": sumPTX,
}

// A Kernel is a module with one entry point.
type Kernel struct {
	Name    string
	PTX     string
	Threads int // in a block
	// Tile is the number of elements that a block takes; in a fold, the most.
	// Kernels for rows have none.
	Tile int
}

const entryPoint = ".visible .entry "

// cut takes a kernel out of its file, in which kernels share nothing but the header.
func cut(file, name string) (Kernel, bool) {
	header, _, _ := strings.Cut(file, entryPoint)
	start := strings.Index(file, entryPoint+name+"(")
	if start < 0 {
		return Kernel{}, false
	}
	body, _, _ := strings.Cut(file[start+len(entryPoint):], entryPoint)
	return Kernel{
		Name:    name,
		PTX:     header + entryPoint + body,
		Threads: numberAfter(body, ".maxntid "),
		Tile:    numberAfter(body, "// tile "),
	}, true
}

// numberAfter returns the number that follows label, or 0.
func numberAfter(text, label string) int {
	_, text, _ = strings.Cut(text, label)
	n, _ := strconv.Atoi(text[:max(strings.IndexAny(text, ",\n"), 0)])
	return n
}
