package rma

import (
	"context"
	"errors"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/mapping"
)

// Allocate returns host memory for this rank's part of an array, which peers map if the network lets them.
func (s *Service) Allocate(id uint64, size int) (memory []byte, free func(), err error) {
	return s.mapper.Allocate(id, size)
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
