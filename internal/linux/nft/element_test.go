package nft

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fairlead-lb/fairlead/internal/model"
)

var (
	at   = netip.MustParseAddrPort
	cidr = netip.MustParsePrefix
	dns  = model.KeyOf(at("192.0.2.1:53"), model.UDP)
)

const dnsText = " 192.0.2.1 udp 53"

// holdsExactly compares elements in nft's words, in any order.
func holdsExactly(t *testing.T, elements []Element, want []string) {
	t.Helper()
	var got []string
	for _, e := range elements {
		got = append(got, e.SetName()+" "+strings.NewReplacer(" . ", " ", " : ", " ").Replace(e.text()))
	}
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestElementsOf(t *testing.T) {
	const internal, cluster, local = "internal4" + dnsText, "cluster4" + dnsText, "local4" + dnsText
	ranges := model.Prefixes{cidr("10.0.0.0/8"), cidr("172.16.0.0/12")}
	for _, c := range []struct {
		name     string
		frontend model.Frontend
		want     []string
	}{
		{
			"a ClusterIP is internal whatever its policy",
			model.Frontend{Policy: model.PolicyLocal},
			[]string{internal},
		},
		{
			"a detour port is internal",
			model.Frontend{Kind: model.DetourPort, Verdict: model.Refuse},
			[]string{internal, "refused4" + dnsText},
		},
		{
			"a VIP's guard is not the frontend's own",
			model.Frontend{Kind: model.ExternalIP, Binding: model.VIP},
			[]string{cluster},
		},
		{
			"on a node's address the health port needs no way through",
			model.Frontend{Kind: model.LoadBalancerIP, HealthPort: 31000},
			[]string{cluster},
		},
		{
			"the health port passes the guard as TCP",
			model.Frontend{
				Kind:       model.LoadBalancerIP,
				Policy:     model.PolicyLocal,
				Binding:    model.VIP,
				HealthPort: 31000,
			},
			[]string{local, "health-ports4 192.0.2.1 tcp 31000"},
		},
		{
			"Local with no backend here drops, and detours",
			model.Frontend{
				Kind:    model.NodePort,
				Policy:  model.PolicyLocal,
				Verdict: model.Drop,
				Detour:  &model.Frontend{Key: model.KeyOf(at("10.96.0.1:80"), 0)},
			},
			[]string{local, "dropped4" + dnsText, "detours4" + dnsText + " 10.96.0.1 80"},
		},
		{
			"each source range is admitted",
			model.Frontend{Kind: model.LoadBalancerIP, Sources: model.Sources{Restricted: true, Ranges: ranges}},
			[]string{
				cluster,
				"restricted4" + dnsText,
				"admitted4" + dnsText + " 10.0.0.0/8",
				"admitted4" + dnsText + " 172.16.0.0/12",
			},
		},
		{
			"no usable range admits nobody",
			model.Frontend{Kind: model.LoadBalancerIP, Sources: model.Sources{Restricted: true}},
			[]string{cluster, "restricted4" + dnsText},
		},
		{
			"an intercepted port is routed by another address",
			model.Frontend{Kind: model.ExternalIP, Binding: model.Intercepted, Via: at("10.96.0.1:0").Addr()},
			[]string{cluster, "intercepted4" + dnsText, "vias4" + dnsText + " 10.96.0.1"},
		},
		{
			"a backend at the frontend itself is open to the node, Ready or not",
			model.Frontend{
				Kind:     model.ExternalIP,
				Backends: model.Backends{{Addr: model.Pack(dns.AddrPort()), Role: model.RoleNotReady}},
			},
			[]string{cluster, "host-backends4" + dnsText},
		},
		{
			"a backend that names no node may hairpin",
			model.Frontend{Backends: model.Backends{{Addr: model.Pack(at("10.244.0.1:53")), Nodeless: true}}},
			[]string{internal, "nodeless-hairpins4 10.244.0.1 10.244.0.1"},
		},
		{
			"only eligible backends on this node hairpin",
			model.Frontend{Backends: model.Backends{
				{Addr: model.Pack(at("10.244.0.1:53")), Local: true, Role: model.RoleReady},
				{Addr: model.Pack(at("10.244.0.2:53")), Local: true, Role: model.RoleStandby},
				{Addr: model.Pack(at("10.244.0.3:53")), Local: true, Role: model.RoleNotReady},
				{Addr: model.Pack(at("10.244.1.1:53")), Role: model.RoleReady},
			}},
			[]string{internal, "hairpins4 10.244.0.1 10.244.0.1", "hairpins4 10.244.0.2 10.244.0.2"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.frontend.Key = dns
			holdsExactly(t, ElementsOf(&c.frontend), c.want)
		})
	}
}

func TestIPv6HasSetsOfItsOwn(t *testing.T) {
	key := model.KeyOf(at("[fd00::1]:80"), model.SCTP)
	frontend := &model.Frontend{Key: key, Binding: model.VIP}
	holdsExactly(t, ElementsOf(frontend), []string{"internal6 fd00::1 sctp 80"})
}

func TestLargeFirstDatagramGoesWhereIPVSWouldSendIt(t *testing.T) {
	key := model.KeyOf(at("[fd00::1]:53"), model.UDP)
	near := model.Backend{Addr: model.Pack(at("[fd00:244::1]:53")), Role: model.RoleReady}
	far := model.Backend{Addr: model.Pack(at("[fd00:244::2]:53")), Role: model.RoleReady}
	leaving := model.Backend{Addr: model.Pack(at("[fd00:244::3]:53")), Role: model.RoleStandby}
	for name, c := range map[string]struct {
		frontend model.Frontend
		want     netip.AddrPort
	}{
		"an active backend": {model.Frontend{Backends: model.Backends{near, leaving}}, near.Addr.AddrPort()},
		"none":              {model.Frontend{Backends: model.Backends{leaving}}, netip.AddrPort{}},
		"a closed port":     {model.Frontend{Verdict: model.Refuse, Backends: model.Backends{near}}, netip.AddrPort{}},
		"the detour's": {
			model.Frontend{Verdict: model.Drop, Detour: &model.Frontend{Backends: model.Backends{far}}},
			far.Addr.AddrPort(),
		},
	} {
		c.frontend.Key = key
		if got, _ := datagramTarget(&c.frontend); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTransitional(t *testing.T) {
	in := func(set Set) Element { return Element{Set: set, Key: dns} }
	admit := func(text string) Element { return Element{Set: Admitted, Key: dns, Range: cidr(text)} }
	detour := func(text string) Element { return Element{Set: Detours, Key: dns, Target: at(text)} }
	for _, c := range []struct {
		name      string
		old, next []Element
		want      []string
	}{
		{
			"a new frontend has only its own",
			nil,
			[]Element{in(Local)},
			[]string{"local4" + dnsText},
		},
		{
			"a frontend that goes stays guarded meanwhile",
			[]Element{in(VIPs)},
			nil,
			[]string{"vips4 192.0.2.1"},
		},
		{
			"a refusal lasts until IPVS has the backend",
			[]Element{in(Local), in(Refused)},
			[]Element{in(Local)},
			[]string{"local4" + dnsText, "refused4" + dnsText},
		},
		{
			"ranges are replaced, as nft refuses an overlap",
			[]Element{admit("10.0.0.0/8")},
			[]Element{admit("10.1.0.0/16")},
			[]string{"admitted4" + dnsText + " 10.1.0.0/16"},
		},
		{
			"a lifted restriction keeps its ranges meanwhile",
			[]Element{in(Restricted), admit("10.0.0.0/8")},
			[]Element{in(Local)},
			[]string{"local4" + dnsText, "restricted4" + dnsText, "admitted4" + dnsText + " 10.0.0.0/8"},
		},
		{
			"a detour is replaced, as a key has one value",
			[]Element{detour("10.96.0.1:53")},
			[]Element{detour("10.96.0.1:32821")},
			[]string{"detours4" + dnsText + " 10.96.0.1 32821"},
		},
	} {
		t.Run(c.name, func(t *testing.T) { holdsExactly(t, Transitional(c.old, c.next), c.want) })
	}
}
