package l2

import (
	"encoding/hex"
	"net/netip"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	arpRequest   = "0001 0800 0604 0001 020000000002 "
	ipv6Header   = "60000000 0018 3a"
	neighbour6   = "fd000020000000000000000000000002 "
	vip6         = "fd000020000000000000000000001000 "
	group6       = "ff0200000000000000000001ff001000 "
	unspecified6 = "00000000000000000000000000000000 "
	wantsVIP     = " 00000000 " + vip6
)

var (
	neighbourMAC = model.MAC{2, 0, 0, 0, 0, 2}
	addr         = netip.MustParseAddr
)

// frames has each payload, and what it says. The zero value is for one that is to be ignored.
var frames = map[string]struct {
	parse func([]byte, model.MAC) (Message, bool)
	hex   string
	want  Message
}{
	"request": {
		parseARP, arpRequest + "ac140002 000000000000 ac141000",
		Message{neighbourMAC, addr("172.20.0.2"), addr("172.20.16.0")},
	},
	"probe": {
		parseARP, arpRequest + "00000000 000000000000 ac141000",
		Message{MAC: neighbourMAC, Wanted: addr("172.20.16.0")},
	},
	"announcement": {
		parseARP, arpRequest + "ac141000 000000000000 ac141000",
		Message{MAC: neighbourMAC, Sender: addr("172.20.16.0")},
	},
	"short hardware address": {parseARP, "0001 0800 0104 0001 02 ac140002 00 ac141000", Message{}},
	"solicitation with an option of no length": {
		parseNDP, "60000000 0020 3a ff" + neighbour6 + group6 + "8700 5d5a" + wantsVIP + "0100020000000002",
		Message{neighbourMAC, addr("fd00:20::2"), addr("fd00:20::1000")},
	},
	"duplicate address detection": {
		parseNDP, ipv6Header + "ff" + unspecified6 + group6 + "8700 5d87" + wantsVIP,
		Message{MAC: neighbourMAC, Wanted: addr("fd00:20::1000")},
	},
	"advertisement": {
		parseNDP, ipv6Header + "ff" + neighbour6 + group6 + "8800 3f64 20000000" + vip6,
		Message{MAC: neighbourMAC, Sender: addr("fd00:20::1000")},
	},
	"forwarded":      {parseNDP, ipv6Header + "fe" + neighbour6 + group6 + "8700 6064" + wantsVIP, Message{}},
	"wrong checksum": {parseNDP, ipv6Header + "ff" + neighbour6 + group6 + "8700 1234" + wantsVIP, Message{}},
	"from no address, to no group": {
		parseNDP, ipv6Header + "ff" + unspecified6 + vip6 + "8700 5e6b" + wantsVIP,
		Message{},
	},
}

func decode(t testing.TB, text string) []byte {
	payload, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func TestParse(t *testing.T) {
	for name, frame := range frames {
		t.Run(name, func(t *testing.T) {
			got, ok := frame.parse(decode(t, frame.hex), neighbourMAC)
			expect.Equal(t, frame.want != Message{}, ok)
			if ok {
				expect.Equal(t, frame.want, got)
			}
		})
	}
}

func FuzzFrame(f *testing.F) {
	for _, frame := range frames {
		f.Add(decode(f, frame.hex))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if m, ok := parseARP(payload, neighbourMAC); ok && (m.Sender.Is6() || m.Wanted.Is6()) {
			t.Errorf("ARP has given %+v", m)
		}
		if m, ok := parseNDP(payload, neighbourMAC); ok && (m.Sender.Is4() || m.Wanted.Is4()) {
			t.Errorf("NDP has given %+v", m)
		}
	})
}
