package e2e

// The promise is that a route or a 200 means that the node can serve the VIP now. These tests hold the agent to
// it while its dataplane is damaged, busy or blocked.

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

func TestPromiseFlushedRulesWithdrawUntilRepaired(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	t.restartWith(node, neverStuck)
	pod := t.Pod(node)
	lb := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	t.announced(lb, node)

	release := t.seizeTable(node)
	t.withdrawn(lb, node)
	t.logged(running[node].Agent, `nftables refused \"add table inet fairlead\": operation not permitted`)

	release()
	t.announced(lb, node)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
}

// Nothing can hold these two repairs from outside, so the Service is large enough to make them long.
func TestPromiseLostServersOrLinkWithdrawUntilRepaired(tt *testing.T) {
	const addresses, ports = 250, 4
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	service := withPorts(newLoadBalancer(local), ports)
	service.Spec.AllocateLoadBalancerNodePorts = new(false)
	vips := addressesFrom("198.18.20.1", addresses)
	for _, external := range addressesFrom("198.18.21.1", addresses) {
		service.Spec.ExternalIPs = append(service.Spec.ExternalIPs, external.String())
	}
	t.Service(service, pod.Ready())
	t.Must(dc.Cluster.SetIngress(t.Context(), service, vips...))
	healthPort := node.AddrPort(lab.IPv4, uint16(service.Spec.HealthCheckNodePort))

	// Each VIP must answer as soon as its route is back.
	served := func(t test) {
		t.Helper()
		for _, vip := range vips {
			t.Must(dc.Router.Gateway.WaitRoutes(labtest.Patience, vip, node.Name))
			t.Must(dc.Client.Connects(netip.AddrPortFrom(vip, lab.ServicePort))())
		}
		t.answers(healthPort, "/", http.StatusOK)
	}
	served(t)
	for _, damage := range []string{"ip link del kube-ipvs0", "ipvsadm --clear"} {
		tt.Run(damage, func(tt *testing.T) {
			t := newTest(tt)
			routes, health := t.logRoutes(), t.logHealth(healthPort)
			t.shell(node.Host, damage)
			t.Eventually(func() error { return errors.Join(routes.sawWithdrawal(vips...)(), health.sawUnavailable()) })
			health.stop() // on an emulated CPU, its requests would slow the repair several times over
			t.Log("the health port said", health)
			t.answers(healthPort, "/", http.StatusOK)
			served(t)
		})
	}
	t.remove(service)
}

func TestPromiseOneLostServerWithdrawsNoOtherVIP(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	victim := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	bystander := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	t.announced(victim, node)
	assertSteady := t.expectSteady(bystander, node)

	t.shell(node.Host, "ipvsadm -D -t "+victim.front(lab.IPv4).String())
	t.Eventually(dc.Client.Connects(victim.front(lab.IPv4), lab.Within(silence)))
	t.announced(victim, node)
	assertSteady()
}

func TestPromiseBlockedDataplaneDelaysNoWithdrawal(tt *testing.T) {
	const nodePort = 30014
	t := begin(tt)
	node := dc.Nodes[0]
	t.restartWith(node, neverStuck)
	pod := t.Pod(node)
	dying := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	living := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	t.announced(dying, node)
	t.announced(living, node)
	unblock := t.blockOn(node, node.AddrPort(lab.IPv4, nodePort), func() {
		service := dc.NewService(corev1.ServiceTypeNodePort, lab.TCP)
		service.Spec.Ports[0].NodePort = nodePort
		t.Service(service)
	})

	tt.Run("the last pod goes", func(tt *testing.T) {
		t := newTest(tt)
		t.Must(dc.Cluster.SetEndpoints(t.Context(), dying.Service, pod.NotReady()))
		t.withdrawn(dying, node)
		t.announced(living, node)
		t.reaches(dc.Client, lab.TCP, living.front(lab.IPv4), pod)
	})
	tt.Run("the node is drained", func(tt *testing.T) {
		t := newTest(tt)
		t.setDrained(node, true)
		t.answers(node.AddrPort(lab.IPv4, lab.HealthzPort), "/healthz", http.StatusServiceUnavailable)
		t.withdrawn(living, node)
	})
	t.Must(opensPipe(running[node].PID()))

	unblock()
	t.setEndpoints(dying.Service, pod.Ready())
	t.announced(dying, node)
	t.announced(living, node)
}

func TestPromiseNewAddressMovesNothing(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	lb := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	assertSteady := t.expectSteady(lb, node)

	// The write is held, so that the time in which the new NodePort is wanted and not served cannot be missed.
	added := netip.MustParseAddr("10.0.1.111")
	nodePort := netip.AddrPortFrom(added, lab.NodePort(lb.Service, lab.TCP))
	unblock := t.blockOn(node, nodePort, func() {
		t.alter(node.Host, fmt.Sprintf("ip address add %s/24 dev eth0", added),
			fmt.Sprintf("ip address del %s/24 dev eth0", added))
	})
	t.announced(lb, node)
	unblock()

	t.Eventually(dc.Client.Connects(nodePort, lab.Within(silence)))
	t.reaches(dc.Client, lab.TCP, nodePort, pod)
	t.answers(netip.AddrPortFrom(added, lb.healthPort()), "/", http.StatusOK)
	assertSteady()
}

func TestPromiseRefusedEndpointSparesTheGoodOne(tt *testing.T) {
	const broadcast = "10.0.1.255"
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	lb := t.balance(newLoadBalancer(local), t.VIP(), pod.Ready())
	assertSteady := t.expectSteady(lb, node)

	refused := endpointAt(broadcast)
	refused.NodeName = &node.Name
	slice := lab.NewSlice(lb.Service, lab.IPv4, pod.Ready())
	slice.Endpoints = append(slice.Endpoints, refused)
	t.Must(dc.Cluster.WriteSlice(t.Context(), slice))
	t.event(lb, "ProgrammingFailed", broadcast)
	t.settle()
	t.announced(lb, node)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	assertSteady()
}

func TestLongPromiseUnloadableSchedulerTakesNothingOver(tt *testing.T) {
	for _, mode := range []lab.ProxyMode{lab.IPTables, lab.NFTables} {
		tt.Run(string(mode), func(tt *testing.T) {
			c := beginCanary(tt)
			c.Must(c.startKubeProxy(mode).Kill())
			_, unloadable := c.node.Run("sh", "-ec", "ipvsadm -A -t 198.18.0.9:80 -s twos; ipvsadm -D -t 198.18.0.9:80")
			lossless := c.load()
			agent, err := c.node.StartAgent("--ipvs-scheduler=twos")
			c.Must(err)
			if unloadable == nil { // a guest refuses to load it; another machine may not
				c.shell(c.node.Host, othersRules)
				c.takeOver(agent)
				lossless()
				return
			}
			c.Defer(agent.Kill)

			err = agent.Wait(labtest.Patience)
			log := strings.TrimSpace(agent.Log())
			lastLine := log[strings.LastIndex(log, "\n")+1:]
			named := strings.Contains(lastLine, "--ipvs-scheduler") && strings.Contains(lastLine, "twos")
			if err == nil || !agent.Exited() || !named {
				c.Errorf("the agent ended with %v, and must last name the flag and its value: %s", err, lastLine)
			}
			for _, p := range c.paths {
				if err := p.from.Connects(p.to)(); err != nil {
					c.Fatalf("kube-proxy's rules no longer carry %s to %s: %v", p.from.Name, p.to, err)
				}
			}
			lossless()
		})
	}
}
