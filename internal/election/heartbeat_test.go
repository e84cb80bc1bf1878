package election

import (
	"encoding/hex"
	"maps"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Agents of different versions share a link during an upgrade, so these bytes can never change their meaning.
func TestFormatOne(t *testing.T) {
	const want = "01 04 020000000001 0000000000000007 0000000000000001 00000001 00 01 000001f4 00007530" +
		"ac14000b 00000000000000000000000000000000 02 6e31" +
		"4a ffffac141001  9f 02  30 fd000000000000000000000000000001"
	e := New(Self{Member: Member{Node: "n1", MAC: model.MAC{2, 0, 0, 0, 0, 1}}, Timers: defaultTimers, Incarnation: 7})
	e.SetProbeAddrs(model.PerFamily[netip.Addr]{netip.MustParseAddr("172.20.0.11")})
	e.setClaim(netip.MustParseAddr("172.20.16.1"), owning)
	e.setClaim(netip.MustParseAddr("172.20.16.2"), unable)
	e.setClaim(netip.MustParseAddr("fd00::1"), standby)
	e.kept[netip.MustParseAddr("172.20.16.2")] = true
	expect.Equal(t, strings.ReplaceAll(want, " ", ""), hex.EncodeToString(e.Restarting(time.Time{})[0]))
}

func TestPagesHoldTheLimitOfUnrelatedAddresses(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	claims := map[netip.Addr]claim{}
	kept := map[netip.Addr]bool{}
	want := map[netip.Addr]entry{}
	for i := range model.MaxLayer2VIPs {
		var addr [addrSize]byte
		_, _ = random.Read(addr[:])
		vip := netip.AddrFrom16(addr)
		claims[vip] = unable + claim(i%4)
		kept[vip] = i%3 == 0
		want[vip] = entry{claims[vip], kept[vip]}
	}
	pages := encodePages(claims, kept)
	decoded := map[netip.Addr]entry{}
	for _, page := range pages {
		expect.Equal(t, true, len(page) <= maxPageSize && decodePage(page, decoded))
	}
	expect.Equal(t, true, len(pages) <= 255 && maps.Equal(want, decoded))
}

func FuzzHeartbeat(f *testing.F) {
	l := newLink(f, 1, 4)
	f.Add(l.nodes[0].agent.Restarting(l.now)[0], l.nodes[0].agent.Step(l.now.Add(time.Second)).Heartbeats[0])
	f.Fuzz(func(t *testing.T, first, second []byte) {
		e := New(Self{Member: Member{Node: "other"}, Timers: defaultTimers})
		e.SetVIPs(map[netip.Addr]bool{l.vips[0]: false})
		for _, payload := range [][]byte{first, second} {
			e.Heard(payload, l.now)
			if next := e.Step(l.now).Next; !next.After(l.now) {
				t.Fatal("the next step is due at once")
			}
		}
		if e.claims[l.vips[0]] != unable {
			t.Fatal("a heartbeat has changed what the node says of itself")
		}
	})
}
