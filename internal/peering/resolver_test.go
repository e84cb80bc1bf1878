package peering

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var addr = netip.MustParseAddr

var ownInVRF = addr("10.0.3.11")

var errLinkDown = errors.New("the link is down")

// fixture is a node with one uplink. With no address on it, the link is down.
type fixture struct {
	t        *testing.T
	resolver *Resolver
	in       Input
	query    model.NetworkQuery

	hostAddrs []netip.Addr
	uplink    []netip.Addr
	gateways  []netip.Addr
}

func newFixture(t *testing.T, settings model.BGPSettings, specs ...*model.PeerSpec) *fixture {
	own := []netip.Addr{addr("10.0.1.11")}
	node := &model.Node{Name: "a", Addrs: own, Labels: map[string]string{"rack": "a"}}
	return &fixture{
		t:         t,
		resolver:  NewResolver(settings),
		in:        Input{Node: node, Specs: specs},
		hostAddrs: own,
		uplink:    own,
		gateways:  []netip.Addr{addr("10.0.1.1"), addr("10.0.1.2")},
	}
}

// answer does what the watcher does with the last query.
func (f *fixture) answer() {
	network := model.HostNetwork{
		Addrs:   f.hostAddrs,
		Located: map[model.RouterLocator]model.LocatedRouters{},
		RouteTo: map[netip.Addr]model.RouteToRouter{},
	}
	routers := slices.Clone(f.query.Routers)
	for _, locator := range f.query.Locators {
		located := model.LocatedRouters{Addrs: f.gateways}
		switch {
		case len(f.uplink) == 0:
			located = model.LocatedRouters{Err: errLinkDown}
		case locator.Link != "":
			located.Addrs = []netip.Addr{addr("fe80::1%" + locator.Link)}
		}
		network.Located[locator] = located
		routers = append(routers, located.Addrs...)
	}
	for _, router := range routers {
		network.RouteTo[router] = model.RouteToRouter{Err: errLinkDown}
		if len(f.uplink) > 0 {
			network.RouteTo[router] = model.RouteToRouter{Source: f.uplink[0], LinkAddrs: f.uplink}
		}
	}
	network.RouteInVRF = map[model.RouterInVRF]model.RouteToRouter{}
	for _, router := range f.query.RoutersInVRFs {
		network.RouteInVRF[router] = model.RouteToRouter{Source: ownInVRF, LinkAddrs: []netip.Addr{ownInVRF}}
	}
	f.in.Network = network
}

// resolveOnce leaves a new query unanswered.
func (f *fixture) resolveOnce() Result {
	f.answer()
	result := f.resolver.Resolve(f.in)
	f.query = result.Query
	return result
}

// resolve allows for one round of questions.
func (f *fixture) resolve() Result {
	f.t.Helper()
	result := f.resolveOnce()
	if result.Pending {
		result = f.resolveOnce()
	}
	if result.Pending {
		f.t.Fatalf("one round did not answer %+v", result.Query)
	}
	return result
}

func resource(name, address string, age int64) *model.PeerSpec {
	spec := &model.PeerSpec{
		Origin:   model.Object{Kind: model.PeerObject, Name: model.NamespacedName{Name: name}},
		Created:  time.Unix(-age, 0),
		ASN:      1,
		LocalASN: 2,
	}
	spec.Address, _ = netip.ParseAddr(address)
	return spec
}

func gatewayResource(name string) *model.PeerSpec {
	spec := resource(name, "", 0)
	spec.Gateway = model.Some(model.IPv4)
	return spec
}

func unnumberedResource(name, link string) *model.PeerSpec {
	spec := resource(name, "", 0)
	spec.Interface = link
	return spec
}

func summary(result Result) string {
	var parts []string
	for _, peer := range result.Peers {
		parts = append(parts, fmt.Sprint(peer.Origin.Name.Name, "=", peer.Address.Addr()))
	}
	for _, problem := range result.Problems {
		parts = append(parts, fmt.Sprint(problem.Object.Name.Name, "!", strings.Fields(problem.Message)[0]))
	}
	return strings.Join(parts, " ")
}

