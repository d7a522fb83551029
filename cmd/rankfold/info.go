package main

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	syscpu "golang.org/x/sys/cpu"

	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/gpu/nvml"
	"github.com/rankfold/rankfold/kernels/cpu"
)

func newInfoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "info",
		Short:   "List this host's CPU features and GPUs",
		Example: "  rankfold info\n  CUDA_VISIBLE_DEVICES=1 rankfold info",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			var l listing
			l.add("rankfold", "%s, %s, %s/%s", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			l.add("CPU cores", "%d", runtime.GOMAXPROCS(0))
			l.add("CPU features", "%s", cpuFeatures())
			l.add("CPU kernels", "%s", cpu.Path())
			l.addGPUs()
			_, err := fmt.Print(l.String())
			return err
		},
	}
}

// A listing is lines of a label and a text.
type listing struct{ strings.Builder }

func (l *listing) add(label, format string, args ...any) {
	fmt.Fprintf(l, "%-14s%s\n", label, fmt.Sprintf(format, args...))
}

// cpuFeatures lists the vector instructions that the processor has.
func cpuFeatures() string {
	x86, arm := &syscpu.X86, &syscpu.ARM64
	var names []string
	for _, feature := range []struct {
		name string
		has  bool
	}{
		{"sse2", x86.HasSSE2}, {"sse4.2", x86.HasSSE42}, {"avx", x86.HasAVX}, {"avx2", x86.HasAVX2},
		{"avx512f", x86.HasAVX512F}, {"avx512bw", x86.HasAVX512BW}, {"avx512dq", x86.HasAVX512DQ}, {"avx512vl", x86.HasAVX512VL},
		{"asimd", arm.HasASIMD}, {"sve", arm.HasSVE}, {"sve2", arm.HasSVE2},
	} {
		if feature.has {
			names = append(names, feature.name)
		}
	}
	return cmp.Or(strings.Join(names, " "), "none known")
}

// addGPUs lists a GPU that does not work as well, with the reason.
func (l *listing) addGPUs() {
	count, err := gpu.Count()
	if err != nil {
		l.add("GPUs", "%v", err)
	}
	for ordinal := range count {
		label := fmt.Sprint("GPU ", ordinal)
		device, err := gpu.Open(ordinal)
		if err != nil {
			l.add(label, "%v", err)
			continue
		}
		l.add(label, "%s, %d MiB", device.Name(), device.Memory()>>20)
		l.add("  UUID", "%s", device.UUID())
		state, err := nvml.Query(device.UUID())
		if err != nil {
			l.add("  health", "unknown: %v", err)
			continue
		}
		l.add("  driver", "%s", state.Driver)
		l.add("  memory", "%d of %d MiB used", state.MemoryUsed>>20, state.Memory>>20)
		l.add("  health", "%s", state.Health())
		l.add("  links", "PCIe %d x%d, at best %d x%d; %s up",
			state.PCIe.Generation, state.PCIe.Lanes, state.MaxPCIe.Generation, state.MaxPCIe.Lanes, counted(state.NVLinks, "NVLink"))
	}
}
