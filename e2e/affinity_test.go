package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"testing"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

var (
	stickyClients = flag.Int("sticky-clients", 16, "how many new clients each step of TestAffinityAcrossNodes has")
	stickyPods    = flag.Int("sticky-pods", 4, "how many pods its Service has")
)

// clientRanges hold further addresses of the outside client.
var clientRanges = map[lab.Family]netip.Prefix{
	lab.IPv4: netip.MustParsePrefix("198.19.0.0/16"),
	lab.IPv6: netip.MustParsePrefix("2001:db8:cc::/64"),
}

// stickyCrowd is many clients of one Service, each of which can be sent through any node.
type stickyCrowd struct {
	test
	lb   balanced
	last map[lab.Family]netip.Addr
}

// visits holds the pod that each client reached through each node.
type visits map[netip.Addr]map[*lab.Node]string

func (t test) newStickyCrowd(lb balanced) *stickyCrowd {
	c := &stickyCrowd{test: t, lb: lb, last: map[lab.Family]netip.Addr{}}
	t.alter(dc.Client, "ip link add crowd up type dummy", "ip link delete crowd")
	for family, clients := range clientRanges {
		c.last[family] = clients.Addr()
		vip := lab.Single(lb.vip.Addr(family))
		t.Must(dc.Router.AddRoute(clients, dc.Client.Addr(family)))
		t.Defer(func() error { return dc.Router.DeleteRoute(clients) })
		t.Defer(func() error { return dc.Router.DeleteRoute(vip) })
		t.Defer(func() error { return dc.Client.DeleteRoute(vip) })
	}
	return c
}

func (c *stickyCrowd) newClients(family lab.Family) []netip.Addr {
	link, err := dc.Client.Netlink.LinkByName("crowd")
	c.Must(err)
	var clients []netip.Addr
	for range *stickyClients {
		c.last[family] = c.last[family].Next()
		c.Must(dc.Client.Netlink.AddrAdd(link, &netlink.Addr{IPNet: netipx.AddrIPNet(c.last[family])}))
		clients = append(clients, c.last[family])
	}
	return clients
}

// visit has each client connect through each of the nodes.
func (c *stickyCrowd) visit(clients []netip.Addr, nodes ...*lab.Node) visits {
	c.Helper()
	family := lab.FamilyOf(clients[0])
	front := c.lb.front(family)
	ways, err := dc.Client.Netlink.RouteGet(front.Addr().AsSlice())
	c.Must(err)
	found := visits{}
	for _, client := range clients {
		found[client] = map[*lab.Node]string{}
	}
	for _, node := range nodes {
		c.Must(dc.Router.AddRoute(lab.Single(front.Addr()), node.Addr(family)))
		// In one order, nodes that take turns could agree by that alone.
		for _, i := range rand.Perm(len(clients)) {
			from := &netlink.Route{
				Dst: netipx.AddrIPNet(front.Addr()), Gw: ways[0].Gw, Src: clients[i].AsSlice(), Priority: 1,
			}
			c.Must(dc.Client.Netlink.RouteReplace(from))
			reply, err := dc.Client.Ask(lab.TCP, front)
			c.Must(err)
			c.Must(dc.Client.Netlink.RouteDel(from))
			found[clients[i]][node] = reply.Pod
		}
	}
	return found
}

// agreement returns the share of new clients that reach one pod through all the nodes.
func (c *stickyCrowd) agreement(step string, family lab.Family) float64 {
	c.Helper()
	clients := c.newClients(family)
	agreed := 0
	pods := map[string]bool{}
	for _, through := range c.visit(clients, dc.Nodes...) {
		first := through[dc.Nodes[0]]
		pods[first] = true
		if !slices.ContainsFunc(dc.Nodes, func(node *lab.Node) bool { return through[node] != first }) {
			agreed++
		}
	}
	c.Logf("%s, %s: %d of %d clients reach one pod through every node", step, family, agreed, len(clients))
	if len(pods) < 2 {
		c.Errorf("%s: all clients reach %v", step, pods)
	}
	return float64(agreed) / float64(len(clients))
}