func expectSummary(t *testing.T, result Result, want string) {
	t.Helper()
	if got := summary(result); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func TestPeersAddUpAndABadOneStandsAlone(t *testing.T) {
	elsewhere := resource("elsewhere", "10.0.2.1", 0)
	elsewhere.Selector = labels.SelectorFromSet(labels.Set{"rack": "b"})
	locked := resource("locked", "10.0.1.3", 0)
	locked.Secret = model.SecretKey{Name: "tor", Key: "password"}
	nameless := resource("nameless", "10.0.1.4", 0)
	nameless.LocalASN = 0
	flags := model.BGPSettings{Specs: []*model.PeerSpec{{Address: addr("10.0.1.1"), LocalASN: 2}}}

	result := newFixture(t, flags,
		resource("young", "10.0.1.2", 1), resource("old", "10.0.1.2", 2), resource("twin", "10.0.1.1", 3),
		elsewhere, locked, nameless).resolve()
	expectSummary(t, result,
		"a=10.0.1.1 old=10.0.1.2 twin!10.0.1.1 young!10.0.1.2 locked!spec.passwordSecret: nameless!spec.localASN:")
	if !slices.Contains(result.Routers, elsewhere.Address) {
		t.Errorf("another rack's router is not among %v", result.Routers)
	}
	if slices.Contains(result.Query.Routers, elsewhere.Address) {
		t.Errorf("the route to another rack's router is asked for: %v", result.Query)
	}
}

func TestNodeAnnotationsWin(t *testing.T) {
	annotated := func() *fixture {
		f := newFixture(t, model.BGPSettings{ASN: 3}, resource("tor", "10.0.1.1", 0))
		f.in.Node.ASN = 4
		f.in.Node.SourceAddrs = []netip.Addr{addr("fd00::21"), addr("10.0.1.21")}
		return f
	}
	got := annotated().resolve()
	if len(got.Problems) != 2 || got.Peers[0].NextHops[model.IPv6].IsValid() {
		t.Errorf("addresses that the node lacks gave %+v", got)
	}

	f := annotated()
	f.hostAddrs = slices.Concat(f.hostAddrs, f.in.Node.SourceAddrs)
	peer := f.resolve().Peers[0]
	if peer.LocalASN != 4 || peer.Source != addr("10.0.1.21") || peer.RouterID != peer.Source ||
		peer.NextHops[model.IPv6] != addr("fd00::21") {
		t.Errorf("got %+v", peer)
	}
}

func TestNamedSourceThatIsMissingWithholdsTheSession(t *testing.T) {
	second := addr("10.0.1.21")
	f := newFixture(t, model.BGPSettings{}, resource("tor", "10.0.1.1", 0), resource("six", "fd00::1", 0))
	f.in.Node.SourceAddrs = []netip.Addr{second}
	withheld := func() map[string]bool {
		found := map[string]bool{}
		for _, peer := range f.resolve().Peers {
			found[peer.Origin.Name.Name] = peer.Withheld != ""
			if peer.RouterID != second || peer.SourceNamed != (peer.Source == second) {
				t.Errorf("got %+v", peer)
			}
		}
		return found
	}
	expect.Equal(t, map[string]bool{"tor": true, "six": false}, withheld())

	f.hostAddrs = append(f.hostAddrs, second)
	expect.Equal(t, map[string]bool{"tor": false, "six": false}, withheld())

	uplink := f.uplink
	f.hostAddrs, f.uplink = nil, nil // the link bounces
	expect.Equal(t, map[string]bool{"tor": false, "six": false}, withheld())

	f.hostAddrs, f.uplink = uplink, uplink
	expect.Equal(t, map[string]bool{"tor": true, "six": false}, withheld())

	f.in.Node.SourceAddrs = nil
	f.in.Node.SourceUnreadable = true
	expect.Equal(t, map[string]bool{"tor": true, "six": true}, withheld())
}

func TestSpeakerOnTheNodeGetsTheNodesAddressAsNextHop(t *testing.T) {
	f := newFixture(t, model.BGPSettings{}, resource("bird", "127.0.0.1", 0))
	if got := f.resolve().Peers[0].NextHops[model.IPv4]; got != addr("10.0.1.11") {
		t.Errorf("the next hop is %s", got)
	}
}

func TestPassingChangesKeepTheSession(t *testing.T) {
	f := newFixture(t, model.BGPSettings{}, gatewayResource("tor"))
	f.uplink = append(f.uplink, addr("fd00:1::11"))
	first := f.resolve()
	expectSummary(t, first, "tor=10.0.1.1 tor=10.0.1.2")
	for _, change := range []func(){
		func() { f.hostAddrs = append(f.hostAddrs, addr("fd00:dead::1")) },
		func() { f.uplink = f.uplink[:1] },
		func() {
			f.uplink = nil
			f.hostAddrs = nil
			f.in.Node.Addrs = nil
		},
	} {
		change()
		result := f.resolveOnce()
		peer := result.Peers[0]
		if result.Pending || peer.Session != first.Peers[0].Session ||
			peer.NextHops[model.IPv6] == addr("fd00:dead::1") {
			t.Errorf("the peer went from %+v to %+v", first.Peers[0], result)
		}
	}
}

func TestRouterIDWithoutIPv4IsAHashOfTheName(t *testing.T) {
	seen := map[netip.Addr]bool{}
	for _, name := range []string{"a", "b", "a"} {
		f := newFixture(t, model.BGPSettings{}, resource("tor", "fd00::1", 0))
		f.in.Node = &model.Node{Name: name}
		id := f.resolve().Peers[0].RouterID
		seen[id] = true
		if !netip.MustParsePrefix("16.0.0.0/4").Contains(id) {
			t.Errorf("%s has %s", name, id)
		}
	}
	if len(seen) != 2 {
		t.Errorf("two names gave %v", seen)
	}
}

func TestPasswordCannotBePrinted(t *testing.T) {
	spec := &model.PeerSpec{Password: model.NewPassword("hunter2")}
	encoded, _ := json.Marshal(spec)
	if text := fmt.Sprintf("%v %+v %#v %s", spec, spec, spec, encoded); strings.Contains(text, "hunter2") {
		t.Errorf("it shows in %s", text)
	}
}

func TestSlipInAWorkingPeerKeepsItsSession(t *testing.T) {
	good := resource("tor", "10.0.1.1", 0)
	for _, slip := range []func(*model.PeerSpec){
		func(s *model.PeerSpec) { s.Issues = []model.Issue{{Message: "spec.communities"}} },
		func(s *model.PeerSpec) { s.Secret = model.SecretKey{Name: "deleted", Key: "password"} },
		func(s *model.PeerSpec) {
			s.Address = netip.Addr{}
			s.Gateway = model.Some(model.IPv6)
		},
	} {
		f := newFixture(t, model.BGPSettings{}, good)
		before := f.resolve()
		bad := *good
		slip(&bad)
		f.in.Specs = []*model.PeerSpec{&bad}
		f.uplink = nil
		after := f.resolve()
		if len(after.Problems) != 1 || len(after.Peers) != 1 || after.Peers[0].Session != before.Peers[0].Session {
			t.Errorf("%+v gave %+v", bad, after)
		}
	}
}

func TestNewPeerWaitsForItsAnswerWithoutAProblem(t *testing.T) {
	for want, spec := range map[string]*model.PeerSpec{
		"tor=10.0.1.9":              resource("tor", "10.0.1.9", 0),
		"tor=10.0.1.1 tor=10.0.1.2": gatewayResource("tor"),
		"tor=fe80::1%eth1":          unnumberedResource("tor", "eth1"),
	} {
		f := newFixture(t, model.BGPSettings{}, spec)
		if first := f.resolveOnce(); !first.Pending || summary(first) != "" {
			t.Errorf("%s: before the answer, got %+v", want, first)
		}
		if second := f.resolveOnce(); second.Pending || summary(second) != want {
			t.Errorf("%s: after the answer, got %+v", want, second)
		}
	}
}

func TestEditedPeerKeepsItsSessionUntilItsAnswerComes(t *testing.T) {
	f := newFixture(t, model.BGPSettings{}, resource("tor", "10.0.1.1", 0))
	f.resolve()
	f.in.Specs = []*model.PeerSpec{resource("tor", "10.0.1.2", 0)}
	expectSummary(t, f.resolveOnce(), "tor=10.0.1.1")
	expectSummary(t, f.resolveOnce(), "tor=10.0.1.2")
}

func TestFlagsPeersKeepTheirOwnLastSettings(t *testing.T) {
	flags := model.BGPSettings{Specs: []*model.PeerSpec{{Address: addr("10.0.1.1")}, {Address: addr("10.0.1.2")}}}
	f := newFixture(t, flags)
	f.in.Node.ASN = 2
	f.resolve()
	f.in.Node.ASN = 0
	expectSummary(t, f.resolve(), "a=10.0.1.1 a=10.0.1.2 a!spec.localASN: a!spec.localASN:")
}

func TestUnnumberedLinkIsAdvertisedOnWhileAPeerNeedsIt(t *testing.T) {
	spec := unnumberedResource("tor", "eth1")
	elsewhere := unnumberedResource("elsewhere", "eth2")
	elsewhere.Selector = labels.Nothing()
	f := newFixture(t, model.BGPSettings{}, spec, elsewhere)
	expectLinks := func(when string, want ...model.UnnumberedLink) {
		t.Helper()
		if got := f.resolve().UnnumberedLinks; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", when, got, want)
		}
	}
	link := model.UnnumberedLink{Name: "eth1", Origin: spec.Origin}

	f.uplink = nil
	expectLinks("before the router is found", link)
	f.uplink = f.hostAddrs
	expectLinks("once it is found", link)
	slipped := *spec
	slipped.Issues = []model.Issue{{Message: "spec.communities"}}
	f.in.Specs = []*model.PeerSpec{&slipped}
	expectLinks("while the last good settings are kept", link)
	f.in.Specs = nil
	expectLinks("without the peer")
}

