package env

import (
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
)

// environment turns "A=1 B=2" into a getenv. A later pair wins.
func environment(pairs string) func(string) string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

const (
	batch   = " SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=16 "
	srun    = batch + " SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 "
	openMPI = " OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 PMIX_NAMESPACE=prterun-a.b-12@1 "
	mpich   = " PMI_RANK=3 PMI_SIZE=4 "
	torch   = " RANK=4 WORLD_SIZE=5 MASTER_ADDR=a.b MASTER_PORT=29500 TORCHELASTIC_RUN_ID=none "
	ours    = " RANKFOLD_RANK=5 RANKFOLD_SIZE=6 RANKFOLD_JOB=mine "

	ptyShell = srun + "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=40405 "
)

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		title, env    string
		rank, size    int
		launched      bool
		name, attempt string // the name's start
	}{
		{"nothing", "", 0, 1, false, "solo", "0"},
		{"ours", ours + "RANKFOLD_ATTEMPT=b", 5, 6, true, "mine", "b"},
		{"ours, alone", "RANKFOLD_RANK=0 RANKFOLD_SIZE=1", 0, 1, true, "solo", "0"},
		{"ours inside all others", srun + openMPI + torch + ours + "SLURM_RESTART_COUNT=2", 5, 6, true, "mine", "0"},
		{"batch script", batch, 0, 1, false, "solo", "0"},
		{"shell of salloc", batch + "SLURM_STEP_ID=4294967290", 0, 1, false, "solo", "0"},
		{"shell of srun", srun + "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", 0, 1, false, "solo", "0"},
		{"shell of srun, with more tasks", ptyShell, 0, 1, false, "solo", "0"},
		{"shell of srun, with Slurm's PMI", ptyShell + "PMI_RANK=0 PMI_SIZE=4", 0, 1, false, "solo", "0"},
		{"MPICH in the shell of srun", ptyShell + "PMI_RANK=0 PMI_SIZE=2 MPI_LOCALNRANKS=2", 0, 2, true, "slurm-", "0"},
		{"srun --pty's second task", ptyShell + "SLURM_PROCID=1", 1, 4, true, "slurm-", "0"},
		{"srun", srun, 1, 2, true, "slurm-", "0"},
		{"srun's first task", srun + "SLURM_PROCID=0", 0, 2, true, "slurm-", "0"},
		{"srun, requeued and named", srun + "SLURM_RESTART_COUNT=2 RANKFOLD_JOB=mine", 1, 2, true, "mine", "2"},
		{"our attempt wins", srun + "SLURM_RESTART_COUNT=2 RANKFOLD_ATTEMPT=9", 1, 2, true, "slurm-", "9"},
		{"Open MPI under Slurm", srun + openMPI, 2, 3, true, "mpirun-", "0"},
		{"MPICH", mpich + "RANKFOLD_JOB=mine", 3, 4, true, "mine", "0"},
		{"MPICH under Slurm", srun + mpich, 3, 4, true, "slurm-", "0"},
		{"torchrun under both", srun + openMPI + torch + "TORCHELASTIC_RESTART_COUNT=1", 4, 5, true, "torchrun-", "1"},
		{"torchrun on two nodes", torch + "TORCHELASTIC_RESTART_COUNT=1 GROUP_WORLD_SIZE=2", 4, 5, true, "torchrun-", "0"},
		{"a stray RANK", "RANK=captain", 0, 1, false, "solo", "0"},
		{"Kubernetes", "JOB_COMPLETION_INDEX=6 RANKFOLD_SIZE=7 RANKFOLD_JOB=mine", 6, 7, true, "mine", "0"},
		{"largest", ours + "RANKFOLD_RANK=65535 RANKFOLD_SIZE=65536", 65535, 65536, true, "mine", "0"},
	} {
		job, err := Read(environment(c.env))
		if err != nil || job.Rank != c.rank || job.Size != c.size || job.Launched != c.launched ||
			!strings.HasPrefix(job.Name, c.name) || CheckName(job.Name) != nil || job.Attempt != c.attempt {
			t.Errorf("%s: got %+v, %v", c.title, job, err)
		}
	}
}

func TestDerivedNamesTellJobsApart(t *testing.T) {
	name := func(pairs string) string {
		job, err := Read(environment(pairs))
		if err != nil {
			t.Fatal(err)
		}
		return job.Name
	}
	for _, c := range []struct{ rank, peer, stranger string }{
		{srun, srun + "SLURM_PROCID=0", srun + "SLURM_STEP_ID=1"},
		{batch + openMPI, srun + openMPI + "OMPI_COMM_WORLD_RANK=0", openMPI + "PMIX_NAMESPACE=other"},
		{torch, torch + "RANK=0", torch + "MASTER_PORT=29501"},
	} {
		if name(c.rank) != name(c.peer) || name(c.rank) == name(c.stranger) {
			t.Errorf("%s: is in %s, its peer in %s, a stranger in %s", c.rank, name(c.rank), name(c.peer), name(c.stranger))
		}
	}
}

