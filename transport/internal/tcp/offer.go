package tcp

import (
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
)

const (
	keySize      = ed25519.PublicKeySize
	addressSize  = 16 + 2
	maxAddresses = 32
)

// An offer tells a peer how to reach this rank, and how to recognise it.
type offer struct {
	key       ed25519.PublicKey
	plain     bool // the rank does without encryption
	addresses []netip.AddrPort
}

func (o offer) encode() []byte {
	data := append(slices.Clone(o.key), 0)
	if o.plain {
		data[keySize] = 1
	}
	for _, address := range o.addresses {
		ip := address.Addr().As16()
		data = binary.LittleEndian.AppendUint16(append(data, ip[:]...), address.Port())
	}
	return data
}

var errBadOffer = errors.New("its offer is malformed")

func decodeOffer(data []byte) (offer, error) {
	listSize := len(data) - keySize - 1
	if listSize < 0 || listSize%addressSize != 0 || listSize/addressSize > maxAddresses {
		return offer{}, errBadOffer
	}
	o := offer{key: slices.Clone(data[:keySize]), plain: data[keySize] == 1}
	for entry := range slices.Chunk(data[keySize+1:], addressSize) {
		ip := netip.AddrFrom16([16]byte(entry)).Unmap()
		o.addresses = append(o.addresses, netip.AddrPortFrom(ip, binary.LittleEndian.Uint16(entry[16:])))
	}
	return o, nil
}
