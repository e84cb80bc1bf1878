package e2e

import (
	"fmt"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

func TestVIPsAreServedThroughAVRF(tt *testing.T) {
	t := beginPolicy(tt)
	node := dc.Nodes[0]
	t.secret("edge", password)
	const inVRF = "vrf: " + lab.VRFName + ", dynamicASN: External, bfd: {}, passwordSecret: {name: edge}, "
	edge4 := t.peer("edge4", on(node)+inVRF+"address: 10.0.3.1")
	t.event(edge4, "SessionFailed", "bind to the VRF "+lab.VRFName)
	t.shows(fairlead(node, "status"), "there is no VRF "+lab.VRFName)

	vrf, err := dc.NewVRF(node)
	t.Must(err)
	t.Defer(vrf.Remove)
	const options = `bfd on; password "` + password + `";`
	t.Must(vrf.Router.Configure(lab.RouterConfig{
		Sessions: birdSession("over4", vrf.NodeAddrs.V4, lab.NodeASN, options) +
			birdSession("over6", vrf.NodeAddrs.V6, lab.NodeASN, options),
	}))
	t.peer("edge6", on(node)+inVRF+"defaultGateway: IPv6, families: [IPv6]")
	// BFD runs outside the VRF too, on the same port.
	t.birdSessions("bfd on;")
	t.peer("tor", on(node)+toBIRD+", bfd: {}")

	here, elsewhere := t.Pod(node), t.Pod(dc.Nodes[1])
	hostPod := t.HostPod(node)
	direct := t.balance(newLoadBalancer(local), t.VIP(), here.Ready())
	relayed := t.balance(newLoadBalancer(cluster), t.VIP(), elsewhere.Ready())
	onHost := t.balance(newLoadBalancer(local), t.VIP(), hostPod.Ready())
	awaitRoutes := func() {
		t.Helper()
		for _, service := range []balanced{direct, relayed} {
			t.routed(service.vip, node)
			for _, family := range lab.Families {
				nextHop := vrf.NodeAddrs.Addr(family).String()
				t.Must(vrf.Router.Gateway.WaitRoutes(labtest.Patience, service.vip.Addr(family), nextHop))
			}
		}
	}
	awaitRoutes()
	bfdIsUp := func() {
		t.Helper()
		t.shows(func() (string, error) { return vrf.Router.Command("show bfd sessions") },
			vrf.NodeAddrs.V4.String()+" rack Up", vrf.NodeAddrs.V6.String()+" rack Up")
		t.shows(bird("show bfd sessions"), node.V4.String()+" rack Up")
	}
	bfdIsUp()

	// The node's default route leads to a router that knows nothing of this client.
	for _, family := range lab.Families {
		for _, protocol := range []lab.Protocol{lab.TCP, lab.UDP} {
			t.seenAs(vrf.Client, protocol, direct.front(family), vrf.Client.Addr(family))
			t.reaches(vrf.Client, protocol, relayed.front(family), elsewhere)
			t.reaches(dc.Client, protocol, direct.front(family), here)
		}
		t.fails(vrf.Client, lab.TCP, direct.vip.AddrPort(family, 9), lab.ErrRefused)
	}

	t.Log("A pod in the node's own network would refuse them, so its VIP stays outside")
	t.routed(onHost.vip, node)
	t.hearsNothing(vrf.Router, hostRoutes(onHost.vip))
	t.shows(fairlead(node, "routes"), onHost.Name+" advertised 10.0.1.1 the node has a Ready endpoint (a pod in")

	t.Log("The next agent takes the sessions over, and repairs the way back")
	t.upgrade(node)
	t.shell(node.Host, "nft delete table inet fairlead-vrf")
	t.shows(outputOf(node.Host, "nft list tables"), "fairlead-vrf")
	awaitRoutes()
	bfdIsUp()
	t.reaches(vrf.Client, lab.TCP, relayed.front(lab.IPv4), elsewhere)
	sessions, err := vrf.Router.Sessions()
	t.Must(err)
	if got := fmt.Sprint(sessions); got != "[{over4 Established 1} {over6 Established 1}]" {
		t.Errorf("the sessions in the VRF are %s", got)
	}

	t.Log("Where the kernel would not deliver the VIPs, the VRF gets no route")
	t.alter(node.Host, "ip rule add priority 32765 lookup local; ip rule del priority 0",
		"ip rule add priority 0 lookup local; ip rule del priority 32765")
	t.Must(vrf.Router.WaitRoutes(labtest.Patience, direct.vip.V4))
	t.shows(fairlead(node, "status"), "no VIP can be served in the VRF")
	t.routed(direct.vip, node)
}
