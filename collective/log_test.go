package collective_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/collective"
)

// logOfALateRank returns what a job writes to standard error while rank 1 is late twice: by less
// than a minute, and by ten. The clock is a fake one.
func logOfALateRank(t *testing.T, opts func(log *os.File) []collective.JoinOption) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = log
	synctest.Test(t, func(t *testing.T) {
		check(t, collective.RunLocal(t.Context(), 2, func(ctx context.Context, team *collective.Team) (err error) {
			for _, delay := range []time.Duration{59 * time.Second, 10 * time.Minute} {
				if time.Sleep(delay * time.Duration(team.Rank())); err == nil {
					err = team.Barrier(ctx)
				}
			}
			return err
		}, opts(log)...))
	})
	check(t, log.Close())
	text, err := os.ReadFile(log.Name())
	check(t, err)
	return string(text)
}

func TestALongWaitIsLoggedOnceIfAnybodyListens(t *testing.T) {
	none := func(*os.File) []collective.JoinOption { return nil }
	t.Setenv("RANKFOLD_LOG", "")
	if text := logOfALateRank(t, none); text != "" {
		t.Errorf("by default it logged %q", text)
	}
	byOption := logOfALateRank(t, func(log *os.File) []collective.JoinOption {
		return []collective.JoinOption{collective.WithLogger(slog.New(slog.NewTextHandler(log, nil)))}
	})
	t.Setenv("RANKFOLD_LOG", "warn")
	host, err := os.Hostname()
	check(t, err)
	for _, text := range []string{byOption, logOfALateRank(t, none)} {
		if strings.Count(text, "\n") != 1 || !strings.Contains(text, `job=local host=`+host+` rank=0 call=2 for="rank 1"`) {
			t.Errorf("got %q, want one line of rank 0, with its job and host, about call 2 and rank 1", text)
		}
	}
}
