package e2e

import (
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
)

// publicAggregates are those of the guide's pool "public".
var publicAggregates = []netip.Prefix{netip.MustParsePrefix("198.18.0.0/24"), netip.MustParsePrefix("2001:db8:a::/64")}

func TestAdvertisementsChoosePeersAndAttributes(tt *testing.T) {
	const noExport = "65535:65281"
	rack, err := dc.SecondRack()
	t := beginPolicy(tt)
	t.Must(err)
	t.allocator()
	core, border := dc.Router, rack.Router
	t.Must(core.Configure(lab.RouterConfig{ASN: lab.NodeASN}))
	t.Defer(func() error { return border.Configure("") })
	fabric{t, rack}.frrSessions()
	t.peer("core", "address: 10.0.1.1, dynamicASN: Internal")
	t.peer("border", "address: 10.0.1.2, dynamicASN: External")
	t.apply(manual.Root("..").Blocks(t, "docs/advertisements.md", "## Two pools, two routers", "yaml")[0])

	pod := t.Pod(dc.Nodes[0])
	spare := t.VIP()
	t.pool("spare", fmt.Sprintf("addresses: [%s, %q]", spare.V4, spare.V6))
	public := t.fromPool("public", newLoadBalancer(cluster), pod.Ready())
	internal := t.fromPool("internal", newLoadBalancer(cluster), pod.Ready())
	t.fromPool("spare", newLoadBalancer(cluster), pod.Ready())

	preferred := lab.Path{Communities: []string{noExport}, LocalPreference: 200}
	t.hears(border, publicAggregates, withCommunities("65000:7"), dc.Nodes...)
	t.hears(core, hostRoutes(internal.vip), preferred, dc.Nodes...)
	for _, router := range []pathTable{core, border} {
		t.hears(router, hostRoutes(spare), withCommunities(), dc.Nodes...)
		t.hearsNothing(router, hostRoutes(public.vip))
	}
	t.hearsNothing(core, publicAggregates)
	t.hearsNothing(border, hostRoutes(internal.vip))
	for _, family := range lab.Families {
		t.reaches(rack.Client, lab.TCP, public.front(family), pod)
		t.reaches(dc.Client, lab.TCP, internal.front(family), pod)
	}
	t.shows(fairlead(dc.Nodes[0], "routes"),
		public.Name+" public advertised in 198.18.0.0/24 10.0.1.2 the",
		internal.Name+" internal advertised 10.0.1.1 the")
	t.shows(fairlead(dc.Nodes[0], "status"), "10.0.1.2 65001 established")
	t.shows(conditionOf("public", "Aggregated"), "True")
	sessions := t.ups()

	t.Log("Two add up, and the older wins a conflict")
	t.update(internal.Service, func(s *corev1.Service) { s.Labels = map[string]string{"tier": "gold"} })
	t.advertisement("tier", `serviceSelector: {matchLabels: {tier: gold}}, `+
		`namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+internal.Namespace+`}}, `+
		`bgp: {peers: [core, absent], communities: ["65000:1:2"], localPreference: 300}`)
	t.hears(core, hostRoutes(internal.vip),
		lab.Path{Communities: []string{"65000:1:2", noExport}, LocalPreference: 200}, dc.Nodes...)
	t.shows(conditionOf("tier", "Conflicted"), "True LocalPreference", "Advertisement internal wins with 200")
	t.shows(conditionOf("tier", "Resolved"), "False UnknownPeer", `"absent"`)
	t.deleteAdvertisement("tier")

	t.Log("A nodeSelector narrows, and a pool grows with no second edit")
	t.advertisement("internal",
		on(dc.Nodes[1])+"pools: [internal], bgp: {peers: [core], communities: [no-export], localPreference: 200}")
	t.pool("internal", `addresses: [198.18.1.0/24, "2001:db8:b::/64", 198.18.2.7, "2001:db8:d::7"]`)
	grown := newLoadBalancer(cluster)
	grown.Annotations = map[string]string{"fairlead.io/addresses": "198.18.2.7,2001:db8:d::7"}
	t.Service(grown, pod.Ready())
	added := hostRoutes(lab.Addrs{V4: netip.MustParseAddr("198.18.2.7"), V6: netip.MustParseAddr("2001:db8:d::7")})
	t.hears(core, append(hostRoutes(internal.vip), added...), preferred, dc.Nodes[1])
	t.hearsNothing(border, added)

	t.Log("An invalid one keeps its VIPs back")
	t.advertisement("internal", `pools: [internal], bgp: {}, nodeSelector: {matchLabels: {example..com/rack: a}}`)
	t.shows(conditionOf("internal", "Accepted"), "False Invalid", "spec.nodeSelector")
	count := t.event(grown, "NotAnnounced", "Advertisement internal selects it, and is invalid")
	if count > len(added) {
		t.Errorf("%d Events for %d addresses", count, len(added))
	}
	for _, router := range []pathTable{core, border} {
		t.hearsNothing(router, append(hostRoutes(internal.vip), added...))
	}
	t.hears(border, publicAggregates, withCommunities("65000:7"), dc.Nodes...)
	if now := t.ups(); fmt.Sprint(now) != fmt.Sprint(sessions) {
		t.Errorf("the sessions had come up %v times, and now %v", sessions, now)
	}
}
