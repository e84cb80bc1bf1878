package responder

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/l2"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func prefixes(texts ...string) []netip.Prefix {
	var all []netip.Prefix
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

var links = []l2.Link{
	{Index: 2, Name: "eth0", Ethernet: true, Up: true, Addrs: prefixes("10.0.1.11/24", "fd00:1::11/64")},
	{Index: 3, Name: "eth1", Ethernet: true, Up: true, Master: "bond0"},
	{Index: 4, Name: "bond0", Ethernet: true, Up: true, Addrs: prefixes("172.20.0.11/16")},
	{Index: 5, Name: "eth2", Ethernet: true, Addrs: prefixes("192.168.1.11/24")},
	{Index: 6, Name: "wg0", Up: true, Addrs: prefixes("10.9.0.1/24")},
	{Index: 8, Name: "eth3", Ethernet: true, Up: true, VRF: "red", Addrs: prefixes("10.0.3.11/24")},
	{Index: 7, Name: "kube-ipvs0", Addrs: prefixes("10.0.1.99/32")},
}

func TestPlacement(t *testing.T) {
	bySubnet := model.Layer2Links{BySubnet: true}
	named := func(names ...string) model.Layer2Links { return model.Layer2Links{Names: names} }
	for name, c := range map[string]struct {
		vip     string
		links   model.Layer2Links
		want    []string
		problem string
	}{
		"by subnet":          {vip: "172.20.9.9", links: bySubnet, want: []string{"bond0"}},
		"by IPv6 subnet":     {vip: "fd00:1::99", links: bySubnet, want: []string{"eth0"}},
		"by name alone":      {vip: "172.20.9.9", links: named("eth0", "eth9"), want: []string{"eth0"}},
		"in no subnet":       {vip: "203.0.113.1", links: bySubnet, problem: "none of its links has a subnet"},
		"in a tunnel's":      {vip: "10.9.0.2", links: bySubnet, problem: "none of its links has a subnet"},
		"no such link":       {vip: "172.20.9.9", links: named("eth9"), problem: `none of the links ["eth9"]`},
		"a bond's port":      {vip: "172.20.9.9", links: named("eth1"), problem: "eth1, which is a port of bond0"},
		"in a VRF":           {vip: "10.0.3.99", links: bySubnet, problem: "through the VRF red"},
		"a tunnel":           {vip: "10.9.0.2", links: named("wg0"), problem: "no Ethernet link"},
		"a link that's down": {vip: "192.168.1.2", links: bySubnet, problem: "eth2, which is down"},
		"without IPv6":       {vip: "fd00:20::1", links: named("bond0"), problem: "has no IPv6 address"},
		"both ways": {
			vip:   "172.20.9.9",
			links: model.Layer2Links{BySubnet: true, Names: []string{"bond0", "eth0"}},
			want:  []string{"bond0", "eth0"},
		},
		"the kernel's too": {vip: "10.0.1.99", links: bySubnet, want: []string{"eth0"}, problem: "strictARP"},
	} {
		t.Run(name, func(t *testing.T) {
			vips := map[netip.Addr]model.Layer2VIP{netip.MustParseAddr(c.vip): {Links: c.links, Served: true}}
			placed := place(vips, links, func(string) bool { return true })
			var got []string
			for _, wanted := range placed.byLink {
				got = append(got, wanted.link.Name)
			}
			slices.Sort(got)
			expect.Equal(t, c.want, got)
			expect.Equal(t, min(len(c.problem), 1), len(placed.problems))
			for _, problem := range placed.problems {
				expect.Says(t, problem.Message, c.problem)
			}
		})
	}
}

func TestOnlyTheVIPsPastTheLimitAreLeftOut(t *testing.T) {
	vips := map[netip.Addr]model.Layer2VIP{}
	last := netip.MustParseAddr("172.20.1.0")
	for range model.MaxLayer2VIPs + 1 {
		last = last.Next()
		vips[last] = model.Layer2VIP{Links: model.Layer2Links{BySubnet: true}, Served: true}
	}
	placed := place(vips, links, nil)
	expect.Equal(t, model.MaxLayer2VIPs, len(placed.byLink[4].served))
	expect.Equal(t, true, len(placed.problems) == 1 && placed.problems[0].VIP == last)
}
