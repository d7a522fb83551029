package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// An mpiLibrary is one implementation of MPI.
type mpiLibrary struct {
	name   string
	suffix string         // of Debian's mpicc and mpirun
	banner *regexp.Regexp // matches "mpirun --version"
}

var (
	openMPILibrary = mpiLibrary{"Open MPI", ".openmpi", regexp.MustCompile(`Open ?(MPI|RTE)`)}
	mpichLibrary   = mpiLibrary{"MPICH", ".mpich", regexp.MustCompile(`HYDRA`)}
)

// An mpiSetup is a library with flags for its mpirun.
type mpiSetup struct {
	label   string
	library mpiLibrary
	flags   string
}

// Open MPI yields by itself when it counts too few cores, which slows it even where each rank has
// a hardware thread, so that is always stated. Naming its transport also spares it a slow search.
const openMPIFlags = "--oversubscribe --mca pml ob1 --mca mpi_yield_when_idle "

const loopbackTCP = " --mca btl self,tcp --mca btl_tcp_if_include 127.0.0.0/8"

var (
	openMPI                = mpiSetup{"Open MPI", openMPILibrary, openMPIFlags + "0 --mca btl self,vader"}
	openMPIYielding        = mpiSetup{"Open MPI, yielding", openMPILibrary, openMPIFlags + "1 --mca btl self,vader"}
	openMPIOverTCP         = mpiSetup{"Open MPI, TCP", openMPILibrary, openMPIFlags + "0" + loopbackTCP}
	openMPIYieldingOverTCP = mpiSetup{"Open MPI, TCP, yielding", openMPILibrary, openMPIFlags + "1" + loopbackTCP}
	mpich                  = mpiSetup{"MPICH", mpichLibrary, ""}
)

func eitherMPI(w work) []probe { return []probe{mpi(openMPI, w), mpi(mpich, w)} }

// mpi times w with peers/mpi.c.
func mpi(setup mpiSetup, w work) probe {
	return probe{key: setup.label + w.at("").name(), label: setup.label, run: func(m *machine) (sample, error) {
		mpirun, args, err := setup.command(m, "mpi.c", w.ranks, w.typ)
		if err != nil {
			return sample{}, err
		}
		args = append(args, w.collective, strconv.Itoa(w.bytes))
		if rows, ok := w.flags["rows"]; ok {
			args = append(args, rows)
		}
		return m.printedTime(mpirun, args...)
	}}
}

// startMPI times ranks that start, meet and exit.
func startMPI(ranks int) probe {
	return probe{key: "start mpirun", label: "Open MPI's mpirun", run: func(m *machine) (sample, error) {
		mpirun, args, err := openMPIYielding.command(m, "mpi.c", ranks, "float32")
		if err != nil {
			return sample{}, err
		}
		return m.wallTime(mpirun, append(args, "meet")...)
	}}
}

// command builds a driver in peers/ for a type, and returns the command line that starts it.
func (s mpiSetup) command(m *machine, source string, ranks int, typ string) (mpirun string, args []string, err error) {
	mpicc, err := m.find(s.library.name, func(mpicc string) bool {
		banner, _ := exec.CommandContext(m.ctx, launcherOf(mpicc), "--version").CombinedOutput()
		return s.library.banner.Match(banner)
	}, "mpicc"+s.library.suffix, "mpicc")
	if err != nil {
		return "", nil, err
	}
	elem := "float"
	if typ == "float64" {
		elem = "double"
	}
	driver, err := m.build(source, mpicc, "-O3", "-march=native", "-ffast-math", "-DELEM="+elem, "-DMPI_ELEM=MPI_"+strings.ToUpper(elem))
	args = strings.Fields(s.flags)
	if s.library == openMPILibrary && os.Geteuid() == 0 { // as in a container
		args = append(args, "--allow-run-as-root")
	}
	return launcherOf(mpicc), append(args, "-n", strconv.Itoa(ranks), driver), err
}

// launcherOf returns the mpirun that lies beside an mpicc.
func launcherOf(mpicc string) string {
	folder, name := filepath.Split(mpicc)
	return folder + strings.Replace(name, "mpicc", "mpirun", 1)
}
