package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	toBIRD = "address: 10.0.1.1, asn: 65000"
	toFRR  = "address: 10.0.1.2, asn: 65001"
)

func TestPeerFieldsShowInBIRD(tt *testing.T) {
	f := beginFabric(tt)
	node1, node2, node3 := dc.Nodes[0], dc.Nodes[1], dc.Nodes[2]
	second := netip.MustParseAddr("10.0.1.33")
	f.alter(node3.Host, "ip addr add 10.0.1.33/24 dev eth0", "ip addr del 10.0.1.33/24 dev eth0")
	f.annotateNode(node3, "fairlead.io/source-address", second.String())
	f.annotateNode(node3, "fairlead.io/asn", "64513")
	f.Must(dc.Router.Configure(lab.RouterConfig{Sessions: birdSession("node1", node1.V4, 4200000001,
		`local port 1790 as 4200000000; bfd on; password "`+password+`";`) +
		birdSession("node2", node2.V4, lab.RouterASN, "direct;") + birdSession("node3", second, 64513, "")}))

	vip, outside := f.VIP(), f.VIP()
	f.secret("tor", password+"\n")
	f.peer("all-fields", on(node1)+
		"address: 10.0.1.1, port: 1790, asn: 4200000000, localASN: 4200000001, passwordSecret: {name: tor},\n"+
		"\t\tholdTime: 30s, gracefulRestart: {time: 61s}, bfd: {interval: 1s, multiplier: 7}, "+
		`communities: ["65000:7", no-export, "65000:1:2"],`+"\n"+
		"\t\tprefixes: ["+lab.Single(vip.V4).String()+`, "`+lab.Single(vip.V6).String()+`"]`)
	f.peer("internal", on(node2)+toBIRD+", localASN: 65000, families: [IPv6]")
	f.peer("annotated", on(node3)+toBIRD+", localASN: 64512")
	pod, service := f.Pod(node1), newLoadBalancer(cluster)
	service.Annotations = map[string]string{
		"fairlead.io/communities":      "65000:8",
		"fairlead.io/local-preference": "50",
		"fairlead.io/med":              "77",
		"fairlead.io/as-path-prepend":  "2",
	}
	f.balance(service, vip, pod.Ready())
	f.balance(newLoadBalancer(cluster), outside, pod.Ready())

	route := func(addr netip.Addr, node *lab.Node) func() (string, error) {
		return bird(fmt.Sprintf("show route all %s protocol %s", lab.Single(addr), node.Name))
	}
	f.shows(route(vip.V4, node1), "as_path: 4200000001 4200000001 4200000001 BGP", "med: 77", "local_pref: 100",
		"community: (65000,7) (65535,65281) (65000,8)", "large_community: (65000, 1, 2)")
	f.shows(bird("show protocols all node1"), "Restart time: 61", "/30 Keepalive")
	f.shows(bird("show bfd sessions"), "10.0.1.11 rack Up", "1.000 7.000")
	f.shows(route(vip.V6, node2), "local_pref: 50", "as_path: BGP", "med: 77")
	f.shows(route(outside.V4, node3), "via 10.0.1.33", "as_path: 64513 BGP")
	f.shows(route(vip.V4, node2), "!via")
	f.shows(route(outside.V4, node1), "!via")

	// None of these needs a new session.
	before := f.ups()
	f.peer("all-fields", on(node1)+
		`address: 10.0.1.1, port: 1790, asn: 4200000000, localASN: 4200000001, passwordSecret: {name: tor},
		holdTime: 30s, gracefulRestart: {time: 61s}, bfd: {interval: 2s, multiplier: 5}, communities: ["65000:9"]`)
	f.shows(route(outside.V4, node1), "community: (65000,9)")
	f.shows(bird("show bfd sessions"), "10.0.1.11 rack Up", "2.000 10.000")
	f.annotate(service, map[string]string{"fairlead.io/med": "lots"})
	f.event(service, "InvalidService", `fairlead.io/med: "lots" is ignored`)
	f.shows(route(vip.V4, node1), "via", "!med")
	f.annotate(service, map[string]string{"fairlead.io/advertise": "false"})
	f.routed(vip)
	if after := f.ups(); !maps.Equal(before, after) {
		f.Errorf("the sessions' counts went from %v to %v", before, after)
	}
}

