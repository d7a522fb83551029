package main

import (
	"errors"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/rankfold/rankfold/internal/testing/bench"
)

var orange = color.RGBA{R: 0xd5, G: 0x5e, A: 0xff}

// plotRatios draws a line for each row that has a ratio: its median, its spread and its target.
func plotRatios(path string, reports ...report) error {
	var rows []outcome
	var hardware []string
	for _, r := range reports {
		rows = append(rows, r.Rows...)
		hardware = append(hardware, r.Hardware)
	}
	rows = slices.DeleteFunc(rows, func(o outcome) bool { return min(o.Ratio, o.Lowest, o.Highest) <= 0 })
	if len(rows) == 0 {
		return errors.New("no row has a ratio to plot")
	}
	slices.Reverse(rows) // the first goes on top

	p := plot.New()
	p.Title.Text = strings.Join(slices.Compact(hardware), "\n")
	p.X.Label.Text = "rankfold's time over the peer's (lower is faster)"
	p.Add(plotter.NewGrid(), &plotter.Line{XYs: plotter.XYs{{X: 1, Y: -1}, {X: 1, Y: float64(len(rows))}}, LineStyle: plotter.DefaultLineStyle})
	met, missed, targets := marks(draw.CircleGlyph{}, bench.Blue), marks(draw.BoxGlyph{}, orange), marks(draw.CrossGlyph{}, color.Black)
	var names []string
	for i, o := range rows {
		y, ratios := float64(i), met
		if o.Target > 0 {
			targets.XYs = append(targets.XYs, plotter.XY{X: o.Target, Y: y})
			if o.Ratio > o.Target {
				ratios = missed
			}
		}
		ratios.XYs = append(ratios.XYs, plotter.XY{X: o.Ratio, Y: y})
		p.Add(&plotter.Line{XYs: plotter.XYs{{X: o.Lowest, Y: y}, {X: o.Highest, Y: y}}, LineStyle: draw.LineStyle{Color: ratios.Color, Width: 1.5}})
		names = append(names, o.Name+"  vs "+o.Peer)
	}
	p.Add(targets, met, missed)
	p.Legend.Add("ratio", met)
	p.Legend.Add("above target", missed)
	p.Legend.Add("target", targets)
	p.Legend.Top = true
	p.NominalY(names...)
	const legendRows = 4
	p.Y.Max += legendRows
	p.X.Min, p.X.Max = p.X.Min/1.5, p.X.Max*1.5
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.TickerFunc(powersOfTwo)
	return bench.WriteSVG(path, 28*vg.Centimeter, vg.Length(13*(len(rows)+legendRows+len(hardware)+5)), p)
}

func marks(shape draw.GlyphDrawer, c color.Color) *plotter.Scatter {
	return &plotter.Scatter{GlyphStyle: draw.GlyphStyle{Color: c, Radius: 3, Shape: shape}}
}

func powersOfTwo(lowest, highest float64) (ticks []plot.Tick) {
	for power := math.Ceil(math.Log2(lowest)); power <= math.Log2(min(highest, math.MaxFloat64)); power++ {
		label := strconv.FormatFloat(math.Exp2(math.Abs(power)), 'f', 0, 64)
		if power < 0 {
			label = "1/" + label
		}
		if power < -4 && int(power)%2 != 0 { // these are too long to stand side by side
			label = ""
		}
		ticks = append(ticks, plot.Tick{Value: math.Exp2(power), Label: label})
	}
	return ticks
}