func TestErrorsNameTheVariable(t *testing.T) {
	for pairs, variable := range map[string]string{
		"RANKFOLD_RANK=0":         "RANKFOLD_SIZE",
		"RANKFOLD_SIZE=2":         "RANKFOLD_RANK",
		"JOB_COMPLETION_INDEX=0":  "RANKFOLD_SIZE",
		mpich:                     "RANKFOLD_JOB",
		ours + "RANKFOLD_JOB=":    "RANKFOLD_JOB",
		ours + "RANKFOLD_JOB=a.*": "RANKFOLD_JOB",
		"RANKFOLD_JOB=" + strings.Repeat("a", 65):   "RANKFOLD_JOB",
		ours + "RANKFOLD_RANK=6":                    "RANKFOLD_RANK",
		ours + "RANKFOLD_RANK=-1":                   "RANKFOLD_RANK",
		ours + "RANKFOLD_SIZE=65537":                "RANKFOLD_SIZE",
		openMPI + "RANKFOLD_SIZE=4":                 "OMPI_COMM_WORLD_SIZE",
		openMPI + "OMPI_COMM_WORLD_SIZE=many":       "OMPI_COMM_WORLD_SIZE",
		srun + "SLURM_RESTART_COUNT=>":              "SLURM_RESTART_COUNT",
		"RANKFOLD_ATTEMPT=1.2":                      "RANKFOLD_ATTEMPT",
		"RANKFOLD_MEMBER=a.*":                       "RANKFOLD_MEMBER",
		"RANKFOLD_INTERFACES=10.0.0/8":              "RANKFOLD_INTERFACES",
		"RANKFOLD_INTERFACES=10.0.0.256":            "RANKFOLD_INTERFACES",
		"RANKFOLD_INTERFACES=eth0,":                 "RANKFOLD_INTERFACES",
		"RANKFOLD_PORTS=7001-7000":                  "RANKFOLD_PORTS",
		"RANKFOLD_PORTS=0":                          "RANKFOLD_PORTS",
		"RANKFOLD_PORTS=7000-65536":                 "RANKFOLD_PORTS",
		"RANKFOLD_ENCRYPT=no":                       "RANKFOLD_ENCRYPT",
		"RANKFOLD_TRANSPORT=pigeon":                 "RANKFOLD_TRANSPORT",
		"RANKFOLD_CPU=sse2":                         "RANKFOLD_CPU",
		"RANKFOLD_LOG=loud":                         "RANKFOLD_LOG",
		"RANKFOLD_DEVICE=tpu":                       "RANKFOLD_DEVICE",
		"RANKFOLD_SILENCE=10":                       "RANKFOLD_SILENCE",
		"RANKFOLD_SILENCE=0s":                       "RANKFOLD_SILENCE",
		"RANKFOLD_NATS_CERT=cert.pem":               "RANKFOLD_NATS_KEY",
		"RANKFOLD_NATS_URL=nats://hunter2@host:bad": "RANKFOLD_NATS_URL",
	} {
		_, err := Read(environment(pairs))
		if err == nil || !strings.Contains(err.Error(), variable) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want a word on %s and no secret", pairs, err, variable)
		}
	}
}

func TestSettingsIgnoreThePlace(t *testing.T) {
	got, err := ReadSettings(environment("RANKFOLD_RANK=bad RANKFOLD_JOB=*"))
	want := Job{Attempt: "0", Transport: "auto", Device: "auto", Silence: 10 * time.Second}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEnvironIsTheInverse(t *testing.T) {
	plain := Job{Name: "j", Attempt: "2", Rank: 1, Size: 3, Launched: true, Transport: "nats", Device: "cpu", Silence: time.Minute}
	full := plain
	plain.LogLevel = new(slog.LevelWarn)
	full.Member, full.Trace, full.LogLevel = "m", "trace", new(slog.LevelDebug)
	full.Links = Links{Interfaces: "eth0,10.0.0.0/8", Ports: "7000-7099", Encrypt: "never"}
	full.NATS = bus.Address{
		URLs:  []string{"nats://a:1", "tls://[::1]:2"},
		Token: "t", User: "u", Password: "p", Creds: "creds", CA: "ca", Cert: "cert", Key: "key", Pin: "pin",
	}
	for _, want := range []Job{full, plain} {
		inherited := strings.Join(full.Environ(), " ") + srun
		got, err := Read(environment(inherited + strings.Join(want.Environ(), " ")))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, %v; want %#v", got, err, want)
		}
	}
}
