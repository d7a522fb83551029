package gpu_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/rankfold/rankfold/gpu"
)

// A slice of a buffer shares its elements. This needs a GPU.
func ExampleAlloc() {
	dev, err := gpu.Open(0)
	if err != nil {
		log.Fatal(err)
	}
	buffer, err := gpu.Alloc[float32](dev, 4)
	if err != nil {
		log.Fatal(err)
	}
	values := make([]float32, buffer.Len())
	err = errors.Join(buffer.Slice(1, 3).CopyFrom([]float32{1, 2}), buffer.CopyTo(values), buffer.Free())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(values) // [0 1 2 0]
}
