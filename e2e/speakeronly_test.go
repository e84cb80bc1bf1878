package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// With -native it runs on the machine's own kernel, which need not have IPVS.
func TestSpeakerOnlyFollowsKubeProxyAndTouchesNothing(tt *testing.T) {
	c := beginAlone(newTest(tt))
	t, node := c.test, c.node
	// An earlier test may have put files there that are not Fairlead's.
	const listState = "mkdir -p /run/fairlead; ls -R /run/fairlead"
	before := t.shell(node.Host, listState)
	lb := c.announcedByNode1()
	pod := t.newSpeakerPod(node)
	pod.sandbox.NoProxying = true
	ask := func(args ...string) func() (string, error) { return t.in(node, pod.sandbox, args...) }
	probes := node.AddrPort(lab.IPv4, speakerHealthzPort)

	t.Log("The control: the sandbox kills an agent that is a proxy.")
	_, err := ask(append(slices.Clone(pod.args), "--proxy=true")...)()
	if err == nil || !strings.Contains(err.Error(), syscall.SIGSYS.String()) {
		t.Fatalf("it ended with %v", err)
	}

	t.Log("With no proxy it is alive, announces nothing, and leaves kube-proxy's ports free.")
	speaker := t.startPod(node, pod)
	t.event(&metav1.ObjectMeta{Name: node.Name}, "OtherProxyUnhealthy", "127.0.0.1:10256 gives no answer")
	t.answers(probes, "/livez", 200)
	t.answers(probes, "/readyz", 503)
	t.shows(failing(ask("status")), "NOT in sync", "advertises no VIP", "connection refused")
	t.shows(ask(append(slices.Clone(pod.args), "--dry-run")...), "would be speaker-only", "(proxy-unhealthy)")
	t.routed(lb.vip)
	listening := t.shell(node.Host, "ss -Hltn")
	for _, port := range []uint16{lab.HealthzPort, 10249, lb.healthPort()} {
		if strings.Contains(listening, fmt.Sprint(":", port, " ")) {
			t.Errorf("port %d is taken:\n%s", port, listening)
		}
	}

	t.Log("It announces what kube-proxy serves, and says no more than it knows.")
	c.startKubeProxy(lab.NFTables)
	t.routed(lb.vip, node)
	for _, family := range lab.Families {
		t.reaches(dc.Client, lab.TCP, lb.front(family), c.near)
	}
	t.answers(probes, "/readyz", 200)
	t.shows(ask("status"), "is in sync", "speaker-only", "says 200", "!Hand-back", "!PROBLEM")
	t.shows(ask("explain", "default/"+lb.Name), "advertised", "rules were not read",
		"!scheduler", "!detour", "!HEALTH PORT", "!kernel matches")
	t.shows(ask("doctor"), "other proxy ok", "!FAIL", "!modules")
	t.shows(func() (string, error) {
		response, err := node.Get(netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), speakerMetricsPort), "/metrics")
		return response.Body, err
	}, "fairlead_other_proxy_healthy 1", "fairlead_in_sync 1", "!kubeproxy_")

	t.Log("Its upgrade changes no route.")
	unchanged := t.watchRoute(lb.vip, node)
	next := t.startPod(node, pod.another())
	t.logged(next.Agent, tookOver)
	t.terminate(speaker.Agent)
	unchanged()

	t.Log("kube-proxy says 503 on a node that the autoscaler is about to delete.")
	t.patchNode(node, `{"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}}`,
		`{"spec": {"taints": null}}`)
	t.routed(lb.vip)
	t.shows(ask("routes"), "(proxy-unhealthy)")
	t.answers(probes, "/healthz", 503)
	t.answers(probes, "/readyz", 200)

	t.terminate(next.Agent)
	t.shows(fairlead(node, "cleanup"), "Nothing of Fairlead is left")
	if left := t.shell(node.Host, listState); left != before {
		t.Errorf("cleanup left %s", left)
	}
}

// besideKubeProxy is node1 with kube-proxy, and an agent that alone announces a Service.
type besideKubeProxy struct {
	canary
	kubeProxy *lab.Agent
	speaker   *speakerPod
	announced balanced
}

