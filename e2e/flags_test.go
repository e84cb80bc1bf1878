package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// beginEach is begin with other flags for each node, so that one restart tries three sets.
func beginEach(tt *testing.T, args ...[]string) test {
	tt.Helper()
	t := newTest(tt)
	for i, node := range dc.Nodes {
		t.startAgent(node, append(dc.Router.PeerFlags(), args[i]...))
	}
	t.awaitAgents()
	return t
}

func TestEachWayToDetectPods(tt *testing.T) {
	t := beginEach(tt,
		[]string{"--detect-local-mode=InterfaceNamePrefix", "--pod-interface-name-prefix=pod"},
		[]string{"--detect-local-mode=BridgeInterface", "--pod-bridge-interface=cni0"},
		[]string{"--detect-local-mode=NodeCIDR"})
	for i, node := range dc.Nodes {
		client, far := t.Pod(node), t.Pod(dc.Nodes[(i+1)%len(dc.Nodes)])
		lb := t.balance(newLoadBalancer(local), t.VIP(), far.Ready())
		t.Steer(lab.ClusterIPs(lb.Service), node)
		for _, family := range lab.Families {
			t.seenAs(client.Host, lab.TCP, lb.clusterIP(family), client.Addr(family))
			t.seenAs(client.Host, lab.TCP, lb.front(family), client.Addr(family))
			t.seenAs(client.Host, lab.TCP, lb.nodePort(node, family, lab.TCP), node.Addr(family))
			t.seenAs(dc.Client, lab.TCP, lb.clusterIP(family), node.Addr(family))
		}
		t.fails(dc.Client, lab.TCP, lb.nodePort(node, lab.IPv4, lab.TCP), lab.ErrTimeout)
	}
}

func TestProxyFlags(tt *testing.T) {
	node1, node2, node3 := dc.Nodes[0], dc.Nodes[1], dc.Nodes[2]
	t := beginEach(tt,
		[]string{
			"--masquerade-all",
			"--nodeport-addresses=primary",
			"--service-node-port-range=30000-60000",
			"--legacy-annotations",
		},
		[]string{
			"--nodeport-addresses=10.244.0.0/16",
			"--ipvs-scheduler=wlc",
			"--ipvs-graceful-period=2s",
		},
		[]string{
			"--detect-local-mode=NodeCIDR",
			"--ipvs-tcp-timeout=4h",
			"--ipvs-tcpfin-timeout=31s",
			"--ipvs-udp-timeout=32s",
			"--conntrack-udp-timeout=33s",
		},
	)
	far := t.Pod(node3)
	lb := t.balance(newLoadBalancer(local), t.VIP(), far.Ready())

	reply, err := t.Pod(node1).Ask(lab.TCP, lb.clusterIP(lab.IPv4))
	if err != nil || reply.Source.Addr() != node1.V4 || reply.Source.Port() >= 30000 {
		t.Errorf("with --masquerade-all, a pod got %+v, %v", reply, err)
	}

	t.alter(node1.Host, "ip addr add 10.0.1.21/24 dev eth0", "ip addr del 10.0.1.21/24 dev eth0")
	t.update(lb.Service, turnCluster)
	checked := t.balance(newLoadBalancer(local), t.VIP())
	for addr, served := range map[netip.Addr]bool{
		node1.V4:                              true,
		node1.V6:                              true,
		netip.MustParseAddr("10.0.1.21"):      false,
		node2.V4:                              false,
		node2.PodCIDR(lab.IPv4).Addr().Next(): true,
	} {
		_, nodePortErr := dc.Client.Ask(lab.TCP, netip.AddrPortFrom(addr, lab.NodePort(lb.Service, lab.TCP)))
		_, healthErr := dc.Client.Get(netip.AddrPortFrom(addr, checked.healthPort()), "/")
		if (nodePortErr == nil) != served || (healthErr == nil) != served {
			t.Errorf("on %s the NodePort gave %v and the health port %v; want served to be %t",
				addr, nodePortErr, healthErr, served)
		}
	}

	if server, err := node2.VirtualServer(lab.TCP, lb.clusterIP(lab.IPv4)); err != nil || server.SchedName != "wlc" {
		t.Errorf("got %+v, %v; want the scheduler wlc", server.Service, err)
	}
	timeouts := t.shell(node3.Host, "ipvsadm -L --timeout; cat /proc/sys/net/netfilter/nf_conntrack_udp_timeout")
	if !strings.HasSuffix(timeouts, "14400 31 32\n33\n") {
		t.Errorf("the timeouts are %s", timeouts)
	}

	conn, _ := t.open(node2.Host, lab.TCP, lb.clusterIP(lab.IPv4), lab.Within(2*silence))
	t.setEndpoints(lb.Service)
	t.Must(lab.Eventually(labtest.Patience/2, func() error { // well short of the default
		server, err := node2.VirtualServer(lab.TCP, lb.clusterIP(lab.IPv4))
		if err != nil || len(server.RealServers) > 0 {
			return errors.Join(errors.New("the real server outlasts the graceful period"), err)
		}
		return nil
	}))
	if reply, err := conn.Ask(); err == nil {
		t.Errorf("the connection still reaches %s", reply.Pod)
	}
	t.legacyAnnotationsCountOnlyOn(node1, node3)
}

