// Command bench runs rankfold and its peers interleaved, and prints the ratios of their times
// beside the targets. It installs nothing. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
)

type options struct {
	run                  *regexp.Regexp
	alternations         int
	list                 bool
	rankfold, keep       string
	jsonPath, plotPath   string
	earlierReportsToPlot []string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 1 && os.Args[1] == childCommand {
		stop() // a child has nothing to clean up
		err = runChild(os.Args[2:])
	} else {
		err = run(ctx, parseFlags())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	o := options{run: regexp.MustCompile("")}
	flag.Func("run", "measure only the rows whose names match this `regexp`", func(text string) (err error) {
		o.run, err = regexp.Compile(text)
		return err
	})
	flag.IntVar(&o.alternations, "alternations", 3, "how many `times` rankfold and each peer take turns")
	flag.BoolVar(&o.list, "list", false, "list the rows and their targets, and measure nothing")
	flag.StringVar(&o.rankfold, "rankfold", "", "measure this `program` instead of building the checkout's")
	flag.StringVar(&o.keep, "keep", "", "keep the peers' drivers and the data files in this `folder`, for later runs on this machine")
	flag.StringVar(&o.jsonPath, "json", "", "also write the results to this `file`")
	flag.StringVar(&o.plotPath, "plot", "", "also draw the ratios in this SVG `file`")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: bench [flags]\n       bench [-run REGEXP] -plot OUT.svg RESULTS.json...\n")
		flag.PrintDefaults()
	}
	flag.Parse()
	o.earlierReportsToPlot = flag.Args()
	if o.alternations < 1 || flag.NArg() > 0 && o.plotPath == "" {
		flag.Usage()
		os.Exit(2)
	}
	return o
}

func run(ctx context.Context, o options) error {
	if len(o.earlierReportsToPlot) > 0 {
		reports, err := readReports(o.earlierReportsToPlot, o.run)
		if err != nil {
			return err
		}
		return plotRatios(o.plotPath, reports...)
	}
	groups := selectRows(allRows(), o.run)
	if len(groups) == 0 {
		return fmt.Errorf("no row matches %q; -list shows them", o.run)
	}
	if o.list {
		listRows(os.Stdout, groups)
		return nil
	}
	m, err := newMachine(ctx, o.rankfold, o.keep)
	if err != nil {
		return err
	}
	defer m.close()

	r := report{Hardware: describeHardware(), Alternations: o.alternations}
	r.writeHead(os.Stdout)
	for _, group := range groups {
		outcomes := compare(m, group, o.alternations)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for _, outcome := range outcomes {
			outcome.write(os.Stdout)
		}
		r.Rows = append(r.Rows, outcomes...)
	}
	if o.jsonPath != "" {
		err = r.save(o.jsonPath)
	}
	if o.plotPath != "" {
		err = errors.Join(err, plotRatios(o.plotPath, r))
	}
	return errors.Join(err, r.failures())
}
