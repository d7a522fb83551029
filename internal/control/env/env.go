// Package env reads a rank's place in its job, and the job's settings, from environment variables.
// A variable that is empty counts as unset. Errors name the variable and hold no secret.
package env

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
)

const (
	// MaxRanks is the size of the largest job.
	MaxRanks = 1 << 16

	// DefaultSilence is how long a rank may be silent before it counts as lost.
	DefaultSilence = 10 * time.Second
)

// A Job is what the environment tells one rank.
type Job struct {
	Name, Attempt string
	Rank, Size    int
	Launched      bool   // the environment names a job, and this process is one of its ranks
	Member        string // what the launcher of an elastic job calls this process, or empty

	Transport string        // "auto", "tcp" or "nats"
	Device    string        // "auto", "cpu" or "gpu"
	Silence   time.Duration // how long a rank may be silent before it counts as lost
	Trace     string
	LogLevel  *slog.Level // nil for silence
	NATS      bus.Address
	Links     Links
}

// Read returns the job that getenv describes. Without one, the process is rank 0 of 1.
// So is the only task of another launcher, and a command in the shell of "srun --pty".
func Read(getenv func(string) string) (Job, error) {
	job, err := ReadSettings(getenv)
	if err != nil {
		return Job{}, err
	}
	job.Name, job.Size = cmp.Or(getenv("RANKFOLD_JOB"), "solo"), 1
	if err := CheckName(job.Name); err != nil {
		return Job{}, fmt.Errorf("RANKFOLD_JOB: %w", err)
	}
	from, ok := findLauncher(getenv)
	if !ok {
		if size := getenv("RANKFOLD_SIZE"); size != "" && size != "1" {
			return Job{}, fmt.Errorf("RANKFOLD_SIZE is %.32q, but RANKFOLD_RANK is not set", size)
		}
		return job, nil
	}
	if job.Rank, job.Size, err = from.place(getenv); err != nil {
		return Job{}, err
	}
	job.Launched = job.Size > 1 || from.rank == "RANKFOLD_RANK"
	if job.Size > 1 && getenv("RANKFOLD_JOB") == "" {
		job.Name = from.jobName(getenv)
		if job.Name == "" {
			return Job{}, fmt.Errorf("%s is %d, but RANKFOLD_JOB is not set: to meet, the ranks need "+
				"a job name there and a server in RANKFOLD_NATS_URL; to work alone, unset %s", from.size, job.Size, from.rank)
		}
	}
	if restarts := getenv(from.restarts); restarts != "" && getenv("RANKFOLD_ATTEMPT") == "" {
		if err := CheckName(restarts); err != nil {
			return Job{}, fmt.Errorf("%s: %w", from.restarts, err)
		}
		job.Attempt = restarts
	}
	return job, nil
}

// ReadSettings is [Read] for a caller that knows its own name, rank and size. It leaves those zero.
func ReadSettings(getenv func(string) string) (Job, error) {
	var job Job
	for _, v := range job.texts() {
		*v.field = cmp.Or(getenv(v.name), v.fallback)
	}
	if err := CheckName(job.Attempt); err != nil {
		return Job{}, fmt.Errorf("RANKFOLD_ATTEMPT: %w", err)
	}
	if err := CheckName(job.Member); err != nil && job.Member != "" {
		return Job{}, fmt.Errorf("RANKFOLD_MEMBER: %w", err)
	}
	if err := CheckTransport(job.Transport); err != nil {
		return Job{}, fmt.Errorf("RANKFOLD_TRANSPORT: %w", err)
	}
	if err := job.Links.check(); err != nil {
		return Job{}, err
	}
	if err := CheckDevice(job.Device); err != nil {
		return Job{}, fmt.Errorf("RANKFOLD_DEVICE: %w", err)
	}
	if name := getenv("RANKFOLD_CPU"); name != "" { // package cpu has read it, and could not object
		if err := checkChoice(name, "go", "avx2", "avx512"); err != nil {
			return Job{}, fmt.Errorf("RANKFOLD_CPU: %w", err)
		}
	}
	if name := getenv("RANKFOLD_LOG"); name != "" {
		job.LogLevel = new(slog.Level)
		if job.LogLevel.UnmarshalText([]byte(name)) != nil {
			return Job{}, fmt.Errorf("RANKFOLD_LOG: %.32q is not one of debug, info, warn, error", name)
		}
	}
	silence := cmp.Or(getenv("RANKFOLD_SILENCE"), DefaultSilence.String())
	var err error
	if job.Silence, err = time.ParseDuration(silence); err != nil || CheckSilence(job.Silence) != nil {
		return Job{}, fmt.Errorf("RANKFOLD_SILENCE: %.32q is not %s, such as 30s", silence, validSilence)
	}
	if urls := getenv("RANKFOLD_NATS_URL"); urls != "" {
		if err := job.NATS.SetURLs(urls); err != nil {
			return Job{}, fmt.Errorf("RANKFOLD_NATS_URL: %w", err)
		}
	}
	if (job.NATS.Cert == "") != (job.NATS.Key == "") {
		return Job{}, errors.New("RANKFOLD_NATS_CERT and RANKFOLD_NATS_KEY must be set together")
	}
	return job, nil
}

