package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"

	"github.com/rankfold/rankfold/collective"
)

// report has rank 0 print the plate's mean temperature and a digest of its bits, and draw it.
func report(ctx context.Context, p plate) error {
	mean, err := collective.AllReduce(ctx, p, collective.Mean)
	if err != nil || p.Team().Rank() != 0 {
		return err
	}
	cells := make([]float64, p.Len())
	if err := p.Get(ctx, cells, 0); err != nil {
		return err
	}
	raw, err := binary.Append(nil, binary.LittleEndian, cells)
	if err != nil {
		return err
	}
	fmt.Printf("mean temperature %v, SHA-256 %x\n", mean, sha256.Sum256(raw))
	return draw(*picture, cells)
}

// draw writes the temperatures from 0 to 1 as black, through red and yellow, to white.
func draw(path string, cells []float64) error {
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for i, temperature := range cells {
		glow := int(temperature * 3 * 255)
		channel := func(from int) uint8 { return uint8(min(max(glow-from, 0), 255)) }
		img.SetRGBA(i%width, i/width, color.RGBA{R: channel(0), G: channel(255), B: channel(2 * 255), A: 255})
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, img); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o666)
}
