package election

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const tick = 5 * time.Millisecond

var defaultTimers = model.Layer2Timers{Timeout: 500 * time.Millisecond, RestartTime: 30 * time.Second}

// fataler is a test, or one case of a property.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// link is a simulated segment, on which a frame takes one tick.
type link struct {
	t     fataler
	now   time.Time
	nodes []*node
	vips  []netip.Addr
	// passes says whether a frame gets through. A nil node is the neighbour.
	passes   func(from, to *node) bool
	inFlight []func()
	// cache is the neighbour's. It learns from announcements alone.
	cache        map[netip.Addr]model.MAC
	announced    []time.Time
	incarnations uint64
	// twoMayAnswer turns off the check that is made at every tick.
	twoMayAnswer bool
}

type node struct {
	Member
	addr       netip.Addr
	agent      *Election // nil while none runs
	due        time.Time
	served     map[netip.Addr]bool
	kernelDown bool
	stalled    bool
	unread     []func()
}

// someVIPs returns addresses of both families.
func someVIPs(count int) []netip.Addr {
	var vips []netip.Addr
	next := model.PerFamily[netip.Addr]{netip.MustParseAddr("172.20.16.0"), netip.MustParseAddr("fd00:20::1000")}
	for i := range count {
		vips = append(vips, next[i%2])
		next[i%2] = next[i%2].Next()
	}
	return vips
}

// newLink starts all the nodes at one moment, each able to serve every VIP, and lets them elect.
func newLink(t fataler, nodes, vips int) *link {
	l := &link{
		t:      t,
		now:    time.Unix(1e9, 0),
		vips:   someVIPs(vips),
		passes: func(_, _ *node) bool { return true },
		cache:  map[netip.Addr]model.MAC{},
	}
	for i := range byte(nodes) {
		n := &node{
			Member: Member{Node: fmt.Sprint("node", i+1), MAC: model.MAC{2, 0, 0, 0, 0, i + 1}},
			addr:   netip.AddrFrom4([4]byte{172, 20, 0, 11 + i}),
			served: map[netip.Addr]bool{},
		}
		l.nodes = append(l.nodes, n)
		l.serve(n, true, l.vips...)
		l.start(n)
	}
	l.run(3*time.Second + time.Duration(vips)*time.Second/200) // until the last announcement
	l.announced = nil
	return l
}

func (l *link) newAgent(n *node) *Election {
	l.incarnations++
	agent := New(Self{Member: n.Member, Timers: defaultTimers, Incarnation: l.incarnations})
	agent.SetProbeAddrs(model.PerFamily[netip.Addr]{n.addr})
	agent.SetVIPs(n.served)
	return agent
}

func (l *link) start(n *node) {
	n.agent = l.newAgent(n)
	n.due = l.now
	n.kernelDown = false
	n.stalled = false
	n.unread = nil
}

func (l *link) kill(n *node) {
	n.agent = nil
	n.kernelDown = true
}

// stop ends an agent in good order.
func (l *link) stop(n *node) {
	l.sendHeartbeats(n, n.agent.Restarting(l.now))
	n.agent = nil
}

func (l *link) serve(n *node, served bool, vips ...netip.Addr) {
	for _, vip := range vips {
		n.served[vip] = served
	}
	if n.agent != nil {
		n.agent.SetVIPs(n.served)
		n.due = l.now
	}
}

func (l *link) run(duration time.Duration) {
	l.t.Helper()
	for range duration / tick {
		l.now = l.now.Add(tick)
		arrived := l.inFlight
		l.inFlight = nil
		for _, deliver := range arrived {
			deliver()
		}
		for _, n := range l.nodes {
			l.step(n)
		}
		if !l.twoMayAnswer {
			l.checkOneOwner()
		}
	}
}