func TestFloatingVIPIsNeitherSourceNorNextHop(t *testing.T) {
	floating, own := addr("fd00:1::200"), addr("fd00:1::11")
	f := newFixture(t, model.BGPSettings{}, resource("four", "10.0.1.1", 0), resource("six", "fd00:1::1", 0))
	f.uplink = []netip.Addr{floating, own, addr("10.0.1.11")}
	f.hostAddrs = f.uplink
	for _, c := range []struct {
		vips []netip.Addr
		want netip.Addr
	}{{nil, floating}, {[]netip.Addr{floating}, own}} {
		f.in.FloatingVIPs = c.vips
		peers := f.resolve().Peers
		expect.Alike(t, c.want, peers[0].NextHops[model.IPv6])
		expect.Alike(t, c.want, peers[1].Source)
	}
}

func TestServiceThatNamesTheUplinksOwnAddressesChangesNoSession(t *testing.T) {
	own4, own6 := addr("10.0.1.11"), addr("fd00:1::11")
	f := newFixture(t, model.BGPSettings{}, resource("four", "10.0.1.1", 0))
	f.uplink = []netip.Addr{own4, addr("10.0.1.250"), own6}
	f.hostAddrs = f.uplink
	f.in.FloatingVIPs = []netip.Addr{own4, own6}
	peer := f.resolve().Peers[0]
	expect.Alike(t, own4, peer.Source)
	expect.Alike(t, own6, peer.NextHops[model.IPv6])
}

