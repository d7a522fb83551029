package main

import (
	"bytes"
	"io"
	"net"
	"strings"
	"time"
)

// linkDelay is what a delayed link adds each way between a rank and its server.
const linkDelay = time.Millisecond

// delayedURL returns a way to the NATS server on which all bytes arrive late.
func (m *machine) delayedURL() (string, error) {
	url, err := m.natsURL()
	if err != nil {
		return "", err
	}
	if m.delayed == nil {
		if m.delayed, err = new(net.ListenConfig).Listen(m.ctx, "tcp", "127.0.0.1:0"); err != nil {
			return "", err
		}
		go m.relayLate(m.delayed, strings.TrimPrefix(url, "nats://"))
	}
	return "nats://" + m.delayed.Addr().String(), nil
}

// relayLate connects each client to the server, until the listener is closed.
func (m *machine) relayLate(listener net.Listener, server string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := new(net.Dialer).DialContext(m.ctx, "tcp", server)
		if err != nil {
			_ = near.Close() // which tells the rank
			continue
		}
		go copyLate(near, far)
		go copyLate(far, near)
	}
}

// copyLate delays bytes without slowing them, and closes dst at the end.
func copyLate(dst io.WriteCloser, src io.Reader) {
	type parcel struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan parcel, 1024)
	go func() {
		for p := range underWay {
			time.Sleep(time.Until(p.due))
			_, _ = dst.Write(p.data) // the copy that reads from dst meets the same failure
		}
		_ = dst.Close() // nothing is left to lose
	}()
	defer close(underWay)
	for buffer := make([]byte, 64*kib); ; {
		n, err := src.Read(buffer)
		underWay <- parcel{bytes.Clone(buffer[:n]), time.Now().Add(linkDelay)}
		if err != nil {
			return
		}
	}
}
