package elastic

import (
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/member"
	"github.com/rankfold/rankfold/elastic/internal/roster"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/joining"
)

// An Option changes how a member takes part in its group. All members should give the same.
type Option member.Option

func option(apply func(*member.Config) error) Option { return Option(member.NewOption(apply)) }

// Name names the job, instead of RANKFOLD_JOB. It has 1 to 64 ASCII letters, digits, '-' and '_'.
func Name(job string) Option {
	return option(func(c *member.Config) error {
		if err := env.CheckName(job); err != nil {
			return fault.Invalid("the job's name %v", err)
		}
		c.Name = job
		return nil
	})
}

// StartSize makes the first team wait for n members. By default that is the number that a launcher has
// started and not yet lost, or else [MinSize].
func StartSize(n int) Option {
	return option(func(c *member.Config) error {
		c.StartSize = n
		return checkCount("StartSize", n)
	})
}

// MinSize makes the group wait whenever it has fewer than n members. The default is 1.
func MinSize(n int) Option {
	return option(func(c *member.Config) error {
		c.MinSize = n
		return checkCount("MinSize", n)
	})
}

// Copies sets how many members hold each array element of a commit, on different hosts where there are
// several. The default of 2 survives the loss of one host at a time. Every member holds all values and slices.
func Copies(n int) Option {
	return option(func(c *member.Config) error {
		c.Copies = n
		return checkCount("Copies", n)
	})
}

func checkCount(option string, n int) error {
	if n < 1 || n > roster.MaxMembers {
		return fault.Invalid("%s is %d; a group has 1 to %d members", option, n, roster.MaxMembers)
	}
	return nil
}

// Grace sets how long a leaver has to reach a [Group.Commit] and hand its data over, after which it
// counts as lost. The default is 30 s.
func Grace(d time.Duration) Option {
	return option(func(c *member.Config) error {
		if d < 0 {
			return fault.Invalid("the grace is %v", d)
		}
		c.Grace = d
		return nil
	})
}

// Folder makes the group write commits to dir too, which all members must share. It writes the first, then
// one whenever the interval every has passed, and the last if all members leave. With an interval of 0, it
// writes each. A new group resumes from the folder, and so does one that has lost every copy.
func Folder(dir string, every time.Duration) Option {
	return option(func(c *member.Config) error {
		if dir == "" {
			return fault.Invalid("the folder has no name")
		}
		if every < 0 {
			return fault.Invalid("the folder's interval is %v", every)
		}
		c.Folder, c.SaveEvery = dir, every
		return nil
	})
}

// Joining gives the options with which the member joins each team. [collective.WithJob] is
// [collective.ErrInvalid], and so is [collective.WithConn] without the name of a job.
func Joining(opts ...collective.JoinOption) Option {
	return option(func(c *member.Config) error {
		for _, opt := range opts {
			c.Joining = append(c.Joining, joining.Option(opt))
		}
		return nil
	})
}
