package launch

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/memory/ballast"
)

// handshakeSeconds leaves time for many ranks that start at once on few cores.
const handshakeSeconds = 30

// An embeddedServer describes the launcher's own NATS server. Every node works out the same description.
type embeddedServer struct {
	host, port string // an empty port is any free one
	token      string
	cert       *tls.Certificate // nil: no TLS
}

// onLoopback describes the server of a job that stays on this host.
func onLoopback() embeddedServer { return embeddedServer{host: "127.0.0.1", token: rand.Text()} }

// onNetwork describes the server of a job that spans hosts. Its token and its TLS key both derive from
// the secret, so nodes that share one recognise the server with no authority and no exchange of files.
func onNetwork(address, secret, job string) (embeddedServer, error) {
	keys, err := hkdf.Key(sha256.New, []byte(secret), []byte(job), "rankfold embedded server", 2*ed25519.SeedSize)
	if err != nil {
		return embeddedServer{}, err
	}
	key := ed25519.NewKeyFromSeed(keys[:ed25519.SeedSize])
	template := &x509.Certificate{NotBefore: time.Now(), NotAfter: time.Now().AddDate(10, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return embeddedServer{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return embeddedServer{}, err
	}
	e := embeddedServer{token: hex.EncodeToString(keys[ed25519.SeedSize:])}
	e.host, e.port = splitAddress(address)
	e.cert = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
	return e, nil
}

// splitAddress splits HOST:PORT, or returns a bare HOST with no port.
func splitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

func (e *embeddedServer) address() bus.Address {
	hostPort := net.JoinHostPort(e.host, e.port)
	if e.cert == nil {
		return bus.Address{URLs: []string{"nats://" + hostPort}, Token: e.token}
	}
	return bus.Address{URLs: []string{"tls://" + hostPort}, Token: e.token, Pin: bus.Fingerprint(e.cert.Leaf)}
}

// start starts the server, and settles e's host and port.
func (e *embeddedServer) start() (*server.Server, error) {
	listen, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(e.host, cmp.Or(e.port, "0")))
	if err != nil {
		return nil, err
	}
	if listen.IP == nil || listen.IP.IsUnspecified() {
		return nil, fmt.Errorf("%q stands for every address of this host: name the one that the job uses", e.host)
	}
	options := &server.Options{
		Host: listen.IP.String(), Port: cmp.Or(listen.Port, server.RANDOM_PORT),
		Authorization: e.token, AuthTimeout: handshakeSeconds,
		NoSigs: true, NoSystemAccount: true,
	}
	if e.cert != nil {
		options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{*e.cert}, MinVersion: tls.VersionTLS13}
		options.TLSTimeout = handshakeSeconds
	}
	ballast.Take()
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	var log fatalLog
	s.SetLogger(&log, false, false)
	s.Start()
	bound, ok := s.Addr().(*net.TCPAddr)
	if !ok {
		s.Shutdown()
		return nil, errors.New(*cmp.Or(log.last.Load(), new("it does not listen")))
	}
	e.host, e.port = bound.IP.String(), strconv.Itoa(bound.Port)
	return s, nil
}

// A fatalLog keeps the reason for a failed start, which the server tells only its log.
type fatalLog struct{ last atomic.Pointer[string] }

func (l *fatalLog) Fatalf(format string, v ...any) { l.last.Store(new(fmt.Sprintf(format, v...))) }
func (*fatalLog) Errorf(string, ...any)            {}
func (*fatalLog) Warnf(string, ...any)             {}
func (*fatalLog) Noticef(string, ...any)           {}
func (*fatalLog) Debugf(string, ...any)            {}
func (*fatalLog) Tracef(string, ...any)            {}
