package ipam

import (
	"net/netip"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func (f *fixture) peer(reserved *model.Reservations) {
	source := model.ReservationSource{Resource: "bgppeers", Name: model.NamespacedName{Name: "tor"}}
	f.observe(model.AllocatorChanges{Reserved: map[model.ReservationSource]*model.Reservations{source: reserved}})
}

func peerAt(text string) *model.Reservations {
	return new(model.ReserveAddrs(model.UsedByPeer, "BGPPeer tor", netip.MustParseAddr(text)))
}

func podRange(origin, text string) model.Reservations {
	return model.Reserve(model.UsedByPods, origin, netip.MustParsePrefix(text))
}

func TestReservedAddressesAreNeverGivenOut(t *testing.T) {
	f := newFixtureWith(t, model.AllocatorSettings{Reserved: podRange("a flag", "192.0.2.0/31")})
	f.node("n", &model.AllocatorNode{Reserved: podRange("Node n", "192.0.2.2/31")})
	f.peer(peerAt("192.0.2.4"))
	f.pool(newPoolSpec("p", "192.0.2.0-192.0.2.5"))
	f.service("a")
	f.service("b")
	f.service("named", requests("192.0.2.4"))
	f.has("a", "192.0.2.5")
	f.has("b", "PoolExhausted")
	f.has("named", "AddressTaken")
	f.says("named", "192.0.2.4 is a BGP peer's address (BGPPeer tor)")
	f.has("p", "PoolOverlap")
	f.says("p", "192.0.2.0/31 is in the pods' range (a flag)", "(Node n)", "(BGPPeer tor)")
	expect.Alike(t, model.PerFamily[string]{"0", ""}, f.Usage()[0].Free)

	f.peer(nil)
	f.has("named", "192.0.2.4")
	f.node("n", nil)
	f.has("b", "192.0.2.2")
}

func TestAddressThatBecomesReservedStaysAndGainsNoSharer(t *testing.T) {
	f := newFixture(t)
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.3"))
	f.service("a", shares("k", 80))
	f.peer(peerAt("192.0.2.1"))
	f.service("b", shares("k", 443))
	f.has("a", "192.0.2.1 AddressTaken")
	f.has("b", "192.0.2.2")
	f.remove("a")
	expect.Alike(t, model.PerFamily[int]{1, 0}, f.Usage()[0].Used)
	expect.Alike(t, model.PerFamily[string]{"1", ""}, f.Usage()[0].Free)
}

func TestSearchDoesNotWalkAReservedRange(t *testing.T) {
	f := newFixtureWith(t, model.AllocatorSettings{Reserved: podRange("a flag", "2001:db8::/64")})
	f.pool(newPoolSpec("p", "2001:db8::-2001:db8:0:1::"))
	f.service("a", func(s *model.AllocatorService) { s.Families = []model.Family{model.IPv6} })
	f.has("a", "2001:db8:0:1::")
}

func TestFoundPodRangesCanBeIgnored(t *testing.T) {
	f := newFixtureWith(t,
		model.AllocatorSettings{Reserved: podRange("a flag", "192.0.2.1/32"), IgnoreFoundPodRanges: true})
	f.node("n", &model.AllocatorNode{Reserved: podRange("Node n", "192.0.2.0/24")})
	f.peer(peerAt("192.0.2.2"))
	f.pool(newPoolSpec("p", "192.0.2.1-192.0.2.9"))
	f.service("a")
	f.has("a", "192.0.2.3")
}