// Environ is the inverse of [Read], as NAME=value pairs. The job's unset settings are there too,
// empty, so that they override whatever a process would inherit. A host may still ask for a log.
func (j Job) Environ() []string {
	pairs := []string{
		"RANKFOLD_JOB=" + j.Name,
		"RANKFOLD_RANK=" + strconv.Itoa(j.Rank),
		"RANKFOLD_SIZE=" + strconv.Itoa(j.Size),
		"RANKFOLD_SILENCE=" + cmp.Or(j.Silence, DefaultSilence).String(),
		"RANKFOLD_NATS_URL=" + j.NATS.String(),
	}
	if j.LogLevel != nil {
		pairs = append(pairs, "RANKFOLD_LOG="+j.LogLevel.String())
	}
	for _, v := range j.texts() {
		pairs = append(pairs, v.name+"="+*v.field)
	}
	return pairs
}

// A text is a variable that maps straight to a field.
type text struct {
	name     string
	field    *string
	fallback string
}

func (j *Job) texts() []text {
	return []text{
		{"RANKFOLD_ATTEMPT", &j.Attempt, "0"},
		{"RANKFOLD_MEMBER", &j.Member, ""},
		{"RANKFOLD_TRANSPORT", &j.Transport, "auto"},
		{"RANKFOLD_INTERFACES", &j.Links.Interfaces, ""},
		{"RANKFOLD_PORTS", &j.Links.Ports, ""},
		{"RANKFOLD_ENCRYPT", &j.Links.Encrypt, ""},
		{"RANKFOLD_DEVICE", &j.Device, "auto"},
		{"RANKFOLD_TRACE", &j.Trace, ""},
		{"RANKFOLD_NATS_TOKEN", &j.NATS.Token, ""},
		{"RANKFOLD_NATS_USER", &j.NATS.User, ""},
		{"RANKFOLD_NATS_PASSWORD", &j.NATS.Password, ""},
		{"RANKFOLD_NATS_CREDS", &j.NATS.Creds, ""},
		{"RANKFOLD_NATS_CA", &j.NATS.CA, ""},
		{"RANKFOLD_NATS_CERT", &j.NATS.Cert, ""},
		{"RANKFOLD_NATS_KEY", &j.NATS.Key, ""},
		{"RANKFOLD_NATS_PIN", &j.NATS.Pin, ""},
	}
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckName refuses a job name or an attempt that is not safe as one token of a NATS subject.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%.80q is not 1 to 64 ASCII letters, digits, '-' and '_'", name)
	}
	return nil
}

const validSilence = "a duration from 10ms to 24h"

// CheckSilence refuses a value that [Job.Silence] cannot have. Heartbeats come at a fraction of it,
// and deadlines at multiples, which must not overflow.
func CheckSilence(limit time.Duration) error {
	if limit < 10*time.Millisecond || limit > 24*time.Hour {
		return fmt.Errorf("%v is not %s", limit, validSilence)
	}
	return nil
}

// CheckTransport refuses a value that [Job.Transport] cannot have.
func CheckTransport(name string) error { return checkChoice(name, "auto", "tcp", "nats") }

// CheckDevice refuses a value that [Job.Device] cannot have.
func CheckDevice(name string) error { return checkChoice(name, "auto", "cpu", "gpu") }

func checkChoice(value string, choices ...string) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("%.32q is not one of %s", value, strings.Join(choices, ", "))
	}
	return nil
}
