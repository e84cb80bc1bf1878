package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// The times that docs/reference/status.md states.
const (
	faultNamedWithin      = 10 * time.Second
	deadAgentsNamedWithin = 35 * time.Second
)

const (
	notAnnounced = "FairleadVIPNotAnnounced"
	noAddress    = "FairleadServiceWithoutAddress"
)

// vipFault is one way to make a VIP unreachable, and what must then be said.
type vipFault struct {
	name string
	// cause breaks the scene's Service, or puts a broken one in its place.
	cause func(*vipScene) (mend func())

	condition    string
	reason, says string
	alerts       []string
	within       time.Duration // 0 for faultNamedWithin
}

var vipFaults = []vipFault{
	{
		name: "wrong AS number", cause: wrongASN,
		condition: announced, reason: "SessionsDown", says: "the router has another AS number",
		alerts: []string{notAnnounced, "FairleadSessionDown"},
	},
	{
		name: "wrong password", cause: wrongPassword,
		condition: announced, reason: "SessionsDown", says: "the password is wrong",
		alerts: []string{notAnnounced, "FairleadSessionDown"},
	},
	{
		name: "no peer", cause: noPeer,
		condition: announced, reason: "NoPeer", says: "has no BGP peer",
		alerts: []string{notAnnounced, "FairleadNodeWithoutPeer"},
	},
	{
		name: "exhausted pool", cause: exhaustedPool,
		condition: addressAssigned, reason: "PoolExhausted", says: "is free in AddressPool tiny",
		alerts: []string{noAddress},
	},
	{
		name: "mistyped pool", cause: mistypedPool,
		condition: addressAssigned, reason: "NoAddressSource", says: "there is no AddressPool",
		alerts: []string{noAddress},
	},
	{
		name: "mistyped class", cause: mistypedClass,
		condition: addressAssigned, reason: "UnknownClass", says: "fairlead.io/bpg",
		alerts: []string{noAddress},
	},
	{
		name: "no Ready endpoint", cause: noReadyEndpoint,
		condition: announced, reason: "NoEndpoints", says: "Ready",
		alerts: []string{notAnnounced},
	},
	{
		name: "outside prefixes", cause: outsidePrefixes,
		condition: announced, reason: "OutsidePrefixes", says: "outside spec.prefixes of BGPPeer tor",
		alerts: []string{notAnnounced},
	},
	{
		name: "family not negotiated", cause: familyNotNegotiated,
		condition: announced, reason: "FamilyNotNegotiated", says: "has not negotiated IPv6",
		alerts: []string{notAnnounced},
	},
	{
		name: "layer 2 on no subnet", cause: layer2OnNoSubnet,
		condition: announced, reason: "NoLink", says: "on no link",
		alerts: []string{notAnnounced},
	},
	{
		name: "all nodes drained", cause: allDrained,
		condition: announced, reason: "NodesDrained", says: "the node is drained",
		alerts: []string{notAnnounced},
	},
	{
		name: "all agents dead", cause: allAgentsDead,
		condition: announced, reason: "NoAgent", says: "no agent reports",
		alerts: []string{notAnnounced, "FairleadDown"}, within: deadAgentsNamedWithin,
	},
}

func TestDeadVIPIsNamed(tt *testing.T) {
	some := slices.DeleteFunc(slices.Clone(vipFaults), func(fault vipFault) bool {
		return !slices.Contains([]string{"wrong AS number", "mistyped pool", "outside prefixes"}, fault.name)
	})
	breakVIP(tt, some)
}

func TestLongDeadVIPIsNamedInTwelveWays(tt *testing.T) { breakVIP(tt, vipFaults) }

func wrongASN(s *vipScene) func() {
	s.routerSessions("local as 65099;")
	return func() {
		s.shows(tableOf("bgppeers"), `"0/3","False","SessionsDown"`)
		s.routerSessions("")
	}
}

func wrongPassword(s *vipScene) func() {
	// An edit would wait for each node's turn.
	s.Must(dc.Cluster.Delete(s.Context(), peerText("tor", "")))
	s.routed(s.vip())
	s.secret("tor", "mistyped")
	s.peer("tor", torWithPassword)
	return func() { s.secret("tor", scenePassword) }
}

