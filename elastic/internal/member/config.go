package member

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/rankfold/rankfold/elastic/internal/roster"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/joining"
)

// Config is what a member's options say.
type Config struct {
	Name               string
	StartSize, MinSize int
	Copies             int
	Grace              time.Duration
	Folder             string
	SaveEvery          time.Duration
	Joining            []joining.Option

	Simulated *Simulated // nil for a real member
}

// Simulated is how a test kit runs a member. Of the environment, only RANKFOLD_LOG then counts.
type Simulated struct {
	Network Network
	Process string
	Killed  context.Context
}

// An Option changes a Config. The zero value does nothing.
type Option struct{ apply func(*Config) error }

// NewOption wraps a function that checks a setting and applies it.
func NewOption(apply func(*Config) error) Option { return Option{apply} }

// settings are the options together with the environment.
type settings struct {
	Config
	job     *joining.Config
	roster  roster.Config
	network Network
	launch  string // the name by which a launcher knows the job, which Name does not change
}

func configure(opts []Option) (*settings, error) {
	s := &settings{Config: Config{MinSize: 1, Copies: 2, Grace: 30 * time.Second}}
	for _, opt := range opts {
		if opt.apply != nil {
			if err := opt.apply(&s.Config); err != nil {
				return nil, err
			}
		}
	}
	var err error
	if s.job, err = joining.Configure(s.Joining, s.getenv, true); err != nil {
		return nil, err
	}
	s.roster = roster.Config{
		ID: newID(), Process: s.job.Member, Silence: s.job.Silence,
		MinSize: s.MinSize, StartSize: cmp.Or(s.StartSize, min(s.job.Size, roster.MaxMembers)), Launched: s.StartSize == 0,
	}
	s.launch = s.job.Name
	if launch := os.Getenv("RANKFOLD_JOB"); s.job.Member != "" && s.Simulated == nil && env.CheckName(launch) == nil {
		s.launch = launch
	}
	s.network, err = s.chooseNetwork()
	return s, err
}

func (s *settings) getenv(name string) string {
	switch {
	case name == "RANKFOLD_JOB" && s.Name != "":
		return s.Name
	case s.Simulated == nil || name == "RANKFOLD_LOG":
		return os.Getenv(name)
	case name == "RANKFOLD_MEMBER":
		return s.Simulated.Process
	}
	return ""
}

func (s *settings) chooseNetwork() (Network, error) {
	isNamed := s.getenv("RANKFOLD_JOB") != "" || s.job.Size > 1
	switch {
	case s.job.Placed:
		return nil, fault.Invalid("a member has no fixed rank, and so takes no WithJob; name its job with elastic.Name")
	case s.Simulated != nil:
		return s.Simulated.Network, nil
	case isNamed && s.job.Conn == nil && s.job.NATS.Empty():
		return nil, fault.Invalid("the members of job %s need a NATS server with JetStream; set RANKFOLD_NATS_URL, or start them with \"rankfold run --elastic\"", s.job.Name)
	case isNamed:
		return natsNetwork{}, nil
	case s.job.Conn != nil:
		return nil, fault.Invalid("WithConn needs the name of a job; use elastic.Name, or set RANKFOLD_JOB")
	case max(s.MinSize, s.StartSize) > 1:
		return nil, fault.Invalid("a group with no name has one member, and would wait for ever for %d; use elastic.Name, or set RANKFOLD_JOB", max(s.MinSize, s.StartSize))
	}
	return alone{}, nil
}