func (t test) legacyAnnotationsCountOnlyOn(legacy, plain *lab.Node) {
	const healthPort = 30012
	unready, far, service := t.Pod(legacy), t.Pod(plain), newLoadBalancer(cluster)
	service.Annotations = map[string]string{
		"service.alpha.kubernetes.io/tolerate-unready-endpoints": "True",
		"service.alpha.kubernetes.io/external-traffic":           "OnlyLocal",
		"service.beta.kubernetes.io/healthcheck-nodeport":        fmt.Sprint(healthPort),
	}
	lb := t.steered(service, unready.NotReady(), far.Ready())
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), unready)
	t.seenAs(dc.Client, lab.TCP, lb.front(lab.IPv4), dc.Client.V4)
	t.health(healthPort, 200)
	t.reaches(plain.Host, lab.TCP, lb.clusterIP(lab.IPv4), far)
	t.fails(dc.Client, lab.TCP, plain.AddrPort(lab.IPv4, healthPort), lab.ErrRefused)

	service.Annotations["service.alpha.kubernetes.io/tolerate-unready-endpoints"] = "false"
	service.Annotations["service.alpha.kubernetes.io/external-traffic"] = "nearby"
	annotate := service.Annotations
	t.Must(dc.Cluster.SetEndpoints(t.Context(), service, published(unready), far.Ready()))
	t.annotate(service, annotate)
	t.event(service, "InvalidService", `"nearby" is ignored`)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), far)
}

func TestNoSourceIsAPodWhenNothingSaysSo(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	t.stopAgent(node)
	agent, err := node.Start(lab.Binary(), "run",
		"--kubeconfig", dc.Cluster.Kubeconfig, "--hostname-override", node.Name)
	t.Must(err)
	running[node] = &runningAgent{Agent: &lab.Agent{Process: agent, Node: node}}
	t.logged(running[node].Agent, "none is treated as one")

	client, far := t.twoPods()
	lb := t.balance(newLoadBalancer(local), t.VIP(), far.Ready())
	t.seenAs(client.Host, lab.TCP, lb.clusterIP(lab.IPv4), client.V4)
	t.fails(client.Host, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
	t.reaches(node.Host, lab.TCP, lb.front(lab.IPv4), far)
}

func TestKubeadmsConfigurationLoads(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	text := t.shell(node.Host,
		"kubeadm config print init-defaults --component-configs KubeProxyConfiguration 2>/dev/null")
	file := filepath.Join(t.TempDir(), "kubeadm.yaml")
	t.Must(os.WriteFile(file, []byte(text), 0o600))
	t.settle()
	t.shows(func() (string, error) {
		return node.Fairlead("run", "--dry-run", "--config", file,
			"--kubeconfig", dc.Cluster.Kubeconfig, "--hostname-override", node.Name)
	}, `"ignored":["bindAddress"]`, "nothing was changed", "!WITH FAIRLEAD")
}
