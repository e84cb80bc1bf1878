package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

var (
	kills  = flag.Int("kills", 6, "how often TestLongFaultKillDuringChurn kills the agent")
	crowd  = flag.Int("crowd", 700, "how many connections TestFaultCrowdAtAHealthPort holds")
	outage = flag.Duration("outage", 0, "how long TestLongFaultAPIServerAway goes on after the agent has noticed")
)

func TestFaultOthersVirtualServersAreNeverTouched(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod, vip := t.Pod(node), t.VIP()
	// One is on a Service's VIP, one on its very port there, and one on the node's address.
	var add, remove, show string
	for _, at := range []netip.AddrPort{
		vip.AddrPort(lab.IPv4, 443),
		vip.AddrPort(lab.IPv4, lab.ServicePort),
		node.AddrPort(lab.IPv4, 8443),
	} {
		add += fmt.Sprintf("ipvsadm -A -t %s -s wlc; ipvsadm -a -t %[1]s -r 10.0.1.99 -g -w 7;", at)
		remove += fmt.Sprintf("ipvsadm -D -t %s;", at)
		show += fmt.Sprintf("ipvsadm -Ln -t %s;", at)
	}
	t.alter(node.Host, add, remove)
	before := t.shell(node.Host, show)
	lb := t.balance(newLoadBalancer(local), vip, pod.Ready())
	t.event(lb, "PortConflict", "another program has that virtual server")
	t.routedIn(vip.V6, node)
	t.routedIn(vip.V4)
	t.shell(node.Host, "ipvsadm -D -t "+lb.clusterIP(lab.IPv4).String()) // an audit then goes over everything
	t.Eventually(node.Connects(lb.clusterIP(lab.IPv4)))
	t.Must(running[node].Kill())
	t = begin(tt)
	t.stopAgent(node)
	_, err := node.Fairlead("cleanup")
	t.Must(err)
	if after := t.shell(node.Host, show); after != before {
		t.Errorf("they went from\n%s\nto\n%s", before, after)
	}
}

func TestLongFaultAPIServerAway(tt *testing.T) {
	t := begin(tt)
	refused, silent := dc.Nodes[0], dc.Nodes[1]
	a, b, c := t.Pod(refused), t.Pod(silent), t.Pod(dc.Nodes[2])
	lb := t.balance(newLoadBalancer(local), t.VIP(), a.Ready(), b.Ready())
	t.routed(lb.vip, refused, silent)
	stream, said := t.streamTo(lb.front(lab.IPv4)), map[*lab.Node]int{}
	const away = "nft 'table ip away { chain out { type filter hook output priority 0; " +
		"ip daddr 192.0.2.1 meta l4proto tcp %s; }; }'"
	const back = "nft flush table ip away"
	for node, verdict := range map[*lab.Node]string{refused: "reject with tcp reset", silent: "drop"} {
		said[node] = strings.Count(running[node].Log(), "Waiting for the API server")
		t.alter(node.Host, fmt.Sprintf(away, verdict), "nft delete table ip away")
	}
	for node, count := range said {
		t.Must(lab.Eventually(2*labtest.Patience, func() error {
			return lacking(strings.Count(running[node].Log(), "Waiting for the API server"), count+1)
		}))
	}
	t.Must(dc.Cluster.SetEndpoints(t.Context(), lb.Service, b.Ready(), c.Ready()))
	time.Sleep(*outage)
	t.routed(lb.vip, dc.Nodes...)
	t.health(lb.healthPort(), 200, 200, 200)
	t.answers(silent.AddrPort(lab.IPv4, lab.HealthzPort), "/livez", 200)
	t.lossless(stream)

	// A restart removes nothing. Without graceful restart, its routes are gone until it has synced.
	before := t.snapshot(silent)
	t.stopAgent(silent)
	t.startAgent(silent, dc.Router.PeerFlags())
	t.logged(running[silent].Agent, "Waiting for the API server")
	time.Sleep(*outage)
	t.routed(lb.vip, refused, dc.Nodes[2])
	t.reaches(dc.Client, lab.TCP, lb.nodePort(silent, lab.IPv4, lab.TCP), b)
	t.sameState(before, t.snapshot(silent))

	t.shell(refused.Host, back)
	t.shell(silent.Host, back)
	t.routed(lb.vip, silent, dc.Nodes[2])
	t.health(lb.healthPort(), 503, 200, 200)
}

