// Package kernels says which kernel of kernels/cuda serves an operator, and what arguments it
// takes. Each is handed out as a module of its own, so a program pays only for those that it runs.
package kernels

import (
	"strconv"
	"strings"
	"sync"

	"github.com/rankfold/rankfold/kernels/cuda"
)

// files holds the PTX by algebra.
var files = sync.OnceValue(cuda.PTX)

// A Kernel is a module with one entry point.
type Kernel struct {
	Name    string
	PTX     string
	Threads int // in a block
	// Tile is the number of elements that a block takes; in a fold, the most.
	// Kernels for rows have none.
	Tile int
}

// MaxWordBits is the base-2 logarithm of the most bytes that one instruction moves.
const MaxWordBits = 4

// BlockCopier returns the kernel that takes BlocksArgs in words of 2^wordBits bytes.
func BlockCopier(wordBits int) Kernel {
	return Named("blocks", "copy_blocks_"+strconv.Itoa(1<<wordBits))
}

// Named returns a kernel of the file that is built from src/FILE.cu. It has no PTX if there is none.
func Named(file, name string) Kernel {
	kernel, _ := cut(files()[file], name)
	return kernel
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
