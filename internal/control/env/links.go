package env

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Links holds the settings of direct links, as their variables spell them. The zero value is the default.
type Links struct {
	Interfaces string // names, addresses and CIDR blocks, with commas between them
	Ports      string // FIRST-LAST, or one port
	Encrypt    string // "always" or "never"
}

// interfaceName admits what Linux does, but for words that are more likely a mistyped address.
var interfaceName = regexp.MustCompile(`^[\w.:@+-]{1,15}$`)

func (l Links) check() error {
	for _, entry := range l.entries() {
		_, isBlock := parseBlock(entry)
		isName := interfaceName.MatchString(entry) && strings.Trim(entry, "0123456789.:") != ""
		if !isBlock && !isName {
			return fmt.Errorf("RANKFOLD_INTERFACES: %.64q is not an interface's name, an address or a CIDR block, such as eth0 or 10.0.0.0/8", entry)
		}
	}
	if first, _ := l.PortRange(); first == 0 && l.Ports != "" {
		return fmt.Errorf("RANKFOLD_PORTS: %.32q is not a range of ports from 1 to 65535, such as 7000-7099", l.Ports)
	}
	if err := checkChoice(cmp.Or(l.Encrypt, "always"), "always", "never"); err != nil {
		return fmt.Errorf("RANKFOLD_ENCRYPT: %w", err)
	}
	return nil
}

func (l Links) entries() (entries []string) {
	if l.Interfaces == "" {
		return nil
	}
	for entry := range strings.SplitSeq(l.Interfaces, ",") {
		entries = append(entries, strings.TrimSpace(entry))
	}
	return entries
}

// parseBlock reads a CIDR block, or an address as the block that holds only it.
func parseBlock(text string) (netip.Prefix, bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen()), true
	}
	block, err := netip.ParsePrefix(text)
	return block, err == nil
}

// Allows reports whether links between hosts may use an address of the named interface.
// Loopback addresses must be asked for.
func (l Links) Allows(name string, address netip.Addr) bool {
	if l.Interfaces == "" {
		return !address.IsLoopback()
	}
	return slices.ContainsFunc(l.entries(), func(entry string) bool {
		block, _ := parseBlock(entry) // if it is none, it contains nothing
		return entry == name || block.Contains(address)
	})
}

// PortRange returns the first and last port to listen on, or zeros if the system is to choose.
func (l Links) PortRange() (first, last int) {
	from, to, isRange := strings.Cut(l.Ports, "-")
	if !isRange {
		to = from
	}
	low, errLow := strconv.ParseUint(from, 10, 16)
	high, errHigh := strconv.ParseUint(to, 10, 16)
	if errLow != nil || errHigh != nil || low == 0 || low > high {
		return 0, 0
	}
	return int(low), int(high)
}

// AllowsPlain reports whether this rank does without encryption where its peer does too.
func (l Links) AllowsPlain() bool { return l.Encrypt == "never" }
