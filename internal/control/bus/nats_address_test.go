package bus

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSetURLs(t *testing.T) {
	for list, want := range map[string]Address{
		"a":                           {URLs: []string{"nats://a:4222"}, Token: "earlier"},
		"tls://[::1]:7/, nats://b":    {URLs: []string{"tls://[::1]:7", "nats://b:4222"}, Token: "earlier"},
		"nats://hunter%2C2@a:1,b:2":   {URLs: []string{"nats://a:1", "nats://b:2"}, Token: "hunter,2"},
		"me:hunter2@a:1":              {URLs: []string{"nats://a:1"}, User: "me", Password: "hunter2"},
		"nats://t@a:1,nats://t@b:500": {URLs: []string{"nats://a:1", "nats://b:500"}, Token: "t"},
	} {
		got := Address{Token: "earlier"}
		if err := got.SetURLs(list); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", list, got, err)
		}
		if shown := fmt.Sprintf("%+v", got); strings.Contains(shown, "hunter") {
			t.Errorf("%s prints as %s", list, shown)
		}
	}
}

func TestBadURLsAreNotQuoted(t *testing.T) {
	for _, list := range []string{
		"", "a,", "http://hunter2@a", "nats://hunter2@a:port", "nats://hunter2@a:65536", "nats://hunter2@",
		"nats://hunter2/x@a", "nats://hunter2#x@a", "nats://hunter2?x@a", "nats://hunter2,x@a", "nats://hunter2%@a",
		"nats://hunter2@a,nats://other@b",
	} {
		if err := new(Address).SetURLs(list); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v", list, err)
		}
	}
}

func TestNearestFirst(t *testing.T) {
	// Literal addresses need no look-up, and nothing is dialed.
	const far, farther, near = "nats://203.0.113.1:1", "nats://203.0.113.2:1", "nats://127.0.0.1:1"
	for _, c := range [][2][]string{
		{{far, near, farther}, {near, farther, far}},
		{{farther, far}, {farther, far}},
	} {
		if got := nearestFirst(t.Context(), c[0], time.Second); !slices.Equal(got, c[1]) {
			t.Errorf("%v became %v", c[0], got)
		}
	}
}
