// Package cuda holds the GPU's kernels: CUDA C++ in src, and the PTX that is built from it. The
// PTX targets compute capability 5.0, and the driver compiles it for the card at hand.
//
// The runtime loads these itself. This package is not for direct use.
package cuda

//go:generate go run ./internal/generate

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed ptx/*.ptx
var files embed.FS

// PTX returns the text of each file, by its name. Which files and kernels there are may change.
func PTX() map[string]string {
	texts := make(map[string]string)
	paths, _ := fs.Glob(files, "ptx/*.ptx") // embedded files cannot fail
	for _, name := range paths {
		text, _ := files.ReadFile(name)
		texts[strings.TrimSuffix(path.Base(name), ".ptx")] = string(text)
	}
	return texts
}
