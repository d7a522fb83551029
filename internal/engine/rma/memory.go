package rma

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Allocate gives a part its memory, on its GPU or else on the host, where peers map it if the network lets them.
// One that has cells also gets a trailer there, through which those peers learn that this rank sleeps on one.
func (s *Service) Allocate(part *Part, size int) (free func() error, err error) {
	if part.GPU != nil {
		part.Span, free, err = part.GPU.Alloc(size)
		return free, err
	}
	whole := size
	if part.HasCells {
		whole = (size+trailerSize-1)&^(trailerSize-1) + trailerSize
	}
	memory, retire, err := s.mapper.Allocate(part.ID, whole)
	if err != nil {
		return nil, err
	}
	part.Span, part.trailer = device.HostSpan(memory[:size]), memory[size:]
	return func() error { retire(); return nil }, nil
}

// trailerSize keeps the trailer off the cache lines of the elements.
const trailerSize = 128

// flagIn returns the flag in the trailer with which some memory ends.
func flagIn(memory []byte) *atomic.Bool {
	return view.At[atomic.Bool](memory[len(memory)-trailerSize:])
}

func mapperOf(network lane.Network) lane.Mapper {
	if mapper, ok := network.(lane.Mapper); ok {
		return mapper
	}
	return unshared{}
}

// unshared stands in where a network maps nothing, so that every remote access is a request.
type unshared struct{}

func (unshared) Allocate(_ uint64, size int) ([]byte, func(), error) {
	private, err := mapping.Private(size)
	if err != nil {
		return nil, nil, err
	}
	return private.Bytes(), private.Retire, nil
}

func (unshared) Import(context.Context, int, uint64) ([]byte, func(), error) {
	return nil, nil, errors.ErrUnsupported
}
