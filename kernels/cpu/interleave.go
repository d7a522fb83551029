package cpu

import (
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/tuning"
)

func (*processor) Interleave(dst []byte, srcs [][]byte, blockBytes int) {
	moveBlocks(dst, srcs, blockBytes, &active.zip, func(interleaved, part []byte, stride, count int) {
		layout.CopyStrided(interleaved, stride, part, blockBytes, count, blockBytes)
	})
}

func (*processor) Deinterleave(dsts [][]byte, src []byte, blockBytes int) {
	moveBlocks(src, dsts, blockBytes, &active.unzip, func(interleaved, part []byte, stride, count int) {
		layout.CopyStrided(part, blockBytes, interleaved, stride, count, blockBytes)
	})
}

// A blockMover copies count blocks, in either direction, between a part, where they are
// adjacent, and an interleaved buffer, where they start stride bytes apart.
type blockMover func(interleaved, part []byte, stride, count int)

// moveBlocks calls move for each part and its blocks in interleaved. It takes a piece at a
// time, so that interleaved passes through the first cache once. forTwo has faster loops for
// exactly two parts, indexed by block size.
func moveBlocks(interleaved []byte, parts [][]byte, block int, forTwo *[9]loop, move blockMover) {
	if len(parts) == 0 || len(parts[0]) == 0 {
		return
	}
	size, stride, lo := len(parts[0]), len(parts)*block, 0
	if len(parts) == 2 && block < len(forTwo) && forTwo[block] != nil {
		for whole := size &^ (lineBytes - 1); lo < whole; {
			hi := lo + wholeLines(whole-lo)
			forTwo[block](interleaved[2*lo:2*hi], parts[0][lo:hi], parts[1][lo:hi])
			lo = hi
		}
	}
	for piece := max(tuning.PieceBytes/2/stride, lineBytes/block, 1) * block; lo < size; lo += piece {
		hi := min(lo+piece, size)
		for i, part := range parts {
			move(interleaved[lo*len(parts)+i*block:], part[lo:hi], stride, (hi-lo)/block)
		}
	}
}
