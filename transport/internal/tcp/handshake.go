package tcp

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/rankfold/rankfold/internal/memory/mapping"
)

// handshakeTime bounds each of dialling, greeting and proving.
const handshakeTime = 5 * time.Second

// An identity is a key that lasts for one session, in the form that TLS wants.
type identity struct {
	key         ed25519.PublicKey
	certificate tls.Certificate
}

func newIdentity() (identity, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return identity{}, err
	}
	var template x509.Certificate // only the key counts
	der, err := x509.CreateCertificate(rand.Reader, &template, &template, public, private)
	return identity{public, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}}, err
}

// greeting returns what a dialler sends first: the key of the rank that it wants, and its own rank.
// That proves nothing, but one who has not heard the offer gets no answer and costs no arithmetic.
func greeting(wanted ed25519.PublicKey, from int) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(wanted), uint32(from))
}

// readGreeting returns the pair that a connection is for, or nil.
func (l *linker) readGreeting(conn net.Conn) *pair {
	_ = conn.SetDeadline(time.Now().Add(handshakeTime)) // if it is closed, reading says so
	var got [keySize + 4]byte
	if _, err := io.ReadFull(conn, got[:]); err != nil {
		return nil
	}
	shared, err := l.resources()
	if err != nil || !shared.identity.key.Equal(ed25519.PublicKey(got[:keySize])) {
		return nil
	}
	return l.pair(int(binary.LittleEndian.Uint32(got[keySize:])))
}

// A role is what a proven connection is used for. The lower rank decides, and sends it as one byte.
type role byte

const (
	surplus role = iota // never sent: the connection is reset
	asStream
	asLifeline
)

// A proven connection has the peer at its other end.
type proven struct {
	*net.TCPConn
	cipher *cipher
	id     uint64 // the same at both ends
}

var (
	errWrongKey = errors.New("the other end does not have the rank's key")
	errResting  = errors.New("several links to it have stalled, so the next must wait")
	errScarce   = errors.New("half the descriptors that ulimit -n allows are taken")
)

// establish takes over a connection that has been greeted, and makes it the stream or the lifeline.
func (p *pair) establish(conn *net.TCPConn) error {
	ctx, cancel := context.WithTimeoutCause(p.ctx, handshakeTime, fmt.Errorf("the other end proved no key in %v", handshakeTime))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { reset(conn) })
	c, r, err := p.prove(ctx, conn)
	if !stop() {
		return context.Cause(ctx)
	}
	if err == nil {
		err = p.adopt(c, r)
	}
	if err != nil {
		reset(conn)
	}
	return err
}

// prove runs a TLS handshake, and on the higher rank also waits for the role.
//
// The lower rank is the server, whoever has dialled. So the role is sent only after both ends have
// read their last of the handshake, and TLS cannot read ahead into a stream that does without it.
func (p *pair) prove(ctx context.Context, conn *net.TCPConn) (proven, role, error) {
	if isScarce(conn) {
		return proven{}, surplus, errScarce
	}
	if p.stalls.isResting(time.Now()) {
		return proven{}, surplus, errResting
	}
	select {
	case <-p.offered: // the peer's connection can overtake its offer
	case <-ctx.Done():
		return proven{}, surplus, ctx.Err()
	}
	config, err := p.tlsConfig()
	if err != nil {
		return proven{}, surplus, err
	}
	_ = conn.SetDeadline(time.Time{}) // if it is closed, the handshake says so
	c := proven{TCPConn: conn, cipher: newCipher(conn, config, p.isLower())}
	if err := c.cipher.tls.Handshake(); err != nil {
		return proven{}, surplus, err
	}
	state := c.cipher.tls.ConnectionState()
	id, err := state.ExportKeyingMaterial("EXPERIMENTAL rankfold link", nil, 8)
	if err != nil {
		return proven{}, surplus, err
	}
	c.id = binary.LittleEndian.Uint64(id) | 1
	var told [1]byte
	if !p.isLower() {
		_, err = io.ReadFull(conn, told[:])
	}
	return c, role(told[0]), err
}

// tlsConfig trusts only the key in the peer's offer, which has come.
func (p *pair) tlsConfig() (*tls.Config, error) {
	shared, err := p.linker.resources()
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{shared.identity.certificate},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // replaced by the check below
		VerifyConnection: func(state tls.ConnectionState) error {
			if !p.theirs.key.Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongKey
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}

// isScarce reports whether a connection takes a descriptor that the program may need. NATS needs none.
func isScarce(conn *net.TCPConn) (scarce bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { scarce = mapping.IsScarceDescriptor(int(fd)) }) // if it is closed, the handshake says so
	}
	return scarce
}
