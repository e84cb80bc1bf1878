package members

import (
	"bytes"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

func keyringOf(texts ...string) *Keyring {
	keys := &Keyring{}
	for _, text := range texts {
		keys.Set(model.NewPassword(text))
	}
	return keys
}

// reaches reports whether a request from one keyring opens under another.
func reaches(from, to *Keyring) bool {
	receiver := &Channel{node: "node1", keys: to, requests: make(chan Request, maxKeys)}
	for _, key := range from.ciphers() {
		receiver.deliver(seal(key, message{kind: requestKind}, "node1"), netip.AddrPort{})
	}
	return len(receiver.requests) > 0
}

func TestReplacedKeyLastsForTheOverlap(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		behind, ahead, removed := keyringOf("old"), keyringOf("old", "new"), keyringOf("old", "")
		expect.Equal(t, false, reaches(behind, keyringOf("new")))
		for _, want := range []bool{true, false} {
			time.Sleep(KeyOverlap - time.Second)
			expect.Equal(t, want, reaches(behind, ahead))
			expect.Equal(t, want, reaches(ahead, behind))
			expect.Equal(t, want, removed.Usable())
		}
		expect.Equal(t, true, reaches(ahead, keyringOf("new")))
		expect.Equal(t, true, reaches(behind, keyringOf("old", "new", "old")))
	})
}

func TestKeyringIsBoundedAndShowsNoKey(t *testing.T) {
	keys := keyringOf("secret 1", "secret 2", "secret 3", "secret 4", "secret 5")
	expect.Equal(t, maxKeys, len(keys.ciphers()))
	expect.Equal(t, false, keys.Set(model.NewPassword("secret 5")))
	expect.Equal(t, false, strings.Contains(fmt.Sprintf("%+v %#v", keys, keys), "secret"))
}

func TestRequestIsGoodForOneNodeAndNoBitCanBeChanged(t *testing.T) {
	key := keyringOf("key").ciphers()[0]
	payload := []byte("a client's address")
	datagram := seal(key, message{requestKind, 7, payload}, "node1")
	expect.Equal(t, false, bytes.Contains(datagram, payload))
	m, opened := open(key, datagram, "node1")
	expect.Equal(t, true, opened && m.id == 7 && bytes.Equal(m.payload, payload))
	_, opened = open(key, datagram, "node2")
	expect.Equal(t, false, opened)

	for bit := range 8 * len(datagram) {
		changed := bytes.Clone(datagram)
		changed[bit/8] ^= 1 << (bit % 8)
		if _, opened := open(key, changed, "node1"); opened {
			t.Errorf("it opens with bit %d changed", bit)
		}
	}
	expect.Equal(t, maxDatagramSize, len(seal(key, message{payload: make([]byte, MaxPayloadSize)}, "")))
}

func FuzzDatagram(f *testing.F) {
	f.Add(seal(keyringOf("another key").ciphers()[0], message{requestKind, 7, []byte("ask")}, "node1"))
	f.Add([]byte{version, byte(replyKind)})
	receiver := &Channel{node: "node1", keys: keyringOf("key")}
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if receiver.deliver(datagram, netip.AddrPort{}) {
			t.Error("it opens without the key")
		}
	})
}

func TestHeartbeatIsNoOtherMessage(t *testing.T) {
	keys := keyringOf("old", "new")
	datagrams := keys.SealHeartbeat([]byte("alive"))
	payload, opened := keyringOf("old").OpenHeartbeat(datagrams[1])
	expect.Equal(t, true, opened && string(payload) == "alive")
	_, opened = keyringOf("another cluster's").OpenHeartbeat(datagrams[0])
	expect.Equal(t, false, opened)
	_, opened = keys.OpenHeartbeat(seal(keys.ciphers()[0], message{kind: replyKind}, ""))
	expect.Equal(t, false, opened)
}
