package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/rankfold/rankfold/collective"
)

// longWait is how long work goes on before it gets a bar.
const longWait = 500 * time.Millisecond

// A progress draws a bar for long work, on a terminal only. A nil one draws nothing.
type progress struct {
	what  string
	began time.Time
	bar   *progressbar.ProgressBar
}

func newProgress(what string) *progress {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	return &progress{what: what, began: time.Now()}
}

// newRankProgress is for work that all ranks do, and shows rank 0's.
func newRankProgress(team *collective.Team, what string) *progress {
	if team.Rank() != 0 {
		return nil
	}
	return newProgress(what)
}

// Set tells how much is done. A total of -1 is unknown, and then done counts bytes.
func (p *progress) Set(done, total int) {
	if p == nil || p.bar == nil && (done == total || time.Since(p.began) < longWait) {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetDescription(p.what),
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionShowBytes(total < 0),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set(done) // the work goes on without its bar
}

// Finish wipes the bar.
func (p *progress) Finish() {
	if p != nil && p.bar != nil {
		_ = p.bar.Finish() // the work is done, whatever becomes of its bar
	}
}
