package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
)

const (
	// othersRules are like the kubelet's and a CNI's.
	othersRules = `iptables-restore --noflush <<END
*filter
:KUBE-KUBELET-CANARY - [0:0]
:cni-input - [0:0]
-A INPUT -j cni-input
COMMIT
END
ipset -exist create cni-pods hash:ip`
	proxyState = `iptables-save; ip6tables-save; ipset list -n; nft list tables; ip -br address`
	// dropOthersState leaves nothing of any proxy but Fairlead.
	dropOthersState = `for family in ip ip6; do for table in nat filter mangle kube-proxy; do
		echo "add table $family $table; delete table $family $table"; done; done | nft -f -; ` +
		`ip link del kube-dummy-if 2>/dev/null || true`
)

// canary is node1 on its way from one proxy to another, with traffic running.
type canary struct {
	test
	node    *lab.Node
	near    *lab.Pod
	client  *lab.Pod
	cluster balanced
	local   balanced
	// paths go from a pod, the node and outside to every kind of frontend.
	paths []trip
}

type trip struct {
	from *lab.Host
	to   netip.AddrPort
}

// beginCanary leaves node1 with Services, and with no proxy at all.
func beginCanary(tt *testing.T) canary {
	t := begin(tt)
	near, far := t.twoPods()
	c := canary{test: t, node: dc.Nodes[0], near: near, client: t.Pod(dc.Nodes[0])}
	c.cluster = t.steered(newLoadBalancer(cluster), near.Ready(), far.Ready())
	c.local = t.steered(newLoadBalancer(local), near.Ready(), far.Ready())
	for _, family := range lab.Families {
		c.paths = append(c.paths,
			trip{c.client.Host, c.cluster.clusterIP(family)}, trip{c.client.Host, c.local.front(family)},
			trip{c.node.Host, c.cluster.clusterIP(family)},
			trip{dc.Client, c.cluster.front(family)}, trip{dc.Client, c.local.front(family)},
			trip{dc.Client, c.cluster.nodePort(c.node, family, lab.TCP)})
	}
	t.stopAgent(c.node)
	_, err := c.node.Fairlead("cleanup")
	t.Must(err)
	t.Cleanup(func() {
		t.stopAgent(c.node)
		t.shell(c.node.Host, dropOthersState)
	})
	return c
}

func (c canary) startKubeProxy(mode lab.ProxyMode) *lab.Agent {
	c.Helper()
	proxy := c.track(c.node.StartKubeProxy(mode))
	c.Must(lab.Eventually(5*labtest.Patience, func() error {
		response, err := c.node.Get(netip.MustParseAddrPort("127.0.0.1:10249"), "/metrics")
		const synced = "\nkubeproxy_sync_proxy_rules_last_timestamp_seconds{"
		if err == nil && strings.Count(response.Body, synced) < len(lab.Families) {
			err = errors.New("kube-proxy has not synced both families")
		}
		return err
	}))
	return proxy
}

// startKubeRouter waits for the end of its first sync. It serves before that, but then refuses for a moment: its
// firewall learns the Services' addresses before their ports.
func (c canary) startKubeRouter() *lab.Agent {
	c.Helper()
	proxy := c.track(c.node.StartKubeRouter())
	frontend := c.cluster.clusterIP(lab.IPv4)
	entry := fmt.Sprintf("%s,tcp:%d", frontend.Addr(), frontend.Port())
	c.Must(lab.Eventually(5*labtest.Patience, func() error {
		_, err := c.node.Run("ipset", "test", "kube-router-svip-prt", entry)
		return err
	}))
	return proxy
}

// track waits until another proxy serves every path, and ends it with the test.
func (c canary) track(proxy *lab.Agent, err error) *lab.Agent {
	c.Helper()
	c.Must(err)
	c.Defer(func() error {
		if proxy.Exited() {
			return nil
		}
		return proxy.Kill()
	})
	for _, p := range c.paths {
		c.Must(lab.Eventually(5*labtest.Patience, p.from.Connects(p.to, lab.Within(silence))))
	}
	return proxy
}

