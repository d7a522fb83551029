package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"image/color"
	"slices"

	"github.com/google/renameio/v2"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Blue is the colour of plotted data.
var Blue = color.RGBA{R: 0x00, G: 0x72, B: 0xb2, A: 0xff}

// Plot draws time and algorithm bandwidth against size, as an SVG file.
func (r *Report) Plot(path string) error {
	times, err := r.panel("time (µs)", func(r Result) float64 { return r.Microseconds })
	if err != nil {
		return err
	}
	times.Title.Text = r.title()
	times.Y.Scale, times.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	times.Y.Min, times.Y.Max = times.Y.Min/2, times.Y.Max*2
	rates, err := r.panel("algorithm bandwidth (GB/s)", func(r Result) float64 { return r.AlgBW })
	if err != nil {
		return err
	}
	rates.X.Label.Text, rates.Y.Min = "size", 0
	return WriteSVG(path, 18*vg.Centimeter, 16*vg.Centimeter, times, rates)
}

func (r *Report) panel(label string, value func(Result) float64) (*plot.Plot, error) {
	const mostLabels = 10
	var points plotter.XYs
	var ticks plot.ConstantTicks
	for i, result := range slices.SortedFunc(slices.Values(r.Results), func(a, b Result) int { return cmp.Compare(a.Bytes, b.Bytes) }) {
		x := float64(max(result.Bytes, 1)) // a barrier has no bytes, and the scale no zero
		points = append(points, plotter.XY{X: x, Y: value(result)})
		if i%(len(r.Results)/mostLabels+1) == 0 {
			ticks = append(ticks, plot.Tick{Value: x, Label: FormatSize(result.Bytes)})
		}
	}
	line, marks, err := plotter.NewLinePoints(points)
	if err != nil {
		return nil, err
	}
	line.Color, marks.Color, marks.Shape = Blue, Blue, draw.CircleGlyph{}
	p := plot.New()
	p.Add(plotter.NewGrid(), line, marks)
	p.X.Scale, p.X.Tick.Marker, p.Y.Label.Text = plot.LogScale{}, ticks, label
	p.X.Min, p.X.Max = p.X.Min/1.5, p.X.Max*1.5
	return p, nil
}

// WriteSVG draws plots one above another. The file is written whole or not at all.
func WriteSVG(path string, width, height vg.Length, plots ...*plot.Plot) error {
	const margin = 2 * vg.Millimeter
	var grid [][]*plot.Plot
	for _, p := range plots {
		grid = append(grid, []*plot.Plot{p})
	}
	canvas := vgsvg.New(width, height)
	whole := draw.New(canvas)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	tiles := draw.Tiles{Rows: len(plots), Cols: 1, PadTop: margin, PadBottom: margin, PadLeft: margin, PadRight: margin, PadY: margin}
	for i, row := range plot.Align(grid, tiles, whole) {
		plots[i].Draw(row[0])
	}
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, svg.Bytes(), 0o666); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}
