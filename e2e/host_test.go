package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

// setSysctl changes a setting until the end of the test.
func (t test) setSysctl(on *lab.Host, key, value string) {
	t.Helper()
	before, err := on.Sysctl(key)
	t.Must(err)
	t.Must(on.SetSysctl(key, value))
	t.Defer(func() error { return on.SetSysctl(key, before) })
}

func (t test) awaitSysctl(on *lab.Host, key, want string) {
	t.Helper()
	t.Eventually(func() error {
		value, err := on.Sysctl(key)
		if err == nil && value != want {
			return fmt.Errorf("%s is %s, want %s", key, value, want)
		}
		return err
	})
}

func TestHostAnswersARPForItselfAndForNoVIP(tt *testing.T) {
	const all = "net.ipv4.conf.all.arp_ignore"
	t := begin(tt)
	node := dc.Nodes[0]
	backend := t.Pod(node)
	lb := t.steered(newLoadBalancer(local), backend.Ready())
	// The node's end of the link has no address. The pod takes the node's address and the VIP for neighbours.
	pod := t.Pod(node)
	t.shell(pod.Host, fmt.Sprintf("ip route replace default via %s dev eth0 onlink; ip route add %s dev eth0",
		node.V4, lb.vip.V4))
	assertARP := func() {
		t.Helper()
		t.shell(pod.Host, "ip neighbour flush dev eth0")
		t.reaches(pod.Host, lab.TCP, lb.clusterIP(lab.IPv4), backend)
		t.fails(pod.Host, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
	}

	t.Must(node.SetSysctl(all, "0"))
	t.awaitSysctl(node.Host, all, "3")
	assertARP()
	t.shell(node.Host, "ip -4 neighbour flush dev eth0")
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), backend)
	if neighbours := t.shell(dc.Router.Host, "ip -4 neighbour"); mentions(neighbours, lb.vip.V4.String()) {
		t.Errorf("the node asked in the VIP's name:\n%s", neighbours)
	}

	// This may be the operator's choice, so it stays, and is named.
	t.setSysctl(node.Host, all, "1")
	t.shell(pod.Host, "ip neighbour flush dev eth0")
	t.fails(pod.Host, lab.TCP, lb.clusterIP(lab.IPv4), lab.ErrTimeout)
	t.shows(fairlead(node, "doctor"), "arp WARN", "has no address and arp_ignore is 1", "set "+all+"=3")

	// An uplink that is kept to its own addresses stays so.
	t.setSysctl(node.Host, "net.ipv4.conf.default.arp_ignore", "0")
	t.setSysctl(node.Host, "net.ipv4.conf.eth0.arp_ignore", "2")
	t.Must(node.SetSysctl(all, "0"))
	t.awaitSysctl(node.Host, all, "1")
	assertARP()
}

func TestHostServesIPv6ThatIsOffByDefault(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	near, far := t.twoPods()
	lb := t.steered(newLoadBalancer(cluster), near.Ready(), far.Ready())
	t.stopAgent(node)
	_, err := node.Fairlead("cleanup")
	t.Must(err)
	t.setSysctl(node.Host, "net.ipv6.conf.default.disable_ipv6", "1")
	t.restartWith(node)
	assertServed := func() {
		t.Helper()
		t.routed(lb.vip, dc.Nodes...)
		t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv6), near, far)
		t.reaches(dc.Client, lab.TCP, lb.nodePort(node, lab.IPv6, lab.TCP), near, far)
		t.reaches(near.Host, lab.UDP, lb.clusterIP(lab.IPv6), near, far)
		t.reaches(node.Host, lab.TCP, lb.clusterIP(lab.IPv6), near, far)
	}
	assertServed()

	// The settings are applied again, to the loopback link and to ours.
	const ours = "net.ipv6.conf.kube-ipvs0.disable_ipv6"
	t.alter(node.Host, "true", "ip -6 route replace blackhole "+node.PodCIDR(lab.IPv6).String()) // it goes with lo's
	t.setSysctl(node.Host, "net.ipv6.conf.lo.disable_ipv6", "1")
	t.Must(node.SetSysctl(ours, "1"))
	t.awaitSysctl(node.Host, ours, "0")
	t.shows(fairlead(node, "status"), "is in sync")
	assertServed()
}

// startAfter starts a node's agent once a script has changed the mounts, which are that process's own.
// The agent is not among those that run, since its socket may be elsewhere.
func (t test) startAfter(node *lab.Node, script string) *lab.Agent {
	t.Helper()
	t.stopAgent(node)
	args := []string{
		"-ec", script + `; exec "$0" "$@"`, lab.Binary(), "run", "--kubeconfig", dc.Cluster.Kubeconfig,
		"--hostname-override", node.Name, "--cluster-cidr", lab.ClusterCIDR,
	}
	process, err := node.Start("sh", append(args, dc.Router.PeerFlags()...)...)
	t.Must(err)
	t.Defer(process.Kill)
	agent := &lab.Agent{Process: process, Node: node}
	t.Must(agent.WaitReady())
	return agent
}

func TestHostWithoutSCTPAnnouncesNoSuchService(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	tcp := t.balance(dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP), t.VIP(), pod.Ready())
	t.startAfter(node, "mount -t tmpfs boot /boot; "+
		"echo '# CONFIG_IP_VS_PROTO_SCTP is not set' > /boot/config-"+host.Release())
	sctp := t.balance(dc.NewService(corev1.ServiceTypeLoadBalancer, lab.SCTP), t.VIP(), pod.Ready())
	t.event(sctp, "ProgrammingFailed", "IPVS was built without SCTP")
	t.routed(tcp.vip, dc.Nodes...)
	t.routed(sctp.vip, dc.Nodes[1:]...)
}

func TestHostWithoutIPv6SaysSo(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	lb := t.balance(newLoadBalancer(cluster), t.VIP(), t.Pod(node).Ready())
	// Really turning it off would take the node's addresses and routes.
	agent := t.startAfter(node, "mount -t tmpfs none /proc/sys/net/ipv6/conf")
	t.logged(agent, "serves no Service's IPv6 addresses")
	t.routedIn(lb.vip.V4, dc.Nodes...)
	t.routedIn(lb.vip.V6, dc.Nodes[1:]...)
	t.Must(agent.Kill())
	t.restartWith(node)
}