func TestPeersChangeLiveAndAlone(tt *testing.T) {
	f := beginFabric(tt)
	node1, node2, node3 := dc.Nodes[0], dc.Nodes[1], dc.Nodes[2]
	f.birdSessions(`password "`+password+`";`, "", "")
	lb := f.balance(newLoadBalancer(cluster), f.VIP(), f.Pod(node1).Ready())
	f.peer("bystander", on(node3)+toBIRD)
	f.routed(lb.vip, node3)
	before := f.ups()[node3.Name]

	locked := f.peer("locked", on(node1)+toBIRD+", passwordSecret: {name: late}")
	f.event(locked, "InvalidPeer", "there is no Secret fairlead-system/late")
	f.event(f.peer("twin", on(node3)+toBIRD+", holdTime: 3s"), "InvalidPeer", "is a peer already, by BGPPeer bystander")
	unreadable := f.peer("unreadable", "address: 10.0.1.9, asn: 1, nodeSelector: {matchLabels: {example..com/rack: a}}")
	f.event(unreadable, "InvalidPeer", "spec.nodeSelector")
	f.secret("late", password)
	f.peer("rack", "nodeSelector: {matchLabels: {rack: a}}, "+toBIRD)
	f.routed(lb.vip, node1, node3)
	f.patchNode(node2, `{"metadata": {"labels": {"rack": "a"}}}`, `{"metadata": {"labels": {"rack": null}}}`)
	f.routed(lb.vip, node1, node2, node3)
	f.secret("late", "rotated")
	f.Must(dc.Cluster.Delete(f.Context(), peerText("rack", "")))
	f.routed(lb.vip, node3)
	if after := f.ups()[node3.Name]; after != before {
		f.Errorf("the bystander's session came up %d more times", after-before)
	}
}

func TestSchemaRefusesBadPeers(tt *testing.T) {
	t := newTest(tt)
	t.installPeerCRD()
	for spec, want := range map[string]string{
		"asn: 1":                                 "exactly one of",
		toBIRD + ", interface: eth0":             "exactly one of",
		"address: 10.0.1.1/24, asn: 1":           "without a port or a prefix length",
		"address: 10.0.1.1, asn: 4294967296":     "spec.asn",
		toBIRD + ", holdTime: 2s":                "from 3s",
		toBIRD + `, holdTime: "90"`:              "from 3s",
		toBIRD + ", bfd: {}, multihop: 2":        "one hop only",
		toBIRD + ", bfd: {interval: 1ms}":        "from 10ms",
		toBIRD + `, communities: ["65000"]`:      "two numbers",
		toBIRD + ", prefixes: [203.0.113.0]":     "give a CIDR",
		toBIRD + ", gracefulRestart: {time: 2h}": "4095s",
	} {
		_, err := dc.Cluster.Apply(t.Context(), peerText("bad", spec))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", spec, err, want)
		}
	}
}

func TestSecondRackFindsItsRouters(tt *testing.T) {
	f := beginFabric(tt)
	node := f.Node
	f.startAgent(node, fabricFlags)
	f.Cleanup(func() { f.stopAgent(node) })
	f.awaitAgents()
	pod := f.Pod(node)
	lb := f.balance(newLoadBalancer(local), f.VIP(), pod.Ready())
	f.frrSessions("neighbor 10.0.2.14 peer-group nodes", "neighbor fd00:2::14 peer-group nodes",
		"neighbor fabric interface remote-as external", "neighbor fabric password "+password, "neighbor fabric bfd",
		"address-family ipv6 unicast", "neighbor fabric activate")
	session := birdSession("node4", node.V4, lab.NodeASN, "local 10.0.1.1 as 65000; multihop 2;")
	f.Must(dc.Router.Configure(lab.RouterConfig{Sessions: session}))
	f.secret("tor", password)
	f.peer("far", on(node)+toBIRD+", multihop: 2")
	for _, way := range []struct{ spec, neighbour, hop string }{
		{"defaultGateway: IPv4", "10.0.2.14", node.Name},
		{"defaultGateway: IPv6", "fd00:2::14", node.Name},
		{"interface: fabric, passwordSecret: {name: tor}, bfd: {multiplier: 20}", "fabric", "link-local"},
	} {
		f.peer("near", on(node)+"asn: 65001, "+way.spec)
		f.shows(f.frr("bgpd", "show bgp neighbors "+way.neighbour), "BGP state = Established")
		f.routedByFRR(lb.vip, way.hop)
		for _, family := range lab.Families {
			f.seenAs(f.Client, lab.TCP, lb.front(family), f.Client.Addr(family))
		}
	}
	f.shows(f.frr("bfdd", "show bfd peers"), "interface fabric", "Status: up", "Detect-multiplier: 20")
	f.shows(bird("show route all "+lab.Single(lb.vip.V4).String()), "next_hop: 10.0.2.14")
}

