package cpu

import (
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/tuning"
)

func (*processor) Interleave(dst []byte, srcs [][]byte, blockBytes int) {
	weave(dst, srcs, blockBytes, &active.zip, func(woven, strand []byte, stride, count int) {
		layout.CopyStrided(woven, stride, strand, blockBytes, count, blockBytes)
	})
}

func (*processor) Deinterleave(dsts [][]byte, src []byte, blockBytes int) {
	weave(src, dsts, blockBytes, &active.unzip, func(woven, strand []byte, stride, count int) {
		layout.CopyStrided(strand, blockBytes, woven, stride, count, blockBytes)
	})
}

// weave pairs each strand with its blocks in woven, a piece at a time, so that woven
// passes through the first cache once. pairs has loops for two strands, by block size.
func weave(woven []byte, strands [][]byte, block int, pairs *[9]loop, move func(woven, strand []byte, stride, count int)) {
	if len(strands) == 0 || len(strands[0]) == 0 {
		return
	}
	size, stride, lo := len(strands[0]), len(strands)*block, 0
	if len(strands) == 2 && block < len(pairs) && pairs[block] != nil {
		for whole := size &^ (lineBytes - 1); lo < whole; {
			hi := lo + wholeLines(whole-lo)
			pairs[block](woven[2*lo:2*hi], strands[0][lo:hi], strands[1][lo:hi])
			lo = hi
		}
	}
	for piece := max(tuning.PieceBytes/2/stride, lineBytes/block, 1) * block; lo < size; lo += piece {
		hi := min(lo+piece, size)
		for i, strand := range strands {
			move(woven[lo*len(strands)+i*block:], strand[lo:hi], stride, (hi-lo)/block)
		}
	}
}
