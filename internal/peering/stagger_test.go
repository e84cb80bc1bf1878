package peering

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// staggered is a node whose sessions come up at once, unless down is set.
type staggered struct {
	*fixture
	stagger Stagger
	nodes   []string
	now     time.Time
	down    bool
	bfd     model.BFDState
	result  Result
}

// newStaggered is the second of three nodes, so its turn comes 10 seconds after an edit.
func newStaggered(t *testing.T, specs ...*model.PeerSpec) *staggered {
	return newStaggeredAmong(t, "b", []string{"c", "a", "b"}, specs...)
}

func newStaggeredAmong(t *testing.T, self string, nodes []string, specs ...*model.PeerSpec) *staggered {
	s := &staggered{fixture: newFixture(t, model.BGPSettings{}), nodes: nodes, now: time.Unix(0, 0)}
	s.in.Node.Name = self
	s.in.Secrets = map[string]model.Secret{"tor": {"password": model.NewPassword("first")}}
	s.edit(specs...)
	s.wait(time.Hour)
	return s
}

func (s *staggered) moment() Moment {
	at := Moment{Now: s.now, Nodes: slices.Values(s.nodes)}
	for _, peer := range s.result.Peers {
		at.Sessions = append(at.Sessions, model.SessionStatus{Peer: peer, Up: !s.down, BFDState: s.bfd})
	}
	return at
}

func (s *staggered) apply() {
	for pending := true; pending; pending = s.result.Pending {
		resolved := s.resolveOnce()
		s.result = s.stagger.Apply(s.in, resolved, s.moment())
	}
}

func (s *staggered) edit(specs ...*model.PeerSpec) {
	s.in.Specs = specs
	s.apply()
}

func (s *staggered) wait(d time.Duration) {
	s.now = s.now.Add(d)
	if s.stagger.Due(s.moment()) {
		s.apply()
	}
}

func (s *staggered) changeNode(change func(*model.Node)) {
	node := *s.in.Node
	change(&node)
	s.in.Node = &node
	s.apply()
}

// expect takes each session as its router and that one's AS number, and then "waits" if it does.
func (s *staggered) expect(want ...string) {
	s.t.Helper()
	waiting, _ := s.stagger.Waiting()
	var got []string
	for _, peer := range s.result.Peers {
		text := fmt.Sprint(peer.Address.Addr(), " AS", peer.ASN)
		if slices.Contains(waiting, peer.Address.Addr()) {
			text += " waits"
		}
		got = append(got, text)
	}
	expect.Alike(s.t, want, got)
}

func tor(asn uint32, changes ...func(*model.PeerSpec)) *model.PeerSpec {
	spec := resource("tor", "10.0.1.1", 0)
	spec.ASN = asn
	spec.Secret = model.SecretKey{Name: "tor", Key: "password"}
	for _, change := range changes {
		change(spec)
	}
	return spec
}

func moved(spec *model.PeerSpec)    { spec.Address = addr("10.0.1.2") }
func madeAnew(spec *model.PeerSpec) { spec.Origin.UID = "new" }
func renamed(spec *model.PeerSpec)  { spec.Origin.Name.Name = "other" }

func narrowed(spec *model.PeerSpec) {
	spec.Prefixes = model.Prefixes{netip.MustParsePrefix("203.0.113.0/28")}
}

func inRack(rack string) func(*model.PeerSpec) {
	return func(spec *model.PeerSpec) { spec.Selector = labels.SelectorFromSet(labels.Set{"rack": rack}) }
}

func TestEditWaitsForTheTurn(t *testing.T) {
	for name, c := range map[string]struct {
		edited        *model.PeerSpec
		before, after string
	}{
		"a field":          {tor(2), "10.0.1.1 AS1 waits", "10.0.1.1 AS2"},
		"made anew":        {tor(2, madeAnew), "10.0.1.1 AS1 waits", "10.0.1.1 AS2"},
		"another name":     {tor(2, renamed), "10.0.1.1 AS1 waits", "10.0.1.1 AS2"},
		"the address":      {tor(2, moved), "10.0.1.2 AS2,10.0.1.1 AS1 waits", "10.0.1.2 AS2"},
		"anew, and moved":  {tor(2, moved, madeAnew), "10.0.1.2 AS2,10.0.1.1 AS1 waits", "10.0.1.2 AS2"},
		"no new session":   {tor(1, narrowed), "10.0.1.1 AS1", "10.0.1.1 AS1"},
		"anew, but as was": {tor(1, madeAnew), "10.0.1.1 AS1", "10.0.1.1 AS1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStaggered(t, tor(1))
			s.edit(c.edited)
			s.wait(10*time.Second - time.Millisecond)
			s.expect(strings.Split(c.before, ",")...)
			s.wait(time.Millisecond)
			s.expect(c.after)
		})
	}
}