// It also has a peer from the flags beside one from a resource, whose CRD comes after the agent.
func TestMistakesAreNamedAndPasswordsAreNot(tt *testing.T) {
	f := beginFabric(tt)
	node1, node2, node3 := dc.Nodes[0], dc.Nodes[1], dc.Nodes[2]
	crd := f.read("manifests/base/bgppeers.yaml")
	f.Must(dc.Cluster.Delete(f.Context(), crd))
	f.shows(func() (string, error) {
		result := dc.Cluster.Core.RESTClient().Get().
			AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/bgppeers.fairlead.io").
			Do(f.Context())
		return fmt.Sprint(result.Error()), nil
	}, "not found")
	file := filepath.Join(f.TempDir(), "passwords")
	f.Must(os.WriteFile(file, []byte(base64.StdEncoding.EncodeToString([]byte(password))+"\n"), 0o600))
	f.birdSessions(`bfd on; password "`+password+`";`, "", "")
	f.frrSessions("neighbor 10.0.1.11 password other",
		"no neighbor 10.0.1.12", "neighbor 10.0.1.12 remote-as 64999", "neighbor 10.0.1.12 passive")
	f.startAgent(node1, append(dc.Router.PeerFlags(),
		"--log-level=debug", "--peer-router-passwords-file", file, "--enable-bfd",
		"--bgp-holdtime=21s", "--bgp-graceful-restart", "--bgp-graceful-restart-time=5s"))
	f.awaitAgents()
	agent := running[node1].Agent
	f.logged(agent, "not installed")
	f.shows(bird("show protocols all node1"), "Established", "Restart time: 5", "/21 Keepalive")
	f.shows(bird("show bfd sessions"), "10.0.1.11 rack Up")

	f.installPeerCRD()
	f.secret("tor", password)
	for _, mistake := range []struct {
		node  *lab.Node
		peer  metav1.Object
		cause string
	}{
		{node1, f.peer("password", on(node1)+toFRR+", passwordSecret: {name: tor}"), "the password is wrong"},
		{node2, f.peer("ours-at-frr", on(node2)+toFRR), "expects another AS number than 64512"},
		{node2, f.peer("ours-at-bird", on(node2)+toBIRD+", localASN: 64999"), "expects another AS number than 64999"},
		{node3, f.peer("theirs", on(node3)+"address: 10.0.1.1, asn: 65009"), "expected 65009, received 65000"},
		{node3, f.peer("deaf", on(node3)+toFRR+", bfd: {}"), "BGP is up but BFD is not"},
		{
			node3,
			f.peer("port", on(node3)+"address: \"fd00:1::2\", asn: 65001, port: 1791"),
			"nothing listens on port 1791",
		},
	} {
		f.event(mistake.peer, "SessionFailed", mistake.cause)
		f.logged(running[mistake.node].Agent, mistake.cause)
	}

	events, err := dc.Cluster.Core.Events("").List(f.Context(), metav1.ListOptions{})
	f.Must(err)
	f.stopAgent(node1)
	forms := []string{password, base64.RawStdEncoding.EncodeToString([]byte(password)), fmt.Sprintf("%x", password)}
	for _, form := range forms {
		if strings.Contains(agent.Log()+events.String(), form) {
			f.Errorf("the password shows as %s", form)
		}
	}
}
