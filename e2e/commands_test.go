package e2e

import (
	"context"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// kernelState prints all that Fairlead could change on a host.
const kernelState = `ipvsadm -Sn; ipvsadm -L --timeout; nft list ruleset; ip -br link; ip route show table all
	cd /proc/sys/net/ipv4; cat vs/conntrack conf/all/arp_ignore; ls -R /run/fairlead/servers 2>/dev/null || true`

// refuses asserts that a process fails with one line that holds the texts.
func (t test) refuses(process *lab.Process, err error, texts ...string) {
	t.Helper()
	t.Must(err)
	err = process.Wait(labtest.Patience)
	message := strings.TrimSpace(process.Log())
	if err == nil || !process.Exited() || strings.Contains(message, "\n") {
		t.Errorf("%s ended with %v and said:\n%s", process, err, message)
	}
	for _, text := range texts {
		if !strings.Contains(message, text) {
			t.Errorf("%s said %q, which lacks %q", process, message, text)
		}
	}
}

func TestUnfitMachineIsRefusedUntouched(tt *testing.T) {
	t := begin(tt)
	// A host that never had an agent.
	host, run := dc.Balancer, []string{"run", "--kubeconfig", dc.Cluster.Kubeconfig, "--hostname-override", "new"}
	before := t.shell(host, kernelState)

	process, err := host.StartIn(lab.Sandbox{}, lab.Binary(), run...)
	t.refuses(process, err, "NET_ADMIN", "run as root")
	process, err = host.Start("setarch", append([]string{"--uname-2.6", lab.Binary()}, run...)...)
	t.refuses(process, err, "Linux 2.6", "upgrade the node to 5.9")
	process, err = host.Start(lab.Binary(), append(run, "--cluster-cidr", "10.244.0.0")...)
	t.refuses(process, err, "--cluster-cidr", "give a CIDR")
	process, err = host.Start(lab.Binary(),
		append(run, "--peer-router-ips", "10.0.1.1,10.0.1.2", "--peer-router-asns", "65000")...)
	t.refuses(process, err, "--peer-router-asns", "one AS number for each router")
	process, err = host.Start(lab.Binary(), append(run, "--kubeconfig", "/no/such/file")...)
	t.refuses(process, err, "--kubeconfig", "/no/such/file")
	if after := t.shell(host, kernelState); after != before {
		t.Errorf("the kernel went from\n%s\nto\n%s", before, after)
	}

	process, err = dc.Nodes[0].Start(lab.Binary(), "cleanup")
	t.refuses(process, err, "another Fairlead agent", "stop it first")
}

func TestWaitsForTheAPIServerAndTheNode(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[2]
	pod := t.Pod(node)
	lb := t.balance(newLoadBalancer(cluster), t.VIP(), pod.Ready())
	t.stopAgent(node)

	api := lab.Single(netip.MustParseAddr("192.0.2.1")).String()
	t.shell(node.Host, "ip route add unreachable "+api)
	agent, err := node.StartAgent("--hostname-override", "Late-Node") // and with no peer
	t.Must(err)
	running[node] = &runningAgent{Agent: agent}
	t.logged(agent, "Waiting for the API server")
	t.shell(node.Host, "ip route del unreachable "+api)
	t.logged(agent, "Waiting for this node's Node object")
	t.answers(node.AddrPort(lab.IPv4, lab.HealthzPort), "/livez", 200)
	t.answers(node.AddrPort(lab.IPv4, lab.HealthzPort), "/healthz", 503)
	t.reaches(node.Host, lab.TCP, lb.clusterIP(lab.IPv4), pod) // nothing was pruned meanwhile

	nodes := dc.Cluster.Core.Nodes()
	late := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "late-node"}}
	_, err = nodes.Create(t.Context(), late, metav1.CreateOptions{})
	t.Must(err)
	t.Defer(func() error { return nodes.Delete(context.Background(), "late-node", metav1.DeleteOptions{}) })
	t.Must(agent.WaitReady())
	plain := t.balance(newLoadBalancer(cluster), t.VIP(), pod.Ready())
	t.reaches(node.Host, lab.TCP, plain.front(lab.IPv6), pod)
	t.routed(plain.vip, dc.Nodes[:2]...)

	t.Must(agent.Signal(syscall.SIGTERM))
	t.Must(agent.Wait(labtest.Patience))
	t.reaches(node.Host, lab.TCP, plain.front(lab.IPv6), pod) // an exit leaves the kernel as it is
}

func TestCleanupRemovesOnlyOurs(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[2]
	pod := t.Pod(node)
	cleanup := func() string {
		t.stopAgent(node)
		if output, err := node.Fairlead("cleanup"); err != nil {
			t.Fatalf("cleanup: %v: %s", err, output)
		}
		return t.shell(node.Host, kernelState)
	}
	cleanup()
	foreign := node.AddrPort(lab.IPv4, 30011).String()
	t.shell(node.Host, "ipvsadm -A -t "+foreign+"; ipvsadm -A -t 198.18.0.1:80; "+
		"nft add table inet other; ip route add local 198.18.0.1 dev lo")
	t.Defer(func() error {
		_, err := node.Run("sh", "-ec", "ipvsadm -D -t "+foreign+"; ipvsadm -D -t 198.18.0.1:80; "+
			"nft delete table inet other; ip route del local 198.18.0.1 dev lo")
		return err
	})
	before := t.shell(node.Host, kernelState)
	for _, ours := range []string{"fairlead", "kube-ipvs0", "10.96."} {
		if strings.Contains(before, ours) {
			t.Errorf("%q is left in:\n%s", ours, before)
		}
	}

	t = begin(tt)
	lb := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	t.reaches(node.Host, lab.UDP, lb.front(lab.IPv4), pod)
	for range 2 {
		if after := cleanup(); after != before {
			t.Errorf("the kernel was\n%s\nand after cleanup is\n%s", before, after)
		}
	}
}
