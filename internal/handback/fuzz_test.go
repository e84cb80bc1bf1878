package handback

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/linux/nfqueue"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var connectionOfEachFamily = []model.Connection{client(1), {
	Client:   netip.MustParseAddrPort("[2001:db8:c::2]:40000"),
	Frontend: netip.MustParseAddrPort("[2001:db8:f::7]:443"),
}}

func FuzzMessage(f *testing.F) {
	owner := model.PerFamily[netip.Addr]{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fd00::1")}
	f.Add(ask{}.marshal())
	f.Add(ask{owner, connectionOfEachFamily}.marshal())
	f.Add(ask{owner, slices.Repeat(connectionOfEachFamily, maxPerAsk)}.marshal())
	f.Add(marshalAnswers([]answer{{pinned, 7}, {unpinnable, 0}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		answers, err := parseAnswers(data, len(data)/answerSize)
		if err == nil && !bytes.Equal(marshalAnswers(answers), data) {
			t.Errorf("the answers %+v do not come back as they were", answers)
		}
		a, err := parseAsk(data)
		if err != nil {
			return
		}
		if !bytes.Equal(a.marshal(), data) || len(data) > members.MaxPayloadSize {
			t.Errorf("the ask %+v does not come back as it was, or is too long", a)
		}
		for _, c := range a.connections {
			own := a.owner[c.Family()]
			is4 := c.Client.Addr().Is4()
			if c.Frontend.Addr().Is4() != is4 || own.IsValid() && own.Is4() != is4 {
				t.Errorf("%s, by %s, would be a pin of two families", c, own)
			}
		}
	})
}

func FuzzPacket(f *testing.F) {
	for _, c := range connectionOfEachFamily {
		f.Add(segment(c.Client, c.Frontend))
		f.Add(tooBig(c, c.Frontend.Addr()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, ok := parsePacket(nfqueue.Packet{Data: data})
		if !ok {
			return
		}
		asked, err := parseAsk(ask{connections: []model.Connection{p.connection}}.marshal())
		if err != nil || asked.connections[0] != p.connection {
			t.Fatalf("%s cannot be asked about: %v", p.connection, err)
		}
		if !p.tooBig {
			return
		}
		rewritten := p.addressedTo(p.connection.Client.Addr())
		again, ok := parsePacket(rewritten)
		if !ok || again.connection != p.connection || again.dest != p.connection.Client.Addr() {
			t.Errorf("%+v became %+v", p, again)
		}
		// The one checksum that changes covers the address, and so the sum of all stays.
		if onesComplementSum(rewritten.Data) != onesComplementSum(data) {
			t.Errorf("the checksum of %x is not that of %x", rewritten.Data, data)
		}
	})
}

func onesComplementSum(data []byte) (sum uint64) {
	for i := 0; i+1 < len(data); i += 2 {
		sum += uint64(binary.BigEndian.Uint16(data[i:]))
	}
	return sum % 0xffff
}
