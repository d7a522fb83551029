package env

import (
	"net/netip"
	"testing"
)

// Rules: LINK-1.
func TestInterfacesAreChosenByNameBlockOrAddress(t *testing.T) {
	for _, test := range []struct {
		setting, name, address string
		allowed                bool
	}{
		{"", "eth0", "10.0.0.1", true},
		{"", "lo", "127.0.0.1", false},
		{"lo", "lo", "::1", true},
		{"ib0, eth1", "eth1", "10.0.0.1", true},
		{"eth1", "eth10", "10.0.0.1", false},
		{"10.0.0.0/8,fd00::/64", "eth0", "fd00::7", true},
		{"10.0.0.0/8", "eth0", "11.0.0.1", false},
		{"10.0.0.1", "eth0", "10.0.0.1", true},
		{"10.0.0.1", "eth0", "10.0.0.2", false},
	} {
		links := Links{Interfaces: test.setting}
		if err := links.check(); err != nil || links.Allows(test.name, netip.MustParseAddr(test.address)) != test.allowed {
			t.Errorf("%+v does not hold: %v", test, err)
		}
	}
}