// load opens a connection on each path, and goes on making new ones.
// The function that it returns asserts that none failed.
func (c canary) load() (lossless func()) {
	c.Helper()
	var conns []*lab.Conn
	for _, p := range c.paths {
		conn, _ := c.open(p.from, lab.TCP, p.to)
		conns = append(conns, conn)
	}
	resent, next := c.synRetransmits(), 0
	stream := lab.StartStream(c.Context(), func() error {
		next++
		p := c.paths[next%len(c.paths)]
		if err := p.from.Connects(p.to)(); err != nil {
			return fmt.Errorf("%s to %s: %w", p.from.Name, p.to, err)
		}
		return nil
	})
	c.Cleanup(func() { stream.Stop() })
	return func() {
		c.Helper()
		c.Must(stream.Await(labtest.Patience, 2*len(c.paths)))
		tally := stream.Stop()
		c.Logf("new connections: %s; SYNs sent again: %d", tally, c.synRetransmits()-resent)
		if len(tally.Lost) > 0 {
			c.Errorf("new connections failed: %s", tally)
		}
		for i, conn := range conns {
			if _, err := conn.Ask(); err != nil {
				c.Errorf("the open connection from %s to %s: %v", c.paths[i].from.Name, c.paths[i].to, err)
			}
		}
	}
}

func (c canary) synRetransmits() (total int) {
	for _, host := range []*lab.Host{c.client.Host, c.node.Host, dc.Client} {
		count, err := host.SynRetransmits()
		c.Must(err)
		total += count
	}
	return total
}

// takeOver waits until the agent has removed the other proxy, and asserts that it removed no more.
func (c canary) takeOver(agent *lab.Agent) {
	c.Helper()
	running[c.node] = &runningAgent{Agent: agent}
	c.Must(agent.WaitReady())
	c.Must(lab.Eventually(3*labtest.Patience, func() error {
		if !strings.Contains(agent.Log(), "Nothing of the previous proxy is left") {
			return errors.New("the takeover is not over")
		}
		return nil
	}))
	state := c.shell(c.node.Host, proxyState)
	for line := range strings.Lines(state) {
		line = strings.ReplaceAll(line, localroute.Anchor.String()+"/32", "")
		kubelets := strings.Contains(line, "KUBE-KUBELET-CANARY") || strings.Contains(line, "KUBE-FIREWALL")
		if strings.Contains(line, "KUBE-") && !kubelets ||
			strings.Contains(line, "kube-proxy") ||
			strings.Contains(line, "kube-router") ||
			strings.Contains(line, "--vdir") ||
			strings.HasPrefix(line, "kube-") && strings.Contains(line, "/") {
			c.Errorf("left over: %s", line)
		}
	}
	for _, others := range []string{"KUBE-KUBELET-CANARY", "-A INPUT -j cni-input", "cni-pods"} {
		if !strings.Contains(state, others) {
			c.Errorf("%q is gone from:\n%s", others, state)
		}
	}
	if log := agent.Log(); strings.Contains(log, "repairing") || strings.Contains(log, "PortConflict") {
		c.Errorf("the takeover was not clean:\n%s", log)
	}
}

// canaryPods returns the Pods of manifests/examples/canary: the agent's and the shell's.
func (t test) canaryPods() (agent, shell corev1.PodSpec) {
	t.Helper()
	t.install()
	text, err := dc.Cluster.Kubectl(t.Context(), "kustomize", "../manifests/examples/canary")
	t.Must(err)
	documents := strings.Split(text, "\n---\n")
	index := slices.IndexFunc(documents, func(d string) bool { return strings.Contains(d, "\nkind: DaemonSet") })
	var daemonSet appsv1.DaemonSet
	var pod corev1.Pod
	t.Must(errors.Join(
		yaml.UnmarshalStrict([]byte(documents[index]), &daemonSet),
		yaml.UnmarshalStrict([]byte(t.read("manifests/examples/canary/node-shell.yaml")), &pod),
		yaml.UnmarshalStrict([]byte(t.read("manifests/examples/canary/keep-off.yaml")), new(appsv1.DaemonSet))))
	if spec := daemonSet.Spec.Template.Spec; spec.NodeSelector["fairlead.io/proxy"] != "fairlead" || !spec.HostPID {
		t.Errorf("the canary has the selector %v, and hostPID %t", spec.NodeSelector, spec.HostPID)
	}
	return daemonSet.Spec.Template.Spec, pod.Spec
}

// in runs fairlead to its end in a sandbox.
func (t test) in(node *lab.Node, sandbox lab.Sandbox, args ...string) func() (string, error) {
	return func() (string, error) {
		process, err := node.StartIn(sandbox, lab.Binary(), args...)
		if err != nil {
			return "", err
		}
		err = process.Wait(labtest.Patience)
		return process.Log(), err
	}
}