func beginBesideKubeProxy(tt *testing.T, mode lab.ProxyMode) besideKubeProxy {
	tt.Helper()
	b := besideKubeProxy{canary: beginCanary(tt)}
	b.announced = b.announcedByNode1()
	b.speaker = b.startPod(b.node, b.newSpeakerPod(b.node))
	b.kubeProxy = b.startKubeProxy(mode)
	b.routed(b.announced.vip, b.node)
	for _, family := range lab.Families {
		b.paths = append(b.paths, trip{dc.Client, b.announced.front(family)})
	}
	return b
}

func TestSpeakerOnlyTakesOverFromIPVSModeWithNoRouteLost(tt *testing.T) {
	beginBesideKubeProxy(tt, lab.IPVS).turnProxyOn()
}

func TestLongSpeakerOnlyTakesOverFromNFTablesModeWithNoRouteLost(tt *testing.T) {
	beginBesideKubeProxy(tt, lab.NFTables).turnProxyOn()
}

// turnProxyOn follows docs/speaker-only.md, and does the kubelet's part itself.
func (b besideKubeProxy) turnProxyOn() {
	b.shell(b.node.Host, othersRules)

	b.Log("The control: kube-proxy stops while no agent waits to replace it.")
	front := b.announced.front(lab.IPv4)
	b.Must(b.kubeProxy.Signal(syscall.SIGSTOP))
	b.routed(b.announced.vip)
	if dc.Client.Connects(front, lab.Within(silence))() == nil {
		b.Error("the control must lose a connection")
	}
	b.Must(b.kubeProxy.Signal(syscall.SIGCONT))
	b.routed(b.announced.vip, b.node)

	lossless := b.load()
	unchanged := b.watchRoute(b.announced.vip, b.node)
	pod, _ := b.canaryPods()
	awaitHeld, release := b.holdBeforeSessions(b.node)
	agent, err := b.node.StartAgentIn(b.sandboxIn(pod, pod.Containers[0], b.node), pod.Containers[0].Args...)
	b.Must(err)
	running[b.node] = &runningAgent{Agent: agent}
	b.logged(agent, waitsForItsTurn)
	b.logged(agent, "kube-proxy is still running")
	b.shows(func() (string, error) { return b.node.Run("nft", "list", "tables") }, "!fairlead")

	// As in a large cluster, the takeover lasts longer than the old agent would wait for kube-proxy.
	b.Must(b.kubeProxy.Kill())
	outlasted := time.After(proxyTimeout + 2*time.Second)
	awaitHeld(agent)
	<-outlasted
	release()

	b.logged(agent, tookOver)
	b.terminate(b.speaker.Agent)
	b.takeOver(agent)
	lossless()
	unchanged()
	b.answers(b.node.AddrPort(lab.IPv4, b.announced.healthPort()), "/", 200)
}

func TestLongSpeakerOnlyKeepsItsLayer2VIPThroughATakeover(tt *testing.T) {
	s := beginLayer2(tt)
	node := dc.Nodes[0]
	lb := s.ownedByFirst()
	s.stopAgent(node)
	s.shows(fairlead(node, "cleanup"), "Nothing of Fairlead is left")
	s.Cleanup(func() { s.shell(node.Host, dropOthersState) })
	kubeProxy := canary{test: s.test, node: node}.startKubeProxy(lab.NFTables)
	speaker := s.startBeside(node,
		handBackFlags(node, "--proxy=false", "--other-proxy-timeout="+proxyTimeout.String())...)
	s.answeredBy(lb, node)

	s.Log("The control: kube-proxy stops while no agent waits to replace it.")
	s.Must(kubeProxy.Signal(syscall.SIGSTOP))
	s.answeredBy(lb, dc.Nodes[1])
	s.Must(kubeProxy.Signal(syscall.SIGCONT))
	s.answeredBy(lb, node)

	since := time.Now()
	held, err := s.Neighbour.Hold(10, lb.front(lab.IPv4), lb.front(lab.IPv6))
	s.Must(err)
	s.Defer(held.Close)
	agent := s.startBeside(node, handBackFlags(node)...)
	s.logged(agent, waitsForItsTurn)
	s.Must(kubeProxy.Kill())
	s.logged(agent, tookOver)
	running[node] = &runningAgent{agent, handBackFlags(node)}
	s.terminate(speaker)
	s.logged(agent, "Nothing of the previous proxy is left")

	s.answeredBy(lb, node)
	s.onlyClaimedBy(lb.vip, node, since)
	if broken := held.Broken(); len(broken) > 0 {
		s.Errorf("connections broke: %v", broken)
	}
}

