package e2e

import (
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// tracked counts the connections for which node1 has a conntrack entry that leads to the pod.
func (t test) tracked(conns connections, pod *lab.Pod) (count int) {
	t.Helper()
	entries, err := dc.Nodes[0].Netlink.ConntrackTableList(netlink.ConntrackTable, netlink.FAMILY_ALL)
	t.Must(err)
	for tu := range conns {
		family := lab.IPv4
		if tu.to.Addr().Is6() {
			family = lab.IPv6
		}
		if slices.ContainsFunc(entries, func(e *netlink.ConntrackFlow) bool {
			// The library does not read SCTP's ports.
			same := e.Forward.SrcPort == tu.port || tu.protocol == lab.SCTP && e.Forward.Protocol == unix.IPPROTO_SCTP
			return same &&
				e.Forward.DstIP.Equal(tu.to.Addr().AsSlice()) &&
				e.Reverse.SrcIP.Equal(pod.Addr(family).AsSlice())
		}) {
			count++
		}
	}
	return count
}

func (t test) untracked(conns connections, pod *lab.Pod) {
	t.Helper()
	t.Eventually(func() error {
		if count := t.tracked(conns, pod); count > 0 {
			return fmt.Errorf("%d of %d entries still lead to %s", count, len(conns), pod.Name)
		}
		return nil
	})
}

// openByDNAT makes connections to a ClusterIP as a previous proxy would have: IPVS never hears of them.
func (t test) openByDNAT(client *lab.Pod, lb balanced, pod *lab.Pod) connections {
	t.Helper()
	const rule = "%[1]s daddr %[2]s meta l4proto { tcp, sctp } dnat %[1]s to %[3]s;"
	clusterIPs := lab.ClusterIPs(lb.Service)
	t.shell(client.Node.Host, "nft 'table inet previous { chain services { type nat hook prerouting priority -120;"+
		fmt.Sprintf(rule, "ip", clusterIPs.V4, pod.AddrPort(lab.IPv4, lab.PodPort))+
		fmt.Sprintf(rule, "ip6", clusterIPs.V6, pod.AddrPort(lab.IPv6, lab.PodPort))+"}; }'")
	defer t.shell(client.Node.Host, "nft delete table inet previous")
	var tuples []tuple
	for _, family := range lab.Families {
		for _, protocol := range connectionProtocols {
			tuples = append(tuples, newTuple(client.Host, protocol, lb.clusterIP(family)))
		}
	}
	return t.openAll(tuples, pod)
}

func TestConntrackFollowsWhatChangedWhileNoAgentRan(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	client, gone := t.twoPods()
	unready, fresh := t.Pod(dc.Nodes[2]), t.Pod(node)
	lb := t.steered(newLoadBalancer(local), unready.Ready())
	deleted := t.steered(newLoadBalancer(local), fresh.Ready())
	staying := t.openAll(lb.tuples(client.Host, node.Host), unready)
	t.setEndpoints(lb.Service, unready.NotReady(), gone.Ready())
	ending := t.openAll(lb.tuples(client.Host, node.Host), gone)
	maps.Copy(staying, t.openByDNAT(client, lb, unready))
	maps.Copy(ending, t.openByDNAT(client, lb, gone))
	orphans := t.openAll(deleted.tuples(client.Host, node.Host), fresh)

	t.stopAgent(node)
	t.setEndpoints(lb.Service, unready.NotReady(), fresh.Ready())
	t.remove(deleted.Service)
	t.shortenGracefulPeriod()
	t.untracked(orphans, fresh)
	t.untracked(ending, gone)
	t.allEnd(ending)
	t.allStillReach(staying, unready)

	// Without a detour too, and once a port has gone.
	t.update(lb.Service, turnCluster)
	t.allStillReach(staying, unready)
	t.update(lb.Service, func(s *corev1.Service) { s.Spec.Ports = s.Spec.Ports[1:2] })
	t.untracked(staying, unready)
}

func TestCleanupEndsTheDrainsOfDetouredConnections(tt *testing.T) {
	t := begin(tt)
	client, draining := t.twoPods()
	ready := t.Pod(dc.Nodes[2])
	lb := t.steered(newLoadBalancer(local), draining.Ready())
	old := t.openAll(lb.tuples(client.Host), draining)
	t.setEndpoints(lb.Service, draining.Terminating(), ready.Ready())
	current := t.openAll(lb.tuples(client.Host), ready)

	t.stopAgent(client.Node)
	_, err := client.Node.Fairlead("cleanup")
	t.Must(err)
	if left, kept := t.tracked(old, draining), t.tracked(current, ready); left > 0 || kept != len(current) {
		t.Errorf("%d entries lead to the draining pod and %d to the Ready one; want 0 and %d", left, kept, len(current))
	}
}

// IPVS goes on forwarding without the rules, but nothing is masqueraded, so a pod on another node answers the client
// itself. The flow's entry would keep it so for as long as the client's port is in use.
func TestFaultFlowThatBeganWithoutTheRulesRecovers(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(dc.Nodes[1])
	lb := t.steered(newLoadBalancer(cluster), pod.Ready())
	// As a pod network's rules would, this keeps conntrack on.
	t.shell(node.Host, "nft 'table inet other { chain input { type filter hook input priority 0; ct state new; }; }'")
	defer t.shell(node.Host, "nft delete table inet other")

	t.Must(running[node].Signal(syscall.SIGSTOP))
	t.Defer(func() error { return running[node].Signal(syscall.SIGCONT) })
	t.shell(node.Host, "nft delete table inet fairlead")
	tuples := lb.tuples(dc.Client)
	t.knock(tuples)
	for _, family := range lab.Families {
		flow := newTuple(dc.Client, lab.UDP, lb.front(family))
		if reply, err := flow.connect(); err == nil {
			t.Fatalf("%s got %+v without a masquerade", flow, reply)
		}
		tuples = append(tuples, flow)
	}

	t.Must(running[node].Signal(syscall.SIGCONT))
	t.tuplesReach(tuples, pod)
}
