package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Address says where a job's NATS servers are, and how to prove oneself to them.
type Address struct {
	URLs []string // without credentials; see SetURLs

	Token          string
	User, Password string
	Creds          string // path of a NATS credentials file

	CA        string // path of the certificates that vouch for the servers
	Cert, Key string // paths of the client's certificate and its key

	// Pin, if set, demands TLS and a server whose certificate has this [Fingerprint].
	// It stands in for a CA with the launcher's embedded server.
	Pin string

	// Inbox, if set, starts the subjects on which the connection gets replies.
	Inbox string
}

// Empty reports whether the address names no server.
func (a Address) Empty() bool { return len(a.URLs) == 0 }

// String lists the servers, and nothing secret.
func (a Address) String() string { return strings.Join(a.URLs, ",") }

// SetURLs replaces the servers with a comma-separated list. A token, or a user and password,
// in the URLs moves to its own field and replaces the earlier ones. No error quotes the list.
func (a *Address) SetURLs(list string) error {
	var urls []string
	var login *url.Userinfo
	for i, text := range strings.Split(list, ",") {
		// This is how the tail of a secret with a comma looks; its head would pass for a host.
		if i > 0 && strings.Contains(text, "@") && !strings.Contains(text, "://") {
			return errors.New("a comma in a token or password must be written %2C")
		}
		u, err := parseURL(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("URL %d %w", i+1, err)
		}
		if login != nil && u.User != nil && login.String() != u.User.String() {
			return errors.New("the URLs hold different credentials")
		}
		login = cmp.Or(login, u.User)
		urls = append(urls, u.Scheme+"://"+net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "4222")))
	}
	a.URLs = urls
	if password, ok := login.Password(); ok {
		a.Token, a.User, a.Password = "", login.Username(), password
	} else if login != nil {
		a.Token, a.User, a.Password = login.Username(), "", ""
	}
	return nil
}

func parseURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "nats://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || len(u.Path) > 1 || strings.ContainsAny(text, "?#") {
		return nil, errors.New("is not like nats://HOST:PORT (percent-encode any punctuation in credentials)")
	}
	if u.Scheme != "nats" && u.Scheme != "tls" {
		return nil, errors.New("must start with nats:// or tls://")
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return nil, errors.New("has a port above 65535")
	}
	return u, nil
}

// nearestFirst returns urls with this host's first server, if it has one, moved to the front.
func nearestFirst(ctx context.Context, urls []string, patience time.Duration) []string {
	if len(urls) < 2 {
		return urls
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// A failed look-up only costs the preference: dialing reports what matters.
	interfaces, _ := net.InterfaceAddrs()
	isOurs := func(ip net.IP) bool {
		return ip.IsLoopback() || slices.ContainsFunc(interfaces, func(addr net.Addr) bool {
			network, ok := addr.(*net.IPNet)
			return ok && network.IP.Equal(ip)
		})
	}
	for i, text := range urls {
		u, err := url.Parse(text)
		if err != nil {
			continue
		}
		if ips, _ := net.DefaultResolver.LookupIP(ctx, "ip", u.Hostname()); slices.ContainsFunc(ips, isOurs) {
			return slices.Concat(urls[i:], urls[:i])
		}
	}
	return urls
}
