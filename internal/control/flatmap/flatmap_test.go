package flatmap

import "testing"

// Rules: WIRE-2.
func TestAStructCanGainFields(t *testing.T) {
	type older struct {
		Host uint64 `msgpack:"host"`
	}
	type newer struct {
		Port int    `msgpack:"port"`
		Host uint64 `msgpack:"host"`
	}
	var old older
	if err := Decode(Encode(&newer{Port: 80, Host: 7}), &old); err != nil || old.Host != 7 {
		t.Errorf("an older reader got %+v, %v", old, err)
	}
	var grown newer
	if err := Decode(Encode(&old), &grown); err != nil || grown != (newer{Host: 7}) {
		t.Errorf("a newer reader got %+v, %v", grown, err)
	}
	if got := string(Encode(&grown)); got != "\x81\xa4host\x07" {
		t.Errorf("%+v is written as %q", grown, got)
	}
}
