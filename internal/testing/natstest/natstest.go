// Package natstest runs real NATS servers inside a test's process, on loopback.
package natstest

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rankfold/rankfold/internal/control/bus"
)

// A Server is a NATS server that stops when its test ends.
type Server struct {
	t       testing.TB
	options server.Options
	address bus.Address
	running *server.Server
}

// An Option changes a server before it starts, and the address that reaches it.
type Option func(t testing.TB, o *server.Options, a *bus.Address)

// MaxPayload limits the size of a message.
func MaxPayload(bytes int) Option {
	return func(_ testing.TB, o *server.Options, _ *bus.Address) { o.MaxPayload = int32(bytes) }
}

// Config sets up the server from the text of a configuration file.
func Config(text string) Option {
	return func(t testing.TB, o *server.Options, _ *bus.Address) {
		if err := o.ProcessConfigString(text); err != nil {
			t.Fatal(err)
		}
	}
}

// JetStream turns JetStream on. Each server has a store of its own, which outlasts its restarts.
func JetStream() Option {
	return func(_ testing.TB, o *server.Options, _ *bus.Address) { o.JetStream = true }
}

// Token demands a token of clients.
func Token(token string) Option {
	return func(_ testing.TB, o *server.Options, a *bus.Address) { o.Authorization, a.Token = token, token }
}

// Permit demands a user and password, and lets that user publish and subscribe
// to these subjects only, such as "rankfold.job.>".
func Permit(subjects ...string) Option {
	return func(_ testing.TB, o *server.Options, a *bus.Address) {
		a.User, a.Password = "rank", "secret-password"
		only := &server.SubjectPermission{Allow: subjects}
		permissions := &server.Permissions{Publish: only, Subscribe: only}
		o.Users = []*server.User{{Username: a.User, Password: a.Password, Permissions: permissions}}
	}
}

// Start starts a server on a free port.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := configure(t, options)
	s.Restart()
	return s
}

func configure(t testing.TB, options []Option) *Server {
	s := &Server{t: t, options: server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true}}
	for _, option := range options {
		option(t, &s.options, &s.address)
	}
	if s.options.JetStream {
		s.options.StoreDir = t.TempDir()
	}
	t.Cleanup(s.Stop)
	return s
}

// URL returns the server's URL, without credentials.
func (s *Server) URL() string { return fmt.Sprintf("nats://127.0.0.1:%d", s.options.Port) }

// Address returns all that a client needs to connect.
func (s *Server) Address() bus.Address {
	address := s.address
	address.URLs = []string{s.URL()}
	return address
}

// Dial returns a bus that is closed when the test ends.
func (s *Server) Dial() bus.Bus {
	s.t.Helper()
	b, err := bus.Dial(s.t.Context(), s.Address(), s.t.Name(), 10*time.Second)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(b.Close)
	return b
}

// NATS returns the running server, for its statistics.
func (s *Server) NATS() *server.Server { return s.running }

// Stop drops all clients and stops listening.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}

// Restart stops the server if it runs, and starts it again on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	running, err := server.NewServer(s.options.Clone())
	if err != nil {
		s.t.Fatal(err)
	}
	s.running = running
	running.Start()
	addr, ok := running.Addr().(*net.TCPAddr)
	if !ok {
		s.t.Fatalf("the NATS server cannot listen on port %d", s.options.Port)
	}
	s.options.Port = addr.Port
}

// A Cluster is several servers that pass messages to each other.
type Cluster []*Server

// StartCluster starts three servers and waits until each has a route to the others, and with
// JetStream until they can hold a stream of three replicas.
func StartCluster(t testing.TB, options ...Option) Cluster {
	t.Helper()
	model := configure(t, options)
	model.options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT, PoolSize: -1}
	var cluster Cluster
	for i := range 3 {
		s := *model
		s.options.ServerName = fmt.Sprint("test-", i)
		s.options.JetStream = false // it refuses to start without routes, whose ports are yet to be chosen
		t.Cleanup(s.Stop)
		s.Restart()
		route := s.running.ClusterAddr
		waitFor(t, "a route listener", func() bool { return route() != nil })
		s.options.Cluster.Port = route().Port
		model.options.Routes = slices.Concat(model.options.Routes, server.RoutesFromStr("nats://"+route().String()))
		cluster = append(cluster, &s)
	}
	if model.options.JetStream {
		for _, s := range cluster {
			s.options.JetStream, s.options.Routes = true, model.options.Routes
			s.options.StoreDir = filepath.Join(model.options.StoreDir, s.options.ServerName)
			s.Restart()
		}
		waitFor(t, "JetStream's leader", func() bool { return slices.ContainsFunc(cluster, cluster.isLedBy) })
	}
	for _, s := range cluster {
		waitFor(t, "the cluster's routes", func() bool { return s.running.NumRoutes() == len(cluster)-1 })
	}
	return cluster
}

// isLedBy reports whether s is JetStream's leader, and the others follow it. Only a leader lists peers.
func (c Cluster) isLedBy(s *Server) bool { return len(s.running.JetStreamClusterPeers()) == len(c) }

// Address lists all servers, starting with number first (modulo their count), which Dial prefers.
func (c Cluster) Address(first int) bus.Address {
	address := c[0].address
	for i := range c {
		address.URLs = append(address.URLs, c[(first+i)%len(c)].URL())
	}
	return address
}

func waitFor(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