func TestPeerInAVRFUsesNoAddressFromOutsideIt(t *testing.T) {
	spec := resource("edge", "10.0.3.1", 0)
	spec.VRF = "red"
	spec.ASN = 0
	spec.DynamicASN = model.InternalASN
	f := newFixture(t, model.BGPSettings{}, spec)
	f.hostAddrs = []netip.Addr{addr("10.0.1.11"), addr("fd00:1::11"), addr("10.0.3.11")}
	f.in.Node.Addrs = f.hostAddrs[:2]
	f.in.Node.SourceAddrs = f.hostAddrs[:1]

	router := model.RouterInVRF{Addr: spec.Address, VRF: "red"}
	asked := f.resolveOnce()
	expect.Equal(t, true, asked.Pending)
	expect.Equal(t, model.NetworkQuery{RoutersInVRFs: []model.RouterInVRF{router}}, asked.Query)

	f.in.Network.RouteInVRF = map[model.RouterInVRF]model.RouteToRouter{
		router: {Source: addr("10.0.3.11"), LinkAddrs: f.hostAddrs[2:]},
	}
	peer := f.resolver.Resolve(f.in).Peers[0]
	expect.Equal(t, addr("10.0.3.11"), peer.Source)
	expect.Equal(t, model.PerFamily[bool]{model.IPv4: true}, peer.Families)
	expect.Equal(t, true, peer.VRF == "red" && peer.IsIBGP())
}
