package layout_test

import (
	"math/rand/v2"
	"testing"

	"github.com/rankfold/rankfold/internal/memory/layout"
)

func TestTheTilesOfARangeHoldEachOfItsBytesOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		m := layout.Matrix{1 + random.IntN(9), 1 + random.IntN(9), 1 + random.IntN(9)}
		seen := make([]int, m[layout.Row]*m.RowBytes())
		hi := random.IntN(len(seen) + 1)
		lo, most, boxes := random.IntN(hi+1), 1+random.IntN(1<<random.IntN(9)), 0
		for box := range m.Boxes(lo, hi) {
			boxes++
			tiles := box.Tiles(most)
			for i := range tiles.Len() {
				tile := tiles.At(i)
				cellBytes, rowBytes := tile.Len[layout.Byte], layout.Matrix(tile.Len).RowBytes()
				if tile.Size() == 0 || tile.Size() > most || cellBytes < m[layout.Byte] && cellBytes < tile.Size() {
					t.Fatalf("%v, [%d, %d) in tiles of %d bytes: one is %v", m, lo, hi, most, tile)
				}
				for k := range tile.Size() {
					seen[m.Offset(tile)+k/rowBytes*m.RowBytes()+k%rowBytes]++
				}
			}
		}
		for at, times := range seen {
			if (times == 1) != (lo <= at && at < hi) || times > 1 || boxes > 5 {
				t.Fatalf("%v, [%d, %d) in %d boxes: byte %d is in %d tiles", m, lo, hi, boxes, at, times)
			}
		}
	}
}
