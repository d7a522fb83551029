package elastic_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/joining"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// A running member is a goroutine, which leaves when its test ends.
type running struct{ wait func() error }

func (r running) Wait() error { return r.wait() }

func start(t *testing.T, f func(context.Context, *elastic.Group) error, opts ...elastic.Option) running {
	result := make(chan error, 1)
	go func() { result <- elastic.Run(t.Context(), f, append(opts, elastic.Grace(time.Second))...) }()
	r := running{sync.OnceValue(func() error { return <-result })}
	t.Cleanup(func() { _ = r.Wait() })
	return r
}

// servers is how members reach real ones, as if the environment named them.
type servers struct {
	t       *testing.T
	address bus.Address
}

func startServer(t *testing.T, options ...natstest.Option) servers {
	return servers{t, natstest.Start(t, append(options, natstest.JetStream())...).Address()}
}

func (s servers) options() []elastic.Option {
	reach := joining.NewOption(func(c *joining.Config) error {
		c.NATS = s.address
		return nil
	})
	return []elastic.Option{elastic.Name("job"), elastic.Joining(collective.JoinOption(reach))}
}

func (s servers) add(f func(context.Context, *elastic.Group) error, opts ...elastic.Option) running {
	return start(s.t, f, append(s.options(), opts...)...)
}

func (s servers) connect() *nats.Conn {
	conn, err := nats.Connect(s.address.String(), nats.UserInfo(s.address.User, s.address.Password))
	must(s.t, err)
	s.t.Cleanup(conn.Close)
	return conn
}

func (s servers) jetStream() jetstream.JetStream {
	js, err := jetstream.New(s.connect())
	must(s.t, err)
	return js
}

// Rules: GROUP-1.
func TestAnUnfitServerIsNamed(t *testing.T) {
	t.Parallel()
	run := (&counter{t: t}).run
	plain, barred := servers{t, natstest.Start(t).Address()}, startServer(t, natstest.Permit("rankfold.job.>", "_INBOX.>"))
	expect(t, plain.add(run), collective.ErrUnsupported, "start nats-server with -js")
	expect(t, barred.add(run), nats.ErrPermissionViolation, "$KV.rankfold.job")
	expect(t, barred.add(run, elastic.Joining(collective.WithConn(barred.connect()))), nats.ErrPermissionViolation, "$KV.rankfold.job")

	deaf := startServer(t, natstest.Permit("rankfold.job.>", "$JS.>", "$KV.>"))
	expect(t, deaf.add(run, elastic.Joining(collective.WithConn(deaf.connect()))), nats.ErrPermissionViolation, "hear its inbox")

	foreign := startServer(t)
	bucket, err := foreign.jetStream().CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "rankfold"})
	must(t, err)
	_, err = bucket.PutString(t.Context(), "job", "somebody else's")
	must(t, err)
	expect(t, foreign.add(run), collective.ErrUnsupported, "holds no record of format 1")
}

// Rules: GROUP-1.
func TestAGroupRunsOnRestrictedAndOldServers(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T) servers{
		"only the subjects that it needs": func(t *testing.T) servers {
			return startServer(t, natstest.MaxPayload(64<<10), natstest.Permit("rankfold.job.>", "$KV.rankfold.job", "$JS.API.INFO",
				"$JS.API.STREAM.INFO.KV_rankfold", "$JS.API.STREAM.MSG.GET.KV_rankfold", "$JS.API.STREAM.CREATE.KV_rankfold"))
		},
		"the operator's bucket": func(t *testing.T) servers {
			s := startServer(t)
			_, err := s.jetStream().CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "rankfold", History: 5, Storage: jetstream.MemoryStorage})
			must(t, err)
			return s
		},
		"the installed release": func(t *testing.T) servers {
			url, _ := natstest.StartProgram(t, "-js", "-sd", t.TempDir())
			return servers{t, bus.Address{URLs: []string{url}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, c := start(t), &counter{t: t}
			members := []running{s.add(c.run), s.add(c.run), s.add(c.run)}
			c.awaitCommits(3)
			finish(c, members...)
		})
	}
}