func TestPasswordWaitsAndOtherSecretsDoNotProlongThat(t *testing.T) {
	s := newStaggered(t, tor(1))
	s.in.Secrets = map[string]model.Secret{"tor": {"password": model.NewPassword("second")}}
	s.apply()
	s.wait(9 * time.Second)
	s.in.Secrets["unrelated"] = model.Secret{"password": model.NewPassword("third")}
	s.apply()
	expect.Equal(t, "first", s.result.Peers[0].Password.Reveal())
	s.wait(time.Second)
	expect.Equal(t, "second", s.result.Peers[0].Password.Reveal())
}

func TestWhatNeedsNoNewSessionAppliesToOneThatWaits(t *testing.T) {
	for _, edited := range []*model.PeerSpec{tor(2, narrowed), tor(2, narrowed, moved)} {
		s := newStaggered(t, tor(1))
		s.edit(edited)
		kept, _ := peerFor(s.result.Peers, addr("10.0.1.1"))
		expect.Equal(t, 1, kept.ASN)
		expect.Equal(t, edited.Prefixes, kept.Prefixes)
	}
}

func TestMoveToAVRFWaitsForTheTurn(t *testing.T) {
	s := newStaggered(t, tor(1))
	before := s.result.Peers[0]
	s.edit(tor(1, func(spec *model.PeerSpec) { spec.VRF = "red" }))
	s.expect("10.0.1.1 AS1 waits")
	expect.Alike(t, before.Session, s.result.Peers[0].Session)
	expect.Alike(t, before.NextHops, s.result.Peers[0].NextHops)

	s.wait(10 * time.Second)
	s.expect("10.0.1.1 AS1")
	expect.Alike(t, ownInVRF, s.result.Peers[0].Source)
}

func TestBFDWaitsForTheEndOfAMultihopSession(t *testing.T) {
	s := newStaggered(t, tor(1, func(spec *model.PeerSpec) { spec.Multihop = 2 }))
	s.edit(tor(1, func(spec *model.PeerSpec) { spec.BFD = model.DefaultBFD }))
	expect.Equal(t, model.BFDTimers{}, s.result.Peers[0].BFD)
	s.wait(10 * time.Second)
	expect.Equal(t, model.DefaultBFD, s.result.Peers[0].BFD)
}

func TestRemovingBFDWaitsForTheTurnIfItIsUp(t *testing.T) {
	for name, c := range map[string]struct {
		state  model.BFDState
		edited *model.PeerSpec
		before string
		kept   model.BFDTimers
	}{
		"up":                   {model.BFDUp, tor(1), "10.0.1.1 AS1 waits", model.DefaultBFD},
		"up, with other edits": {model.BFDUp, tor(2), "10.0.1.1 AS1 waits", model.DefaultBFD},
		"down":                 {model.BFDDown, tor(1), "10.0.1.1 AS1", model.BFDTimers{}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStaggered(t, tor(1, func(spec *model.PeerSpec) { spec.BFD = model.DefaultBFD }))
			s.bfd = c.state
			s.edit(c.edited)
			s.wait(10*time.Second - time.Millisecond)
			s.apply()
			s.expect(c.before)
			expect.Equal(t, c.kept, s.result.Peers[0].BFD)
			s.wait(time.Millisecond)
			expect.Equal(t, model.BFDTimers{}, s.result.Peers[0].BFD)
		})
	}
}

func TestKeptRouterStaysReservedAndKeepsItsAdvertisements(t *testing.T) {
	s := newStaggered(t, unnumberedResource("tor", "swp1"))
	s.edit(resource("tor", "10.0.1.1", 0))
	s.expect("10.0.1.1 AS1", "fe80::1%swp1 AS1 waits")
	expect.Equal(t, true, slices.Contains(s.result.Routers, addr("fe80::1%swp1")))
	expect.Equal(t, 1, len(s.result.UnnumberedLinks))
	s.wait(10 * time.Second)
	expect.Equal(t, 0, len(s.result.UnnumberedLinks))
}

