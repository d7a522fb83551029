package bench

import (
	"fmt"
	"io"
	"strings"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/testing/bench/pairs"
)

// A Report is what "rankfold bench --json" prints. Its fields are kept for good.
type Report struct {
	Collective string      `json:"collective"`
	Type       string      `json:"type,omitempty"`
	Op         string      `json:"op,omitempty"`
	Require    string      `json:"require,omitempty"`
	Block      *int        `json:"block,omitempty"`
	Rows       int         `json:"rows,omitempty"`
	Batch      int         `json:"batch,omitempty"`
	Bins       int         `json:"bins,omitempty"`
	Width      int         `json:"width,omitempty"`
	Length     int         `json:"length,omitempty"` // -1 for ragged segments
	Ranks      int         `json:"ranks"`
	Device     string      `json:"device"` // "cpu", or the model of this rank's GPU
	Results    []Result    `json:"results"`
	Paths      pairs.Paths `json:"paths,omitempty"` // at the end
}

// A Result is the measurement at one size.
type Result struct {
	Bytes        int     `json:"bytes"`
	Count        int     `json:"count"`
	Microseconds float64 `json:"microseconds"`
	AlgBW        float64 `json:"algbw"`  // in GB/s
	BusBW        float64 `json:"busbw"`  // in GB/s
	Wrong        int     `json:"wrong"`  // elements, on all ranks together
	Allocs       float64 `json:"allocs"` // per call, on the rank with the most
}

// Levels spells the guarantees as the command line does.
var Levels = [...]string{
	collective.AnyLayout: "any-layout", collective.GPUToGPU: "gpu-to-gpu",
	collective.RunToRun: "run-to-run", collective.NotGuaranteed: "not-guaranteed",
}

func newReport(c Collective, config Config, ranks int, device *gpu.Device) *Report {
	r := &Report{Collective: c.name, Ranks: ranks, Device: "cpu"}
	if c.Takes(Type) || c.fixed > 0 {
		r.Type = config.Type.String()
	}
	if c.Takes(Op) {
		r.Op = config.Op.String()
	}
	if c.Takes(Level) {
		r.Require = Levels[config.Level]
	}
	if c.Takes(Block) && config.Block != Contiguous {
		r.Block = &config.Block
	}
	if c.Takes(Rows) {
		r.Rows = config.Rows
	}
	if c.Takes(Batch) {
		r.Batch = config.Batch
	}
	if c.Takes(Bins) {
		r.Bins = config.Bins
	}
	if c.Takes(Width) {
		r.Width = config.Width
	}
	if c.Takes(Length) {
		r.Length = config.Length
	}
	if device != nil {
		r.Device = device.Name()
	}
	return r
}

// Err says how many elements were wrong, if any were.
func (r *Report) Err() error {
	wrong := 0
	for _, result := range r.Results {
		wrong += result.Wrong
	}
	if wrong > 0 {
		return fmt.Errorf("%s gave wrong elements: %d", r.Collective, wrong)
	}
	return nil
}

// title says in one line what was measured.
func (r *Report) title() string {
	title := strings.Join(strings.Fields(r.Collective+" "+r.Type+" "+r.Op+" "+r.Require), ", ")
	if r.Block != nil {
		title += fmt.Sprintf(", block %d", *r.Block)
	}
	if r.Rows > 0 {
		title += fmt.Sprintf(", rows %d", r.Rows)
	}
	if r.Batch > 0 {
		title += fmt.Sprintf(", batch %d", r.Batch)
	}
	return fmt.Sprintf("%s, ranks %d, on %s", title, r.Ranks, r.Device)
}

// WriteLatest writes the latest result as a line of a table, and before the first the table's head.
func (r *Report) WriteLatest(w io.Writer) {
	if len(r.Results) == 1 {
		fmt.Fprintf(w, "# %s\n#%12s %12s %13s %13s %13s %7s\n", r.title(),
			"size (B)", "count", "time (us)", "algbw (GB/s)", "busbw (GB/s)", "wrong")
	}
	last := r.Results[len(r.Results)-1]
	fmt.Fprintf(w, "%13d %12d %13.3f %13.2f %13.2f %7d\n", last.Bytes, last.Count, last.Microseconds, last.AlgBW, last.BusBW, last.Wrong)
}