// Rules: COMMIT-5.
func TestAServersRestartLosesNoCommit(t *testing.T) {
	t.Parallel()
	const silence = time.Second
	server := natstest.Start(t, natstest.JetStream())
	s, c := servers{t, server.Address()}, &counter{t: t}
	opts := []elastic.Option{elastic.Copies(1), elastic.MinSize(3), elastic.Joining(collective.WithSilenceLimit(silence))}
	members := []running{s.add(c.run, opts...), s.add(c.run, opts...), s.add(c.run, opts...)}
	for _, outage := range []time.Duration{0, 2 * silence} {
		c.awaitCommits(3)
		server.Stop()
		time.Sleep(outage)
		before, _ := c.progress()
		server.Restart()
		c.awaitCommits(3)
		if c.lastStart() < before && outage > 0 {
			t.Errorf("it went back from step %d to %d", before, c.lastStart())
		}
	}
	finish(c, members...)
}

// Rules: COMMIT-5.
func TestAClusterMembersDeathLosesNoCommit(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for JetStream's elections")
	}
	t.Parallel()
	cluster, c := natstest.StartCluster(t, natstest.JetStream()), &counter{t: t}
	var members []running
	for i := range cluster {
		members = append(members, servers{t, cluster.Address(i)}.add(c.run))
	}
	step := c.awaitCommits(3)
	stream, err := servers{t, cluster.Address(0)}.jetStream().Stream(t.Context(), "KV_rankfold")
	must(t, err)
	if replicas := stream.CachedInfo().Config.Replicas; replicas != 3 {
		t.Errorf("the bucket has %d replicas", replicas)
	}
	for _, s := range cluster {
		if s.NATS().Name() == stream.CachedInfo().Cluster.Leader {
			s.Stop()
		}
	}
	members = append(members, servers{t, cluster.Address(0)}.add(c.run)) // which takes a write
	c.awaitCommits(4)
	finish(c, members...)
	if c.lastStart() < step {
		t.Errorf("it went back from step %d to %d", step, c.lastStart())
	}
}

// Rules: LINE-3.
func TestAKeyThatVanishesOrGoesBackEndsTheGroup(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	for name, tamper := range map[string]func(jetstream.JetStream, jetstream.KeyValue, []byte) error{
		"deleted": func(_ jetstream.JetStream, kv jetstream.KeyValue, _ []byte) error { return kv.Delete(ctx, "job") },
		"rewound": func(_ jetstream.JetStream, kv jetstream.KeyValue, old []byte) error {
			_, err := kv.Put(ctx, "job", old)
			return err
		},
		"another group's": func(_ jetstream.JetStream, kv jetstream.KeyValue, _ []byte) error {
			_, err := kv.PutString(ctx, "job", `{"format": 1, "line": "other", "serial": 1000, "epoch": 3, "endings": [{"epoch": 2, "outcome": "finished"}]}`)
			return err
		},
		"no bucket": func(js jetstream.JetStream, _ jetstream.KeyValue, _ []byte) error {
			return js.DeleteKeyValue(ctx, "rankfold")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, c := startServer(t), &counter{t: t}
			first := s.add(c.run)
			c.awaitCommits(1)
			js := s.jetStream()
			kv, err := js.KeyValue(ctx, "rankfold")
			must(t, err)
			old, err := kv.Get(ctx, "job")
			must(t, err)
			second := s.add(c.run)
			c.awaitCommits(2)
			must(t, tamper(js, kv, old.Value()))
			expect(t, first, errAny, "vanished")
			expect(t, second, errAny, "vanished")
		})
	}
}

func TestLogLinesNameTheJobAndTheHost(t *testing.T) {
	t.Parallel()
	lines := make(lineWriter, 100)
	log := elastic.Joining(collective.WithLogger(slog.New(slog.NewTextHandler(lines, nil))))
	expect(t, startServer(t).add(func(context.Context, *elastic.Group) error { return nil }, log), nil, "")
	if line := <-lines; !strings.Contains(line, `msg="new membership" job=job host=`) {
		t.Errorf("got %q", line)
	}
}

type lineWriter chan string

func (w lineWriter) Write(line []byte) (int, error) {
	w <- string(line)
	return len(line), nil
}