func TestLongFaultKillDuringChurn(tt *testing.T) {
	t := begin(tt)
	node, random := dc.Nodes[0], rand.New(rand.NewPCG(*seed, 0))
	churn := t.newChurn(random.Uint64())
	client := t.Pod(node)
	var conns []*lab.Conn
	for _, service := range churn.lasting {
		conn, _ := t.open(client.Host, lab.TCP, service.clusterIP(lab.IPv4))
		conns = append(conns, conn)
	}
	stop := churn.start()
	for i := range *kills {
		t.Must(running[node].Kill())
		t.startAgent(node, dc.Router.PeerFlags())
		t.logged(running[node].Agent, []string{"Starting", "Finished the first pass"}[i%2])
		time.Sleep(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
	}
	t.Must(stop())
	t.awaitAgents()
	for _, conn := range conns {
		if _, err := conn.Ask(); err != nil {
			t.Errorf("the connection from %s: %v", conn.LocalAddr(), err)
		}
	}
	churn.finish()
	t.equalsFreshAgent(node)
}

func TestLongFaultHangs(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	t.restartWith(node, "--stuck-after=15s")
	lb := t.balance(newLoadBalancer(local), t.VIP(), t.Pod(node).Ready())
	livez := node.AddrPort(lab.IPv4, lab.HealthzPort)
	expect := func(health, live int, nodes ...*lab.Node) {
		t.Helper()
		t.routed(lb.vip, nodes...)
		t.health(lb.healthPort(), health)
		t.answers(livez, "/livez", live)
	}
	expect(200, 200, node)

	// The loop lives, but the repair fails.
	release := t.seizeTable(node)
	t.logged(running[node].Agent, "operation not permitted")
	expect(503, 200)
	release()
	expect(200, 200, node)

	// Nothing can end the opening of a pipe that has no reader.
	record := fmt.Sprintf("/run/fairlead/servers/tcp_%s_30013", node.V4)
	t.shell(node.Host, "mkfifo "+record)
	service := dc.NewService(corev1.ServiceTypeNodePort, lab.TCP)
	service.Spec.Ports[0].NodePort = 30013
	t.Service(service)
	expect(503, 503)
	t.shell(node.Host, "cat "+record)
	expect(200, 200, node)
}

func TestFaultLedger(tt *testing.T) {
	const ledger = "/run/fairlead/servers"
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	kept, doomed := t.steered(newLoadBalancer(cluster), pod.Ready()), t.steered(newLoadBalancer(cluster), pod.Ready())
	foreign := node.AddrPort(lab.IPv4, 300)
	t.alter(node.Host, "ipvsadm -A -t "+foreign.String(), "ipvsadm -D -t "+foreign.String())

	// The records are lost, but for one whose name is cut short, so that it names another's virtual server.
	t.stopAgent(node)
	t.remove(doomed.Service)
	t.shell(node.Host, fmt.Sprintf("rm %s/*; touch %[1]s/tcp_%s_300 %[1]s/tcp_10.0", ledger, node.V4))
	t = begin(tt)
	t.logged(running[node].Agent, "left alone since the ledger or their route is missing")
	t.reaches(dc.Client, lab.TCP, kept.nodePort(node, lab.IPv4, lab.TCP), pod)
	_, err := node.VirtualServer(lab.TCP, foreign)
	t.Must(err)

	t.shell(node.Host, fmt.Sprintf("mv %s %[1]s.saved; touch %[1]s", ledger))
	late := t.steered(newLoadBalancer(cluster), pod.Ready())
	t.event(late, "ProgrammingFailed", "must be a writable directory at "+ledger)
	t.reaches(dc.Client, lab.TCP, late.front(lab.IPv4), pod)
	t.shell(node.Host, fmt.Sprintf("rm %s; mv %[1]s.saved %[1]s", ledger))
	t.Eventually(dc.Client.Connects(late.nodePort(node, lab.IPv4, lab.TCP)))

	var remedy string
	eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
		remedy += fmt.Sprintf("-D --%s-service %s\n",
			strings.ToLower(string(protocol)), doomed.nodePort(node, family, protocol))
	})
	t.shell(node.Host, "printf -- '"+remedy+"' | ipvsadm -R")
}