func noPeer(s *vipScene) func() {
	s.peer("tor", torWithPassword+", nodeSelector: {matchLabels: {rack: none}}")
	return func() {
		s.shows(tableOf("bgppeers"), `"0/0","False","NoNode"`)
		s.event(s.nodeObject(dc.Nodes[0]), "NoPeer", "node node1 has VIPs to advertise")
		s.peer("tor", torWithPassword)
	}
}

func exhaustedPool(s *vipScene) func() {
	s.pool("tiny", `addresses: [198.19.8.1, "2001:db8:19:8::1"], autoAssign: false`)
	s.fromPool("tiny", newLoadBalancer(cluster), s.pod.Ready())
	s.replaceService(inPool("tiny"))
	return func() {
		s.pool("tiny", `addresses: [198.19.8.1-198.19.8.9, "2001:db8:19:8::1-2001:db8:19:8::9"], autoAssign: false`)
	}
}

func inPool(name string) func(*corev1.Service) {
	return func(service *corev1.Service) {
		service.Annotations = map[string]string{"fairlead.io/address-pool": name}
	}
}

func mistypedPool(s *vipScene) func() {
	s.replaceService(inPool("publik"))
	return func() { s.edit(inPool("public")) }
}

func mistypedClass(s *vipScene) func() {
	ofClass := func(class string) func(*corev1.Service) {
		return func(service *corev1.Service) { service.Spec.LoadBalancerClass = &class }
	}
	s.replaceService(ofClass("fairlead.io/bpg"))
	return func() {
		s.event(s.service, "UnknownClass", "create the Service again")
		s.replaceService(ofClass("fairlead.io/bgp"))
	}
}

func noReadyEndpoint(s *vipScene) func() {
	s.Must(dc.Cluster.SetEndpoints(s.Context(), s.service, s.pod.NotReady()))
	return func() { s.Must(dc.Cluster.SetEndpoints(s.Context(), s.service, s.pod.Ready())) }
}

func outsidePrefixes(s *vipScene) func() {
	s.peer("tor", torWithPassword+", prefixes: [192.0.2.0/24]")
	return func() { s.peer("tor", torWithPassword) }
}

func familyNotNegotiated(s *vipScene) func() {
	var sessions string
	for _, node := range dc.Nodes {
		sessions += fmt.Sprintf("protocol bgp %s { local as %d; neighbor %s as %d; passive on; error wait time 0, 0; "+
			"password %q; ipv4 { import all; export none; }; }\n",
			node.Name, lab.RouterASN, node.V4, lab.NodeASN, scenePassword)
	}
	s.Must(dc.Router.Configure(lab.RouterConfig{Sessions: sessions}))
	return func() { s.routerSessions("") }
}

func layer2OnNoSubnet(s *vipScene) func() {
	// The router takes the VIP for a neighbour of the nodes, which have no address in its subnet.
	link := fmt.Sprintf("$(ip -o route get %s | cut -d' ' -f3)", dc.Nodes[0].V4)
	onLink := func(verb string) string {
		return fmt.Sprintf("for vip in %s %s; do ip route %s $vip dev %s metric 5000; done",
			s.vip().V4, s.vip().V6, verb, link)
	}
	s.alter(dc.Router.Host, onLink("add"), onLink("del"))
	s.advertisement("flat", "pools: [public], layer2: {}")
	return func() {
		s.advertisement("flat", "pools: [public], layer2: {interfaces: [eth0]}")
		s.shows(conditionOf("flat", "Ready"), "True Valid")
	}
}

func allDrained(s *vipScene) func() {
	for _, node := range dc.Nodes {
		s.annotateNode(node, "fairlead.io/drain", "true")
	}
	return func() { s.annotateNode(s.pod.Node, "fairlead.io/drain", "false") }
}

func allAgentsDead(s *vipScene) func() {
	for _, node := range dc.Nodes {
		s.Must(running[node].Kill())
	}
	return func() {
		s.shows(tableOf("bgppeers"), `"0/0","Unknown","NoAgent"`)
		for _, node := range dc.Nodes {
			s.startAgent(node, running[node].args)
		}
	}
}
