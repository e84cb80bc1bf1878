package bfd

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// wire is laid out by hand from the figure in RFC 5880, 4.1.
var wire = []byte{
	0x21, 0xe0, 3, 24, // version 1, time expired; Up, Poll
	0, 0, 0, 7, 0, 0, 1, 0,
	0, 0x04, 0x93, 0xe0, // 300,000 microseconds
	0, 0x0f, 0x42, 0x40, // 1,000,000
	0, 0, 0, 0,
}

func TestWireFormat(t *testing.T) {
	want := packet{
		diagnostic: timeExpired, state: model.BFDUp, poll: true, multiplier: 3, mine: 7, yours: 256,
		desiredTx: 300 * time.Millisecond, requiredRx: time.Second,
	}
	if got, err := parse(wire); err != nil || got != want {
		t.Errorf("parsed %+v, %v", got, err)
	}
	if got := want.marshal(); !bytes.Equal(got, wire) {
		t.Errorf("marshalled % x", got)
	}
}

func TestBadPacketsAreDiscarded(t *testing.T) {
	for name, change := range map[string][2]byte{
		"version 0": {0, 0x01}, "authenticated": {1, 0xc4}, "multipoint": {1, 0xc1}, "no multiplier": {2, 0},
		"short length": {3, 23}, "length past the end": {3, 25}, "no discriminator": {7, 0}, "Up without ours": {10, 0},
	} {
		data := slices.Clone(wire)
		data[change[0]] = change[1]
		if p, err := parse(data); err == nil {
			t.Errorf("%s gave %+v", name, p)
		}
	}
}

func TestOnlyANeighbourOneHopAwayIsHeard(t *testing.T) {
	neighbour, stranger := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	first := packet{state: model.BFDDown, multiplier: 3, mine: 7}.marshal()
	for name, c := range map[string]struct {
		from          netip.Addr
		ttl           int
		data          []byte
		discriminator uint32
		heard         int
	}{
		"by discriminator":      {stranger, 255, wire, 256, 1},
		"by address":            {neighbour, 255, first, 256, 1},
		"forwarded":             {neighbour, 254, wire, 256, 0},
		"a stranger":            {stranger, 255, first, 256, 0},
		"another discriminator": {neighbour, 255, wire, 257, 0},
	} {
		session := newSession(newMachine(usual, c.discriminator), nil, nil)
		port := Port{sessions: map[netip.Addr]*Session{neighbour: session}}
		port.dispatch("", c.from, c.ttl, c.data)
		if len(session.received) != c.heard {
			t.Errorf("%s: %d packets were heard", name, len(session.received))
		}
	}
}

// FuzzParse also feeds the state machine, whose timers must stay usable whatever a neighbour says.
func FuzzParse(f *testing.F) {
	f.Add(wire)
	f.Add(wire[:23])
	f.Add(append(wire[:12:12], bytes.Repeat([]byte{0xff}, 12)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := parse(data)
		if err != nil {
			return
		}
		if again, err := parse(p.marshal()); err != nil || again != p {
			t.Fatalf("%+v came back as %+v, %v", p, again, err)
		}
		m := newMachine(usual, 1)
		m.receive(p)
		if m.detectionTime() <= 0 || m.pause() < usual.Interval*3/4 {
			t.Fatalf("%+v gives the detection time %s and the pause %s", p, m.detectionTime(), m.pause())
		}
	})
}