// TestMigrationFromKubeProxy follows docs/tasks/from-kube-proxy.md, and does the kubelet's part itself.
func TestMigrationFromKubeProxy(tt *testing.T) {
	c := beginCanary(tt)
	t, node := c.test, c.node
	agentPod, shellPod := t.canaryPods()
	container, shell := agentPod.Containers[0], t.sandboxIn(shellPod, shellPod.Containers[0], node)
	doomed := t.Service(dc.NewService(corev1.ServiceTypeNodePort, lab.TCP), c.near.Ready())
	proxy := c.startKubeProxy(lab.IPVS)
	t.shell(node.Host, othersRules)

	start := func() (*lab.Agent, error) {
		return node.StartAgentIn(t.sandboxIn(agentPod, container, node), container.Args...)
	}
	early, err := start()
	t.Must(err)
	t.refuses(early.Process, nil, "kube-proxy is still running", "stop it first")
	findings, _ := t.in(node, shell, "doctor")()
	t.shows(func() (string, error) { return findings, nil },
		"other proxy FAIL kube-proxy is still running", "addresses on kube-ipvs0", "!10256 is in use")

	lossless := c.load()
	t.Must(proxy.Kill())
	// The cluster moves on while no proxy runs.
	// The undo may find nothing: kube-proxy deletes what it does not know.
	t.alter(node.Host, "ipvsadm -A -t 198.18.0.1:80", "ipvsadm -D -t 198.18.0.1:80 2>/dev/null || true")
	t.Must(dc.Cluster.UpdateService(t.Context(), doomed, func(s *corev1.Service) {
		s.Spec.Type, s.Spec.Ports[0].Port, s.Spec.Ports[0].NodePort = corev1.ServiceTypeClusterIP, 81, 0
	}))
	old := lab.ClusterIPs(doomed).AddrPort(lab.IPv4, lab.ServicePort)
	moved := lab.ClusterIPs(doomed).AddrPort(lab.IPv4, 81)
	const tables = "ipvsadm -Sn; nft list tables; ip route show table local; ls /run/fairlead"
	before := t.shell(node.Host, tables)
	t.shows(t.in(node, shell, append(container.Args, "--dry-run")...),
		fmt.Sprint(old, "/tcp - virtual server rr none"),
		fmt.Sprint(moved, "/tcp default/", doomed.Name, " virtual server none rr"),
		"!"+c.cluster.clusterIP(lab.IPv4).String(), "OTHER PROGRAMS 198.18.0.1:80/tcp", "iptables-nft chains",
		fmt.Sprint(c.local.vip.V6, " default/", c.local.Name, " advertised 10.0.1.1"))
	if after := t.shell(node.Host, tables); after != before {
		t.Errorf("a dry run changed\n%s\nto\n%s", before, after)
	}

	noneElsewhere := c.watchLocalRoutes()
	agent, err := start()
	t.Must(err)
	c.takeOver(agent)
	lossless()
	noneElsewhere()
	c.anchorIsInert()
	t.reaches(c.client.Host, lab.TCP, moved, c.near)
	t.shows(func() (string, error) {
		return node.Run("sh", "-c", "ipvsadm -Sn | grep -e ^-A | grep -v flag-3")
	}, "-A -t 198.18.0.1:80", "!10.", "!fd00", "!203.")
	if _, err := node.VirtualServer(lab.TCP, old); !errors.Is(err, lab.ErrNoServer) {
		t.Errorf("the virtual server at %s: got %v, want it gone", old, err)
	}
	t.shows(t.in(node, shell, "status"), "is in sync", "!previous proxy")
}

func TestLongMigrationFromTheOthers(tt *testing.T) {
	for name, start := range map[string]func(canary) *lab.Agent{
		"iptables":    func(c canary) *lab.Agent { return c.startKubeProxy(lab.IPTables) },
		"nftables":    func(c canary) *lab.Agent { return c.startKubeProxy(lab.NFTables) },
		"kube-router": canary.startKubeRouter,
	} {
		tt.Run(name, func(tt *testing.T) {
			c := beginCanary(tt)
			if name == "kube-router" {
				c.paths = c.paths[:len(c.paths)/2] // in this lab it serves only some of the IPv6 paths
			}
			proxy := start(c)
			c.shell(c.node.Host, othersRules)
			early, err := c.node.StartAgent()
			c.Must(err)
			c.refuses(early.Process, nil, "is still running")

			lossless := c.load()
			c.Must(proxy.Kill())
			agent, err := c.node.StartAgent()
			c.Must(err)
			c.takeOver(agent)
			lossless()
			c.shows(func() (string, error) {
				return c.node.Run("sh", "-c", "ipvsadm -Sn | grep -e ^-A | grep -v flag-3 || true")
			}, "!-A")
		})
	}
}
