package handback

import (
	"net/netip"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestOwnerAnswers(t *testing.T) {
	own := netip.MustParseAddr("10.0.0.1")
	c := client(1)
	twin := c.To(vip.Addr().Next())
	ipv6 := model.Connection{
		Client:   netip.MustParseAddrPort("[2001:db8::1]:1"),
		Frontend: netip.MustParseAddrPort("[2001:db8::2]:2"),
	}
	type states = map[model.Connection]model.ConnectionState
	twinsPin := []model.Pin{{Connection: twin, Direction: model.Home, Owner: own}}
	for name, tc := range map[string]struct {
		states states
		pins   []model.Pin
		addErr error
		asked  []model.Connection
		want   []result
	}{
		"open":        {states: states{c: model.Open}, want: []result{pinned}},
		"a handshake": {states: states{c: model.Opening}, want: []result{pinned}},
		"unknown":     {want: []result{notOwned}},
		"closed":      {states: states{c: model.Closed}, want: []result{notOwned}},
		"unanswered":  {states: states{c: model.Unanswered}, want: []result{notOwned}},
		"no room":     {states: states{c: model.Open}, addErr: model.ErrNoRoomForPins, want: []result{unpinnable}},
		"no address":  {states: states{ipv6: model.Open}, asked: []model.Connection{ipv6}, want: []result{unpinnable}},
		"the node has a connection from that port": {
			states: states{c: model.Open, c.To(own): model.Open}, want: []result{unpinnable},
		},
		"another VIP has the key": {
			states: states{c: model.Open, twin: model.Open}, pins: twinsPin, want: []result{unpinnable},
		},
		"another VIP had the key": {states: states{c: model.Open}, pins: twinsPin, want: []result{pinned}},
		"two VIPs want the key": {
			states: states{c: model.Open, twin: model.Open},
			asked:  []model.Connection{c, twin},
			want:   []result{pinned, unpinnable},
		},
		"one is asked twice": {
			states: states{c: model.Open}, asked: []model.Connection{c, c}, want: []result{pinned, pinned},
		},
	} {
		t.Run(name, func(t *testing.T) {
			kernel := newFakeKernel()
			expect.Equal(t, nil, kernel.Add(tc.pins...))
			kernel.states = tc.states
			kernel.addErr = tc.addErr
			if tc.asked == nil {
				tc.asked = []model.Connection{c}
			}
			o := &owner{connections: kernel, pins: kernel, counts: &counters{}}
			answers, err := o.answer(ask{owner: model.PerFamily[netip.Addr]{own}, connections: tc.asked})
			expect.Equal(t, nil, err)
			for i, a := range answers {
				expect.Equal(t, tc.want[i], a.result)
				pin, _, _ := kernel.Match(model.Home, tc.asked[i].To(own))
				expect.Equal(t, a.result == pinned, pin.Connection == tc.asked[i])
			}
		})
	}
}

func TestSweepEndsThePinsThatAreClosedOrIdle(t *testing.T) {
	own := netip.MustParseAddr("10.0.0.1")
	busy, idle, closed := client(1), client(2), client(3)
	kernel := newFakeKernel()
	for _, c := range []model.Connection{busy, idle, closed} {
		kernel.states[c] = model.Open
		expect.Equal(t, nil, kernel.Add(model.Pin{Connection: c, Direction: model.Home, Owner: own}))
	}
	kernel.states[closed] = model.Closed
	o := &owner{connections: kernel, pins: kernel, counts: &counters{}}
	begun := time.Now()
	for _, step := range []struct {
		after time.Duration
		left  int64
	}{{0, 2}, {idleLimit, 2}, {homeIdleLimit, 1}} {
		kernel.count(pinKey{model.Home, busy.To(own)})
		expect.Equal(t, nil, o.sweep(begun.Add(step.after), func() {}))
		expect.Equal(t, step.left, o.counts.pins[model.Home].Load())
	}
	_, held, _ := kernel.Match(model.Home, busy.To(own))
	expect.Equal(t, true, held)
}
