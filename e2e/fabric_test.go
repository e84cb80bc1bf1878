package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
)

// password is what every session that has one uses, so that it can be looked for.
const password = "open-sesame"

// fabric is a test whose agents get their peers from BGPPeers, with both routers at hand.
type fabric struct {
	test
	*lab.Rack
}

func beginFabric(tt *testing.T) fabric {
	tt.Helper()
	t := newTest(tt)
	rack, err := dc.SecondRack()
	t.Must(err)
	f := fabric{t, rack}
	f.installPeerCRD()
	for _, node := range dc.Nodes {
		t.startAgent(node, fabricFlags)
	}
	t.awaitAgents()
	t.Defer(func() error { return dc.Router.Configure(lab.RouterConfig{}) })
	t.Defer(func() error { return rack.Router.Configure("") })
	return f
}

var fabricFlags = []string{"--cluster-asn=64512", "--drain-on-cordon"}

// installPeerCRD leaves it there for later tests.
func (t test) installPeerCRD() {
	t.Helper()
	_, err := dc.Cluster.Apply(t.Context(), t.read("manifests/base/namespace.yaml"))
	t.Must(err)
	t.installCRDs("bgppeers")
}

// installCRDs waits until each resource can be listed, and leaves them there for later tests.
func (t test) installCRDs(resources ...string) {
	t.Helper()
	for _, resource := range resources {
		_, err := dc.Cluster.Apply(t.Context(), t.read("manifests/base/"+resource+".yaml"))
		t.Must(err)
		t.Eventually(func() error {
			list := dc.Cluster.Core.RESTClient().Get().AbsPath("/apis/fairlead.io/v1alpha1", resource)
			return list.Do(t.Context()).Error()
		})
	}
}

func peerText(name, spec string) string {
	const format = "{apiVersion: fairlead.io/v1alpha1, kind: BGPPeer, metadata: {name: %s}, spec: {%s}}"
	return fmt.Sprintf(format, name, spec)
}

func (t test) peer(name, spec string) *unstructured.Unstructured {
	t.Helper()
	return t.apply(peerText(name, spec))
}

// on selects one node.
func on(node *lab.Node) string {
	return "nodeSelector: {matchLabels: {kubernetes.io/hostname: " + node.Name + "}}, "
}

func (t test) secret(name, value string) {
	t.Helper()
	t.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: fairlead-system}, "+
		"stringData: {password: %q}}", name, value))
}

func (t test) annotateNode(node *lab.Node, name, value string) {
	t.Helper()
	const patch = `{"metadata": {"annotations": {%q: %s}}}`
	t.patchNode(node, fmt.Sprintf(patch, name, `"`+value+`"`), fmt.Sprintf(patch, name, "null"))
}

// birdSession is BIRD's side of a session with a node.
func birdSession(name string, neighbour netip.Addr, asn uint32, options string) string {
	if !strings.Contains(options, "local ") {
		options += fmt.Sprintf(" local as %d;", lab.RouterASN)
	}
	return fmt.Sprintf("protocol bgp %s { neighbor %s as %d; passive on; error wait time 0, 0; %s\n"+
		"ipv4 { import all; export where source = RTS_STATIC; }; "+
		"ipv6 { import all; export where source = RTS_STATIC; }; }\n",
		name, neighbour, asn, options)
}

// birdSessions configures BIRD with these options for node1, node2 and so on.
func (t test) birdSessions(options ...string) {
	t.Helper()
	var text string
	for i, option := range options {
		text += birdSession(dc.Nodes[i].Name, dc.Nodes[i].V4, lab.NodeASN, option)
	}
	t.Must(dc.Router.Configure(lab.RouterConfig{Sessions: text}))
}

// frrSessions configures FRR for node1 to node3, and then with more lines.
func (f fabric) frrSessions(lines ...string) {
	f.Helper()
	f.Must(f.Router.Configure("router bgp 65001\nbgp router-id 10.0.2.1\nno bgp ebgp-requires-policy\n" +
		"neighbor nodes peer-group\nneighbor nodes remote-as external\nneighbor nodes passive\n" +
		"address-family ipv6 unicast\nneighbor nodes activate\nexit-address-family\n" +
		"neighbor 10.0.1.11 peer-group nodes\n" +
		"neighbor 10.0.1.12 peer-group nodes\n" +
		"neighbor 10.0.1.13 peer-group nodes\n" +
		strings.Join(lines, "\n")))
}

func bird(command string) func() (string, error) {
	return func() (string, error) { return dc.Router.Command(command) }
}

func (f fabric) frr(daemon, command string) func() (string, error) {
	return func() (string, error) { return f.Router.Command(daemon, command) }
}

// routedByBoth waits until both routers send both of a VIP's addresses to exactly these nodes.
func (f fabric) routedByBoth(vip lab.Addrs, nodes ...*lab.Node) {
	f.Helper()
	f.routed(vip, nodes...)
	f.routedByFRR(vip, names(nodes)...)
}

func (f fabric) routedByFRR(vip lab.Addrs, hops ...string) {
	f.Helper()
	for _, family := range lab.Families {
		f.Must(f.Router.WaitRoutes(labtest.Patience, vip.Addr(family), hops...))
	}
}

// rackExample returns a block of the guide to routers, so that what the guide shows is what runs.
func (t test) rackExample(language string) string {
	t.Helper()
	return manual.Root("..").Blocks(t, "docs/routers.md", "## A rack with two routers", language)[0]
}

// ups returns how often each of BIRD's sessions has come up.
func (t test) ups() map[string]int {
	t.Helper()
	sessions, err := dc.Router.Sessions()
	t.Must(err)
	counts := map[string]int{}
	for _, session := range sessions {
		counts[session.Node] = session.Ups
	}
	return counts
}
