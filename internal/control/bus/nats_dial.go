package bus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/internal/tuning"
)

const (
	redialWait = 50 * time.Millisecond

	// minPatience keeps a busy host from passing for a dead server under a tiny silence limit.
	minPatience = 250 * time.Millisecond

	// greetingWait is how long a server may say nothing before it is offered TLS first.
	greetingWait = 500 * time.Millisecond

	// reconnectBuffer holds control messages through an outage. Bulk data is resent anyway,
	// and replaying much of it could overrun its receiver's budget.
	reconnectBuffer = 64 << 10
)

var (
	// ErrNoServer says that Dial has waited out the silence limit.
	ErrNoServer = errors.New("no NATS server answered")

	// ErrWrongPin says that a server is not the one that [Address.Pin] describes.
	ErrWrongPin = errors.New("the server's key is not this job's")

	errFull = errors.New("the server hung up, as it does at its max_connections or connection_rate_limit")
)

// Dial connects to the nearest server that answers: this host's, else the first listed. It waits
// up to silence for one to appear or have room, but not when credentials or certificates are refused.
// From then on the bus reconnects for ever, leaving a server that is silent or takes no data for a quarter of
// silence. The server's monitoring shows the connection under name. ctx bounds only this call.
func Dial(ctx context.Context, address Address, name string, silence time.Duration) (Bus, error) {
	if address.Empty() {
		return nil, errors.New("no NATS server is named")
	}
	patience := max(silence/4, minPatience)
	b := &dialed{natsBus: newNATSBus(), sockets: newSockets(patience)}
	options, err := b.options(address, name, patience)
	if err != nil {
		b.sockets.close()
		return nil, err
	}
	keep := context.AfterFunc(ctx, b.sockets.close)
	conn, err := b.connect(ctx, options, nearestFirst(ctx, address.URLs, patience), silence)
	if keep() && err == nil {
		b.conn = conn
		return b, nil
	}
	b.sockets.close()
	conn.Close()
	return nil, cmp.Or(err, context.Cause(ctx))
}

// dialed is a bus that owns its connection.
type dialed struct {
	*natsBus
	sockets *sockets
	outage  atomic.Pointer[error] // nil while connected
}

func (b *dialed) options(address Address, name string, patience time.Duration) (nats.Options, error) {
	o := nats.GetDefaultOptions()
	o.Name, o.InboxPrefix, o.WriteBufferSize = name, address.Inbox, tuning.NATSWrite
	o.Token, o.User, o.Password = address.Token, address.User, address.Password

	o.CustomDialer, o.SkipHostLookup, o.Timeout = b.sockets, true, patience
	o.FlusherTimeout = 0 // the socket has its own limit, and would ignore this one
	o.NoRandomize = true
	o.MaxReconnect = -1
	o.IgnoreAuthErrorAbort = true
	o.ReconnectWait, o.ReconnectJitter, o.ReconnectJitterTLS = redialWait, redialWait, redialWait
	o.ReconnectBufSize, o.ReconnectOnFlusherError = reconnectBuffer, true
	// Pings only make the server speak. The socket judges its silence, since a pong may be
	// stuck behind data that proves the server alive.
	o.PingInterval, o.MaxPingsOut = patience/4, math.MaxInt

	lost := func(_ *nats.Conn, cause error) {
		err := fmt.Errorf("lost the connection to NATS at %s: %w", address, cmp.Or(cause, errNATSClosed))
		b.outage.Store(&err)
	}
	o.DisconnectedErrCB, o.ReconnectErrCB = lost, lost
	o.ReconnectedCB = func(*nats.Conn) { b.outage.Store(nil) }
	o.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if isRefusal(err) {
			b.fail(err)
		}
	}

	var security []nats.Option
	if address.Pin != "" {
		security = append(security, nats.Secure(pinned(address.Pin)))
	}
	if address.CA != "" {
		security = append(security, nats.RootCAs(address.CA))
	}
	if address.Cert != "" || address.Key != "" {
		security = append(security, nats.ClientCert(address.Cert, address.Key))
	}
	if address.Creds != "" {
		security = append(security, nats.UserCredentials(address.Creds))
	}
	if strings.Contains(address.String(), "tls://") {
		security = append(security, nats.Secure())
	}
	for _, apply := range security {
		if err := apply(&o); err != nil {
			return o, fmt.Errorf("load NATS credentials: %w", err)
		}
	}
	return o, nil
}