func TestFaultCrowdAtAHealthPort(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	lb := t.balance(newLoadBalancer(local), t.VIP(), t.Pod(node).Ready())
	port := node.AddrPort(lab.IPv4, lb.healthPort())
	before, err := running[node].Usage()
	t.Must(err)
	for i := range *crowd {
		conn, err := dc.Client.Dial(lab.TCP, port)
		t.Must(err)
		t.Defer(conn.Close)
		if i%2 == 0 {
			_, _ = conn.Write([]byte("GET / HTTP/1.1\r\nHost: never finished")) // it may have been closed already
		}
		if i%250 == 249 {
			response, err := dc.Balancer.Get(port, "/", lab.Within(labtest.Patience))
			if err != nil || response.Status != 200 {
				t.Fatalf("after %d connections a probe got %+v, %v", i+1, response, err)
			}
		}
	}
	after, err := running[node].Usage()
	t.Logf("from %+v to %+v", before, after)
	if err != nil || after.Descriptors > before.Descriptors+600 || after.AnonymousBytes > before.AnonymousBytes+32<<20 {
		t.Errorf("the agent grew too much, or %v", err)
	}
}

func TestLongFaultOneRouterStallsOrFlaps(tt *testing.T) {
	f := beginFabric(tt)
	node := dc.Nodes[0]
	pod := f.Pod(node)
	// The buffers are so small, and the routes so long, that a few fill them.
	f.alter(f.Router.Host,
		"echo 4096 4096 4096 >/proc/sys/net/ipv4/tcp_rmem",
		"echo 4096 131072 6291456 >/proc/sys/net/ipv4/tcp_rmem")
	f.alter(node.Host,
		"echo 4096 4096 4096 >/proc/sys/net/ipv4/tcp_wmem",
		"echo 4096 16384 4194304 >/proc/sys/net/ipv4/tcp_wmem")
	f.frrSessions()
	var communities []string
	for i := range 64 {
		communities = append(communities, fmt.Sprintf(`"1:1:%d"`, i))
	}
	f.peer("tor", on(node)+toBIRD)
	f.peer("tor2", on(node)+toFRR+", communities: ["+strings.Join(communities, ",")+"]")
	lb := f.balance(newLoadBalancer(local), f.VIP(), pod.Ready())
	f.routedByBoth(lb.vip, node)
	flip := func(times int) {
		for range times {
			f.Must(dc.Cluster.SetEndpoints(f.Context(), lb.Service))
			f.routed(lb.vip)
			f.Must(dc.Cluster.SetEndpoints(f.Context(), lb.Service, pod.Ready()))
			f.routed(lb.vip, node)
		}
		f.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	}
	f.Must(f.Router.Signal(syscall.SIGSTOP))
	flip(10)
	// More add nothing to the queue, so the agent's writer is blocked.
	const queue = "ss -Htn dst 10.0.1.2 | awk '{print $3}'"
	full := f.shell(node.Host, queue)
	flip(3)
	if f.shell(node.Host, queue) != full || strings.TrimSpace(full) == "0" {
		f.Errorf("the queue to the router, at %s bytes, is not full", full)
	}
	f.Must(f.Router.Signal(syscall.SIGCONT))
	for range 2 {
		_, err := f.Router.Command("bgpd", "clear bgp *")
		f.Must(err)
		flip(1)
	}
	f.routedByFRR(lb.vip, node.Name)
}

func TestFaultHugeServiceIsRefused(tt *testing.T) {
	t := begin(tt)
	pod, service := t.Pod(dc.Nodes[0]), newLoadBalancer(cluster)
	service.Annotations = map[string]string{"fairlead.io/communities": strings.Repeat("1:1,", 50_000)}
	for i := range 3000 {
		service.Spec.ExternalIPs = append(service.Spec.ExternalIPs, fmt.Sprintf("198.19.%d.%d", i/256, i%256))
		source := fmt.Sprintf("198.%d.%d.0/24", 48+i/256, i%256)
		service.Spec.LoadBalancerSourceRanges = append(service.Spec.LoadBalancerSourceRanges, source)
	}
	lb := t.steered(service, pod.Ready()) // it settles, so a later Service has been applied too
	for _, text := range []string{
		"spec.externalIPs: all 3000 are skipped",
		"loadBalancerSourceRanges: all 3000",
		"at most 4096 bytes",
	} {
		t.event(service, "InvalidService", text)
	}
	t.fails(dc.Client, lab.TCP, lb.front(lab.IPv4), lab.ErrTimeout)
	t.reaches(pod.Node.Host, lab.TCP, lb.clusterIP(lab.IPv4), pod)
	// What is refused costs the kernel nothing, so it holds up no other Service's writes.
	t.shows(func() (string, error) {
		return pod.Node.Run("sh", "-c", "ipvsadm -Sn; ip route show table local; nft list table inet fairlead")
	}, lb.vip.V4.String(), "!198.19.", "!198.48.")
}