func TestLongSpeakerOnlyDrainCountsKubeProxysConnections(tt *testing.T) {
	c := beginAlone(newTest(tt))
	t, node := c.test, c.node
	lb := c.announcedByNode1()
	t.Steer(lb.vip, node)
	t.undrainAtTheEnd(node)

	t.Log("As beside Cilium: there is no health check, and no rule shows that conntrack has the connections.")
	t.startPod(node, t.newSpeakerPod(node, "--other-proxy-healthz="))
	t.shows(fairlead(node, "routes"), lb.vip.V4.String()+" default/"+lb.Name+" advertised")
	t.shows(drainCommand(node.Name), "marked as drained")
	t.shows(fairlead(node, "status"), "nothing checks the other proxy", "may still carry", "outside conntrack")

	c.startKubeProxy(lab.NFTables)
	conn := t.dial(lab.TCP, lb.front(lab.IPv4))
	t.shows(fairlead(node, "status"), "It still carries 1 connection from outside.")
	check := func(flags ...string) func() (string, error) {
		return func() (string, error) {
			args := slices.Concat([]string{"check", "--kubeconfig", dc.Cluster.Kubeconfig, "default/" + lb.Name}, flags)
			output, _ := dc.Balancer.Run(lab.Binary(), args...) // the other nodes may have no proxy
			return output, nil
		}
	}
	t.shows(check(), "200 (1 local) 200 (1 local) as expected", "the node is drained")
	t.shows(check("--proxy=false"), "200 (1 local) 200 (1 local) as expected", "the node is drained")
	t.Must(conn.Finish())
	t.shows(drainCommand(node.Name, "--wait"), "carries no connection")
}

func TestLongSpeakerOnlyWaitsForTheProxyToBeGivenBack(tt *testing.T) {
	t := begin(tt)
	c := canary{test: t, node: dc.Nodes[0], near: t.Pod(dc.Nodes[0])}
	t.Cleanup(func() { t.shell(c.node.Host, dropOthersState) })
	lb := c.announcedByNode1()
	t.routed(lb.vip, c.node)

	// Otherwise one wrong value would leave every node with no proxy.
	unchanged := t.watchRoute(lb.vip, c.node)
	speaker := t.startPod(c.node, t.newSpeakerPod(c.node))
	t.logged(speaker.Agent, "the agent in charge is the node's proxy")
	t.shows(failing(fairlead(c.node, "cleanup")), "another Fairlead agent is running")
	unchanged()

	t.stopAgent(c.node)
	c.startKubeProxy(lab.NFTables)
	t.shows(fairlead(c.node, "status"), "speaker-only", "HostMisconfigured", `run "fairlead cleanup"`)
	t.routed(lb.vip, c.node)

	unchanged = t.watchRoute(lb.vip, c.node)
	t.shows(t.in(c.node, speaker.sandbox, "cleanup"), "Its speaker-only agent still runs")
	t.shows(fairlead(c.node, "status"), "is in sync", "!HostMisconfigured")
	t.shows(func() (string, error) { return c.node.Run("sh", "-c", "nft list tables; ipvsadm -Sn") },
		"kube-proxy", "!fairlead", "!-A")
	for _, family := range lab.Families {
		t.Must(lab.Eventually(labtest.Patience, dc.Client.Connects(lb.front(family), lab.Within(silence))))
	}
	unchanged()
}
