package peering

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

var addr = netip.MustParseAddr

// network is a node with one uplink. With no address on it, the link is down.
type network struct{ link, gateways []netip.Addr }

var errDown = errors.New("the link is down")

func (n *network) Gateways(model.Family) ([]netip.Addr, error) {
	if len(n.link) == 0 {
		return nil, errDown
	}
	return n.gateways, nil
}

func (*network) Neighbour(link string) (netip.Addr, error) { return addr("fe80::1%" + link), nil }

func (n *network) Toward(netip.Addr) (netip.Addr, []netip.Addr, error) {
	if len(n.link) == 0 {
		return netip.Addr{}, nil, errDown
	}
	return n.link[0], n.link, nil
}

func setUp(options model.BGPSettings, specs ...*model.PeerSpec) (*Resolver, *network, Input) {
	n := &network{link: []netip.Addr{addr("10.0.1.11")}, gateways: []netip.Addr{addr("10.0.1.1"), addr("10.0.1.2")}}
	node := &model.Node{Name: "a", Addrs: n.link, Labels: map[string]string{"rack": "a"}}
	return NewResolver(options, n), n, Input{Node: node, Links: n.link, Specs: specs}
}

func resource(name, address string, age int64) *model.PeerSpec {
	spec := &model.PeerSpec{Origin: model.Object{Kind: model.PeerObject, Name: model.NamespacedName{Name: name}}, Created: time.Unix(-age, 0), ASN: 1, LocalASN: 2}
	spec.Address, _ = netip.ParseAddr(address)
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

func TestPeersAddUpAndABadOneStandsAlone(t *testing.T) {
	elsewhere, locked, nameless := resource("elsewhere", "10.0.2.1", 0), resource("locked", "10.0.1.3", 0), resource("nameless", "10.0.1.4", 0)
	elsewhere.Selector, locked.Secret, nameless.LocalASN = labels.SelectorFromSet(labels.Set{"rack": "b"}), model.SecretKey{"tor", "password"}, 0
	r, _, in := setUp(model.BGPSettings{Specs: []*model.PeerSpec{{Address: addr("10.0.1.1"), LocalASN: 2}}},
		resource("young", "10.0.1.2", 1), resource("old", "10.0.1.2", 2), resource("twin", "10.0.1.1", 3), elsewhere, locked, nameless)
	result := r.Resolve(in)
	want := "a=10.0.1.1 old=10.0.1.2 twin!10.0.1.1 young!10.0.1.2 locked!spec.passwordSecret: nameless!spec.localASN:"
	if got := summary(result); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !strings.Contains(fmt.Sprint(result.Routers), "10.0.2.1") {
		t.Errorf("another rack's router is not among %v", result.Routers)
	}
}

func TestNodeAnnotationsWin(t *testing.T) {
	r, _, in := setUp(model.BGPSettings{ASN: 3}, resource("tor", "10.0.1.1", 0))
	in.Node.ASN, in.Node.SourceAddrs = 4, []netip.Addr{addr("fd00::21"), addr("10.0.1.21")}
	if got := r.Resolve(in); len(got.Problems) != 2 || got.Peers[0].NextHops[model.IPv6].IsValid() {
		t.Errorf("addresses that the node lacks gave %+v", got)
	}
	r, in.Links = NewResolver(r.options, r.network), append(in.Links, in.Node.SourceAddrs...)
	r.options.RouterID = netip.Addr{}
	peer := r.Resolve(in).Peers[0]
	if peer.LocalASN != 4 || peer.Source != addr("10.0.1.21") || peer.RouterID != peer.Source || peer.NextHops[model.IPv6] != addr("fd00::21") {
		t.Errorf("got %+v", peer)
	}
}

func TestPassingChangesKeepTheSession(t *testing.T) {
	spec := resource("tor", "", 0)
	spec.Gateway = model.Some(model.IPv4)
	r, n, in := setUp(model.BGPSettings{}, spec)
	n.link = append(n.link, addr("fd00:1::11"))
	first := r.Resolve(in)
	if got := summary(first); got != "tor=10.0.1.1 tor=10.0.1.2" {
		t.Fatalf("got %s", got)
	}
	for _, change := range []func(){
		func() { in.Links = append(in.Links, addr("fd00:dead::1")) },
		func() { n.link = n.link[:1] },
		func() { n.link, in.Links, in.Node.Addrs = nil, nil, nil },
	} {
		change()
		if peer := r.Resolve(in).Peers[0]; peer.Session != first.Peers[0].Session || peer.NextHops[model.IPv6] == addr("fd00:dead::1") {
			t.Errorf("the peer went from %+v to %+v", first.Peers[0], peer)
		}
	}
}

func TestRouterIDWithoutIPv4IsAHashOfTheName(t *testing.T) {
	seen := map[netip.Addr]bool{}
	for _, name := range []string{"a", "b", "a"} {
		r, _, in := setUp(model.BGPSettings{}, resource("tor", "fd00::1", 0))
		in.Node = &model.Node{Name: name}
		id := r.Resolve(in).Peers[0].RouterID
		if seen[id] = true; !netip.MustParsePrefix("16.0.0.0/4").Contains(id) {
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
		func(s *model.PeerSpec) { s.Secret = model.SecretKey{"deleted", "password"} },
		func(s *model.PeerSpec) { s.Address, s.Gateway = netip.Addr{}, model.Some(model.IPv6) },
	} {
		r, n, in := setUp(model.BGPSettings{}, good)
		before, bad := r.Resolve(in), *good
		slip(&bad)
		in.Specs, n.link = []*model.PeerSpec{&bad}, nil
		if after := r.Resolve(in); len(after.Problems) != 1 || len(after.Peers) != 1 || after.Peers[0].Session != before.Peers[0].Session {
			t.Errorf("%+v gave %+v", bad, after)
		}
	}
}