// agrees allows for the few slots of the kernel's table that depend on the order of its real servers.
func (c *stickyCrowd) agrees(step string, family lab.Family) {
	c.Helper()
	if c.agreement(step, family) < 0.75 {
		c.Errorf("%s, the nodes disagree", step)
	}
}

// stays asserts that clients reach the pods that they did before.
func (c *stickyCrowd) stays(step string, clients []netip.Addr, before visits, node *lab.Node) {
	c.Helper()
	for client, through := range c.visit(clients, node) {
		if through[node] != before[client][node] {
			c.Errorf("%s, %s went from %s to %s", step, client, before[client][node], through[node])
		}
	}
}

func TestAffinityAcrossNodes(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	var endpoints []lab.Endpoint
	var pods []*lab.Pod
	for i := range *stickyPods {
		pods = append(pods, t.Pod(dc.Nodes[i%len(dc.Nodes)]))
		endpoints = append(endpoints, pods[i].Ready())
	}
	// Under rr each node adds the real servers in an order of its own, which is the worst case for the hash.
	service := sticky(3600)
	service.Annotations = map[string]string{"fairlead.io/scheduler": "rr"}
	c := t.newStickyCrowd(t.balance(service, t.VIP(), endpoints...))
	if c.agreement("the control, with rr", lab.IPv4) > 0.5 {
		t.Error("the control's nodes agree")
	}

	startRelease := func() {
		t.stopAgent(node)
		release, err := node.StartAgentFrom(lab.ReleasedBinary(), dc.Router.PeerFlags()...)
		t.Must(err)
		running[node] = &runningAgent{Agent: release} // with no args, so that no other test keeps it
		t.logged(release, "Finished the first pass")
	}
	startRelease()
	t.Must(dc.Cluster.UpdateService(t.Context(), service, func(s *corev1.Service) { s.Annotations = nil }))
	regulars := c.newClients(lab.IPv4)
	before := c.visit(regulars, node)
	conn, pod := t.open(dc.Client, lab.TCP, c.lb.front(lab.IPv4))

	upgrade := func() {
		t.startAgent(node, dc.Router.PeerFlags())
		t.awaitAgents()
		t.settle()
	}
	keepsClients := func(step string) {
		if reply, err := conn.Ask(); err != nil || reply.Pod != pod {
			t.Errorf("%s, a connection to %s got %+v, %v", step, pod, reply, err)
		}
		c.stays(step, regulars, before, node)
	}
	upgrade()
	keepsClients("after the upgrade")
	startRelease()
	keepsClients("after the rollback")
	upgrade()
	for _, family := range lab.Families {
		c.agrees("after the upgrade", family)
	}
	t.shows(fairlead(node, "explain", c.lb.vip.V4.String()), "every node hashes", "matches the plan")

	endpoints = append(endpoints, t.Pod(node).Ready())
	t.setEndpoints(service, endpoints...)
	c.stays("with one more pod", regulars, before, node)
	endpoints[0] = pods[0].Terminating()
	t.setEndpoints(service, slices.Delete(endpoints, 1, 2)...)
	c.agrees("with one pod new, one terminating and one gone", lab.IPv4)

	// From here on the router spreads the connections.
	t.Must(dc.Router.DeleteRoute(lab.Single(c.lb.vip.V4)))
	t.setEndpoints(service, pods[0].Ready(), pods[2].Ready())
	t.update(service, endAffinity)
	t.routed(c.lb.vip, dc.Nodes...)
	t.reaches(dc.Client, lab.TCP, c.lb.front(lab.IPv4), pods[0], pods[2])
}

func endAffinity(s *corev1.Service) {
	s.Spec.SessionAffinity = corev1.ServiceAffinityNone
	s.Spec.SessionAffinityConfig = nil
}

