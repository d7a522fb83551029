//go:build linux

package tcp

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

func packetOf(h reliable.Header, data []byte) []byte {
	packet := make([]byte, reliable.HeaderSize)
	h.Prefix = uint32(len(data))
	h.Put(packet)
	return append(packet, data...)
}

// readInSteps gives a packet reader some bytes, so many at a time, until it refuses them.
func readInSteps(stream []byte, step int, deliver func(reliable.Header, *reliable.Buffer, []byte)) error {
	unaimed := func(reliable.Header) []byte { return nil }
	return feed(&packetReader{frame: 2 * stagingSize, placeFor: unaimed, deliver: deliver}, stream, step)
}

func feed(r *packetReader, stream []byte, step int) error {
	for len(stream) > 0 {
		n := copy(r.room(), stream[:min(step, len(stream))])
		stream = stream[n:]
		if err := r.advance(n); err != nil {
			return err
		}
	}
	return nil
}

// nowhere is a relay that loses everything, and a listener that hears nothing.
type nowhere struct{}

func (nowhere) Send(int, []byte)            {}
func (nowhere) Flush(context.Context) error { return nil }
func (nowhere) Trouble() error              { return nil }
func (nowhere) Usable() context.Context     { return context.Background() }
func (nowhere) Incoming(int, lane.Channel)  {}
func (nowhere) Gone(int, string)            {}

// However the bytes are cut, they give the same packets, and a transport survives those.
//
// Rules: WIRE-16, LINK-5.
func FuzzStream(f *testing.F) {
	f.Add(slices.Concat(
		packetOf(reliable.Header{Kind: reliable.Frame, Early: true, Channel: 7}, []byte("small")),
		packetOf(reliable.Header{Kind: reliable.Probe, Seq: 5}, nil),
		packetOf(reliable.Header{Kind: reliable.Blocked, Seq: 1, Channel: 8}, nil),
	), uint16(6))
	f.Add(packetOf(reliable.Header{Kind: reliable.Frame, Channel: 7}, make([]byte, stagingSize+1)), uint16(1000))
	f.Add(packetOf(reliable.Header{Kind: reliable.Frame}, make([]byte, 2*stagingSize+1)), uint16(0))
	f.Fuzz(func(t *testing.T, stream []byte, step uint16) {
		transport := reliable.New(nowhere{}, reliable.Config{Size: 2, Frame: 2 * stagingSize, Patience: patience, Events: nowhere{}})
		l, _ := transport.Open(1, 7, lane.NewBell())
		var whole, cut []byte
		errWhole := readInSteps(stream, len(stream), func(h reliable.Header, data *reliable.Buffer, _ []byte) {
			whole = append(whole, packetOf(h, data.Bytes())...)
		})
		errCut := readInSteps(stream, 1+int(step), func(h reliable.Header, data *reliable.Buffer, _ []byte) {
			cut = append(cut, packetOf(h, data.Bytes())...)
			transport.ReceivePacket(1, h, data, nil)
		})
		for l.Peek() != nil {
			l.Release()
		}
		transport.Abandon(1)
		transport.Close(t.Context())
		if !bytes.Equal(whole, cut) || len(cut) > len(stream) || (errWhole == nil) != (errCut == nil) {
			t.Errorf("in one step: %d bytes and %v; in many: %d bytes and %v", len(whole), errWhole, len(cut), errCut)
		}
	})
}

// Rules: WIRE-16, LINK-1.
func FuzzOffer(f *testing.F) {
	f.Add(make([]byte, keySize+1+2*addressSize))
	f.Add(make([]byte, keySize))
	f.Fuzz(func(t *testing.T, data []byte) {
		if o, err := decodeOffer(data); err == nil && data[keySize] <= 1 && !bytes.Equal(o.encode(), data) {
			t.Errorf("%x was read as %+v", data, o)
		}
	})
}
