// Package vectors embeds the specification's test vectors. The README beside them
// describes their format.
package vectors

import (
	"embed"
	"io/fs"
)

//go:embed *.jsonl
var files embed.FS

// FS returns the vector files, which match "*.jsonl".
func FS() fs.FS { return files }