// carrier waits until the router has a route from each of the nodes and uses only one, and returns that node's pod.
func (t test) carrier(lb balanced, family lab.Family, pods ...*lab.Pod) *lab.Pod {
	t.Helper()
	vip := lb.vip.Addr(family)
	var chosen int
	t.Eventually(func() error {
		heard, err := dc.Router.Routes(vip)
		if err != nil {
			return err
		}
		used, err := dc.Router.KernelRoutes(vip)
		chosen = slices.IndexFunc(pods, func(pod *lab.Pod) bool { return slices.Equal(used, []string{pod.Node.Name}) })
		if err == nil && (len(heard) != len(pods) || chosen < 0) {
			return fmt.Errorf("the router hears of %s from %v, and uses %v", vip, heard, used)
		}
		return err
	})
	for range 4 {
		t.reaches(dc.Client, lab.TCP, lb.front(family), pods[chosen])
	}
	return pods[chosen]
}

// singleNode makes a sticky Local Service with a pod on each node. The control is its spread without the annotation.
func (t test) singleNode() (balanced, []*lab.Pod) {
	t.Helper()
	pods := []*lab.Pod{t.Pod(dc.Nodes[0]), t.Pod(dc.Nodes[1]), t.Pod(dc.Nodes[2])}
	service := sticky(3600)
	service.Spec.ExternalTrafficPolicy = local
	lb := t.balance(service, t.VIP(), pods[0].Ready(), pods[1].Ready(), pods[2].Ready())
	t.routed(lb.vip, dc.Nodes...)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pods...)
	t.annotate(service, map[string]string{"fairlead.io/affinity": "single-node"})
	return lb, pods
}

// drainRanked drains one of three ranked nodes, and waits for both others' new ranks. Until then they may tie, and
// the router move a connection.
func (t test) drainRanked(lb balanced, node *lab.Node) {
	t.Helper()
	t.setDrained(node, true)
	med := regexp.MustCompile(`med: \d+`)
	for _, vip := range []netip.Addr{lb.vip.V4, lb.vip.V6} {
		t.Eventually(func() error {
			routes, err := dc.Router.Command("show route all " + lab.Single(vip).String())
			meds := slices.Sorted(slices.Values(med.FindAllString(routes, -1)))
			if err == nil && !slices.Equal(meds, []string{"med: 0", "med: 1"}) {
				return fmt.Errorf("the routes to %s have %q", vip, meds)
			}
			return err
		})
	}
}

func withoutPod(pods []*lab.Pod, gone *lab.Pod) []*lab.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *lab.Pod) bool { return pod == gone })
}

func TestAffinityOnOneNodeOverIBGP(tt *testing.T) {
	setup := labtest.New(tt, dc)
	setup.Must(dc.Router.Configure(lab.RouterConfig{ASN: lab.NodeASN}))
	setup.Defer(func() error { return dc.Router.Configure(lab.RouterConfig{}) })
	t := begin(tt)
	lb, pods := t.singleNode()
	first := t.carrier(lb, lab.IPv4, pods...)

	// The API server hears nothing of this, so the router fails over by itself.
	t.Must(running[first.Node].Kill())
	t.carrier(lb, lab.IPv4, withoutPod(pods, first)...)
}

func TestAffinityOnOneNode(tt *testing.T) {
	t := begin(tt)
	lb, pods := t.singleNode()
	t.carrier(lb, lab.IPv6, pods...)
	first := t.carrier(lb, lab.IPv4, pods...)
	t.shows(bird("show route all "+lab.Single(lb.vip.V4).String()), "BGP.as_path: 64512 64512 64512 64512 BGP")
	t.shows(fairlead(first.Node, "routes"), "number 1 of 3")

	t.update(lb.Service, endAffinity)
	t.routed(lb.vip, dc.Nodes...)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pods...)
	t.update(lb.Service, func(s *corev1.Service) { s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP })

	t.drainRanked(lb, first.Node)
	second := t.carrier(lb, lab.IPv4, withoutPod(pods, first)...)
	t.shows(fairlead(second.Node, "explain", lb.vip.V4.String()), "number 1 of 2")
	last := withoutPod(withoutPod(pods, first), second)[0]
	t.shows(fairlead(last.Node, "routes"), "number 2 of 2", "the first is "+second.Node.Name)

	t.annotate(lb.Service, map[string]string{"fairlead.io/affinity": "one"})
	t.event(lb, "InvalidService", "give single-node")
}