func (l *link) step(n *node) {
	if n.agent == nil || n.stalled || len(n.unread) == 0 && l.now.Before(n.due) {
		return
	}
	for _, read := range n.unread {
		read()
	}
	n.unread = nil
	actions := n.agent.Step(l.now)
	n.due = actions.Next
	l.sendHeartbeats(n, actions.Heartbeats)
	for _, announcement := range actions.Announcements {
		l.announced = append(l.announced, l.now)
		if l.passes(n, nil) {
			l.cache[announcement.VIP] = n.MAC
		}
		l.broadcast(n, func(agent *Election) { agent.Used(announcement.VIP, n.MAC, l.now) })
	}
	for _, probe := range actions.Probes {
		for _, target := range l.nodes {
			if target.MAC == probe.MAC && !target.kernelDown && l.passes(n, target) {
				l.send(target, n, func(agent *Election) { agent.Used(probe.Addrs[model.IPv4], target.MAC, l.now) })
			}
		}
	}
}

func (l *link) sendHeartbeats(from *node, payloads [][]byte) {
	for _, payload := range payloads {
		l.broadcast(from, func(agent *Election) { agent.Heard(payload, l.now) })
	}
}

func (l *link) broadcast(from *node, read func(*Election)) {
	for _, to := range l.nodes {
		if to.Member != from.Member {
			l.send(from, to, read)
		}
	}
}

func (l *link) send(from, to *node, read func(*Election)) {
	if !l.passes(from, to) {
		return
	}
	l.inFlight = append(l.inFlight, func() {
		if to.agent != nil {
			to.unread = append(to.unread, func() { read(to.agent) })
		}
	})
}

// answers returns the addresses that a neighbour would be given for a VIP.
func (l *link) answers(vip netip.Addr) []model.MAC {
	macs := map[model.MAC]bool{}
	for _, n := range l.nodes {
		if n.agent == nil || n.stalled || !l.passes(nil, n) {
			continue
		}
		if mac, ok := n.agent.Answer(vip); ok {
			macs[mac] = true
		}
	}
	return slices.Collect(maps.Keys(macs))
}

func (l *link) checkOneOwner() {
	l.t.Helper()
	for _, vip := range l.vips {
		var owners []Member
		for _, n := range l.nodes {
			if n.agent == nil || n.agent.claims[vip] != owning || slices.Contains(owners, n.Member) {
				continue
			}
			owners = append(owners, n.Member)
			if !n.served[vip] {
				l.t.Fatalf("%s owns %s, which it cannot serve", n.Node, vip)
			}
		}
		if len(owners) > 1 {
			l.t.Fatalf("%s has the owners %v", vip, owners)
		}
	}
}

// rightOwner returns the node with the highest score among those that can serve a VIP, or nil.
func rightOwner(vip netip.Addr, among []*node) *node {
	score := func(n *node) uint64 { return model.RendezvousScore(vip, n.Node) }
	var best *node
	for _, n := range among {
		if n.served[vip] && (best == nil || score(n) > score(best)) {
			best = n
		}
	}
	return best
}

// expectOwners asserts that each VIP is answered for, and cached, as belonging to the right one of these nodes.
func (l *link) expectOwners(among ...*node) {
	l.t.Helper()
	for _, vip := range l.vips {
		var want []model.MAC
		if owner := rightOwner(vip, among); owner != nil {
			want = append(want, owner.MAC)
		}
		if got := l.answers(vip); !slices.Equal(got, want) {
			l.t.Fatalf("%s is answered with %v, want %v", vip, got, want)
		}
		if len(want) > 0 && l.cache[vip] != want[0] {
			l.t.Fatalf("the neighbour has %s at %s, want %s", vip, l.cache[vip], want[0])
		}
	}
}

// expectNoMove runs the link, and asserts that the neighbour's cache never changes.
func (l *link) expectNoMove(duration time.Duration) {
	l.t.Helper()
	before := maps.Clone(l.cache)
	for range duration / tick {
		l.run(tick)
		if !maps.Equal(before, l.cache) {
			l.t.Fatalf("a VIP has moved")
		}
	}
}