// connect tries the servers one by one, because nats.go would report only the last one's error.
func (b *dialed) connect(ctx context.Context, o nats.Options, urls []string, silence time.Duration) (*nats.Conn, error) {
	deadline := time.Now().Add(silence)
	for round := 1; ; round++ {
		var last error
		for _, o.Url = range urls {
			conn, err := b.greet(o)
			if err == nil && len(urls) > 1 {
				return conn, conn.SetServerPool(urls)
			}
			if err == nil {
				return conn, nil // its fallbacks are the cluster members that the server advertises
			}
			if ctx.Err() != nil {
				return nil, fmt.Errorf("connect to NATS at %s: %w", o.Url, context.Cause(ctx))
			}
			if !mayPass(err) {
				return nil, fmt.Errorf("connect to NATS at %s: %w", o.Url, err)
			}
			last = err
		}
		if round > 1 && time.Now().After(deadline) { // the first may have timed out only because this process was stopped
			return nil, fmt.Errorf("%w at %s within %v: %w", ErrNoServer, strings.Join(urls, ","), silence, last)
		}
		time.Sleep(redialWait)
	}
}

// greet connects to one server. Most speak first, but one with handshake_first waits for TLS,
// and only its silence shows that.
func (b *dialed) greet(o nats.Options) (*nats.Conn, error) {
	b.sockets.hurry.Store(true)
	conn, err := o.Connect()
	if errors.Is(err, errMute) {
		first := o
		first.Secure, first.TLSHandshakeFirst = true, true
		conn, err = first.Connect()
	}
	if plainAnswer(err) == "INFO " { // it was only slow
		conn, err = o.Connect()
	}
	if isFull(err) {
		return nil, fmt.Errorf("%w: %w", errFull, err)
	}
	return conn, err
}

// plainAnswer returns the first five bytes of what a server sent in place of TLS, if err is about that.
func plainAnswer(err error) string {
	plain, ok := errors.AsType[tls.RecordHeaderError](err)
	if !ok {
		return ""
	}
	return string(plain.RecordHeader[:])
}

// isFull reports whether the server seems to take no more connections for now. It says so before
// any TLS, and hangs up so soon that its words are often lost.
func isFull(err error) bool {
	if err == nil {
		return false
	}
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return true
	}
	text := strings.ToLower(err.Error())
	return plainAnswer(err) == "-ERR " || strings.Contains(text, nats.MAX_CONNECTIONS_ERR) || strings.Contains(text, nats.MAX_ACCOUNT_CONNECTIONS_ERR)
}

// mayPass reports whether err comes of a server that is absent, starting or overloaded.
func mayPass(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" // a TLS alert: the server refuses our certificate
	}
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, errFull) || strings.Contains(err.Error(), "Authentication Timeout")
}

// Fingerprint returns the value of [Address.Pin] for the key in cert.
func Fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}

// pinned trusts one key, whatever its host's name and whoever signed it.
func pinned(pin string) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // replaced by the check below
		VerifyConnection: func(state tls.ConnectionState) error {
			if Fingerprint(state.PeerCertificates[0]) != pin {
				return ErrWrongPin
			}
			return nil
		},
	}
}

func (b *dialed) Trouble() error { return cmp.Or(context.Cause(b.usable), loadError(&b.outage)) }

func (b *dialed) Close() {
	b.shut()
	// The last messages get a moment to leave.
	impatience := time.AfterFunc(lockPatience, b.sockets.close)
	b.conn.Close()
	impatience.Stop()
	b.sockets.close()
}
