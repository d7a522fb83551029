package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/rankfold/rankfold/internal/memory/view"
)

// The bare peers use nats.go as a careful user would, with no acknowledgements and no arithmetic.
const (
	chunkBytes = 60 * kib
	// window is how many chunks a side sends ahead of those it has got. Without a
	// limit, the server drops a receiver that falls behind.
	window = 64
)

// natsURL returns the one server, on loopback, that rankfold and the bare peers use.
func (m *machine) natsURL() (string, error) {
	if m.server == nil {
		s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoSystemAccount: true})
		if err != nil {
			return "", err
		}
		m.server = s
		s.Start()
	}
	if !m.server.ReadyForConnections(10 * time.Second) {
		return "", errors.New("the NATS server did not start")
	}
	return m.server.ClientURL(), nil
}

// bareExchange times two processes that swap so many bytes.
func bareExchange(size int) probe { return bare("exchange", size) }

// bareRequest times an 8-byte request to another process, and its reply.
func bareRequest() probe { return bare("request", 8) }

func bare(kind string, size int) probe {
	return probe{key: fmt.Sprint(kind, size), label: "bare " + kind, run: func(m *machine) (got sample, err error) {
		url, err := m.natsURL()
		if err != nil {
			return sample{}, err
		}
		pair := *m
		sides, ctx := errgroup.WithContext(m.ctx)
		pair.ctx = ctx // so that one side's failure ends the other
		first, second := "a"+rand.Text()[:8], "b"+rand.Text()[:8]
		sides.Go(func() (err error) {
			got, err = pair.printedTime(m.self, childCommand, kind, strconv.Itoa(size), url, first, second)
			return err
		})
		sides.Go(func() error {
			_, err := pair.output(m.self, childCommand, kind, strconv.Itoa(size), url, second, first)
			return err
		})
		err = sides.Wait()
		return got, err
	}}
}

// A side is one of the two processes. Each listens on its own subject.
type side struct {
	conn  *nats.Conn
	other string
	inbox chan *nats.Msg
}

// runBare is one side's work. Requests come from the side whose subject sorts first.
func runBare(kind string, size int, url, mine, other string) error {
	conn, err := nats.Connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	s := side{conn, other, make(chan *nats.Msg, 4*window)}
	if err := s.meet(mine); err != nil {
		return err
	}
	dst, src := make([]byte, size), bytes.Repeat([]byte(mine), size/len(mine)+1)[:size]
	if kind == "request" {
		return errors.Join(printTime(func() error {
			if mine > other {
				return nil
			}
			_, err := conn.Request(other+".echo", src, patience)
			return err
		}, s.largest), conn.Flush())
	}
	if err := printTime(func() error { return s.exchange(dst, src) }, s.largest); err != nil {
		return err
	}
	if !bytes.Equal(dst, bytes.Repeat([]byte(other), size/len(other)+1)[:size]) {
		return errors.New("the exchange delivered wrong bytes")
	}
	return conn.Flush()
}

// meet subscribes, and waits until the other side has too.
func (s side) meet(mine string) error {
	if _, err := s.conn.ChanSubscribe(mine, s.inbox); err != nil {
		return err
	}
	// A lost reply shows as the requester's timeout.
	if _, err := s.conn.Subscribe(mine+".echo", func(m *nats.Msg) { _ = m.Respond(m.Data) }); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		if _, err := s.conn.RequestWithContext(ctx, s.other+".echo", nil); !errors.Is(err, nats.ErrNoResponders) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// exchange sends src while it receives dst, which has the same length.
func (s side) exchange(dst, src []byte) error {
	for sent, got := 0, 0; got < len(dst); {
		for ; sent < len(src) && sent-got < window*chunkBytes; sent += chunkBytes {
			if err := s.conn.Publish(s.other, src[sent:min(sent+chunkBytes, len(src))]); err != nil {
				return err
			}
		}
		got += copy(dst[got:], (<-s.inbox).Data)
	}
	return nil
}

func (s side) largest(mine float64) (float64, error) {
	var theirs float64
	err := s.exchange(view.Of(&theirs), view.Of(&mine))
	return max(mine, theirs), err
}