func TestSomeThingsEndTheWait(t *testing.T) {
	for name, c := range map[string]struct {
		happen func(*staggered)
		want   []string
	}{
		"an undo":       {func(s *staggered) { s.edit(tor(1)) }, []string{"10.0.1.1 AS1"}},
		"a deletion":    {func(s *staggered) { s.edit() }, nil},
		"a deselection": {func(s *staggered) { s.edit(tor(2, inRack("b"))) }, nil},
		"the session's failure": {func(s *staggered) {
			s.down = true
			s.wait(0)
		}, []string{"10.0.1.1 AS2"}},
		"the node's AS number": {func(s *staggered) {
			s.changeNode(func(node *model.Node) { node.ASN = 7 })
		}, []string{"10.0.1.1 AS2"}},
		"the node's address, along with an edit": {func(s *staggered) {
			s.uplink = []netip.Addr{addr("10.0.1.99")}
			s.edit(tor(3))
		}, []string{"10.0.1.1 AS3"}},
		"but not an unrelated label": {func(s *staggered) {
			s.changeNode(func(node *model.Node) { node.Labels = map[string]string{"colour": "red"} })
		}, []string{"10.0.1.1 AS1 waits"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStaggered(t, tor(1))
			s.edit(tor(2))
			s.wait(time.Second)
			c.happen(s)
			s.expect(c.want...)
		})
	}
}

func TestLocalCauseDoesNotWaitJustAfterAnEdit(t *testing.T) {
	s := newStaggered(t, tor(1, inRack("a")))
	s.edit(s.in.Specs[0], tor(2, renamed, inRack("b")))
	s.changeNode(func(node *model.Node) { node.Labels = map[string]string{"rack": "b"} })
	s.expect("10.0.1.1 AS2")

	s.edit()
	s.edit(gatewayResource("tor"))
	s.expect("10.0.1.1 AS1", "10.0.1.2 AS1")
	s.gateways = s.gateways[1:]
	s.apply()
	s.expect("10.0.1.2 AS1")
}

// sessionEnds plays edits, each so many seconds in, and returns the nodes whose session ends in each second.
func sessionEnds(t *testing.T, size int, edits map[int]*model.PeerSpec) map[int][]string {
	var nodes []string
	for i := range size {
		nodes = append(nodes, fmt.Sprintf("node%03d", i))
	}
	ends := map[int][]string{}
	for _, node := range nodes {
		s := newStaggeredAmong(t, node, nodes, tor(1))
		for second := range 300 {
			before := s.result.Peers[0].Session
			s.wait(time.Second)
			if edited := edits[second]; edited != nil {
				s.edit(edited)
			}
			if s.result.Peers[0].Session != before {
				ends[second] = append(ends[second], node)
			}
		}
	}
	return ends
}

func TestLargeClusterSharesTwentyTurns(t *testing.T) {
	ends := sessionEnds(t, 100, map[int]*model.PeerSpec{0: tor(2)})
	expect.Equal(t, 20, len(ends))
	for second := 5; second <= 100; second += 5 {
		expect.Equal(t, 5, len(ends[second]))
	}
}

func TestNodesStayApartWheneverASecondEditComes(t *testing.T) {
	for at := 1; at < 30; at++ {
		ends := sessionEnds(t, 4, map[int]*model.PeerSpec{0: tor(2), at: tor(3)})
		last := -5
		for _, second := range slices.Sorted(maps.Keys(ends)) {
			if len(ends[second]) > 1 || second-last < 5 {
				t.Fatalf("with a second edit after %d s, sessions end at %v", at, ends)
			}
			last = second
		}
		expect.Equal(t, at+20, last)
	}
}

func TestUndoEndsOnlyTheSessionsThatHadChanged(t *testing.T) {
	ends := sessionEnds(t, 4, map[int]*model.PeerSpec{0: tor(2), 7: tor(1)})
	expect.Equal(t, map[int][]string{5: {"node000"}, 12: {"node000"}}, ends)
}
