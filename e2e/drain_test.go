package e2e

import (
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

func drainArgs(args ...string) []string {
	return append([]string{"drain", "--kubeconfig", dc.Cluster.Kubeconfig}, args...)
}

// drainCommand runs fairlead drain on a host that is no node.
func drainCommand(args ...string) func() (string, error) {
	return func() (string, error) { return dc.Balancer.Run(lab.Binary(), drainArgs(args...)...) }
}

// undrainAtTheEnd also covers a test that fails halfway.
func (t test) undrainAtTheEnd(node *lab.Node) {
	t.Helper()
	const undo = `{"metadata": {"annotations": {"fairlead.io/drain": null, "fairlead.io/drain-request": null}}}`
	t.patchNode(node, "{}", undo)
}

func TestDrainWaitsForTheLastConnectionFromOutside(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	t.startAgent(node, append(dc.Router.PeerFlags(),
		"--detect-local-mode=InterfaceNamePrefix", "--pod-interface-name-prefix=pod"))
	t.awaitAgents()
	t.undrainAtTheEnd(node)
	metrics := scrape(node.Host, "/metrics")
	backend, ownPod := t.Pod(node), t.Pod(node)
	lb := t.balance(newLoadBalancer(local), t.VIP(), backend.Ready())
	t.routed(lb.vip, node)
	t.Steer(lb.vip, node)
	t.shows(metrics, "fairlead_node_drained 0", "!fairlead_drain_connections")

	// None of these may count, though all but the last stay open to the end.
	for _, family := range lab.Families {
		t.open(node.Host, lab.TCP, lb.front(family))
		t.open(ownPod.Host, lab.TCP, lb.front(family))
	}
	t.open(dc.Client, lab.UDP, lb.front(lab.IPv4))
	probe, err := dc.Balancer.Dial(lab.TCP, lb.vip.AddrPort(lab.IPv4, lb.healthPort()))
	t.Must(err)
	t.Defer(probe.Close)
	t.Must(t.dial(lab.TCP, lb.front(lab.IPv4)).Finish())

	association := t.dial(lab.SCTP, lb.front(lab.IPv4))
	first, second := t.dial(lab.TCP, lb.front(lab.IPv4)), t.dial(lab.TCP, lb.front(lab.IPv6))
	last := t.dial(lab.TCP, lb.nodePort(node, lab.IPv4, lab.TCP))

	command, err := dc.Balancer.Start(lab.Binary(), drainArgs(node.Name, "--wait")...)
	t.Must(err)
	t.Defer(command.Kill)
	progress := func() (string, error) { return command.Log(), nil }
	t.shows(progress, "Node node1 still carries 4 connections from outside.")
	t.shows(fairlead(node, "status"), "It still carries 4 connections from outside.")
	t.shows(metrics, "fairlead_node_drained 1", "fairlead_drain_connections 4")

	t.Must(association.Close())
	t.Must(first.Finish())
	t.Must(second.Reset())
	t.shows(metrics, "fairlead_drain_connections 1")
	// This outlasts the time that the agent gives the routers, so only the connection holds it back.
	// It also replaces the first command's request.
	t.shows(failing(drainCommand(node.Name, "--wait", "--timeout=7s")),
		"still carries 1 connection", "--timeout has passed")
	if command.Exited() {
		t.Fatalf("the command ended with a connection open: %s", command.Log())
	}
	_, err = last.Ask()
	t.Must(err)

	t.Must(last.Finish())
	t.Must(command.Wait(labtest.Patience))
	t.Logf("the command said:\n%s", command.Log())
	t.shows(progress, "Node node1 carries no connection from outside any more.")
	t.shows(fairlead(node, "status", "-o", "json"), `"drain": { "connections": 0 }`)
	t.shows(metrics, "fairlead_drain_connections 0")
	t.routed(lb.vip)

	// The last answer is still there, and must not pass for one to a new request.
	t.stopAgent(node)
	output, err := drainCommand(node.Name, "--wait", "--timeout=1s")()
	if err == nil || !strings.Contains(output, "the agent on Node node1 has not answered") {
		t.Errorf("with no agent, the command gave %v: %s", err, output)
	}
	t.startAgent(node, dc.Router.PeerFlags())
	t.shows(drainCommand(node.Name, "--undo"), "no longer marked")
	t.routed(lb.vip, node)
	t.shows(metrics, "fairlead_node_drained 0", "!fairlead_drain_connections")
}

// dial opens a connection from the outside client, which the test closes itself.
func (t test) dial(protocol lab.Protocol, to netip.AddrPort) *lab.Conn {
	t.Helper()
	conn, err := dc.Client.Open(protocol, to)
	t.Must(err)
	t.Cleanup(func() { _ = conn.Close() }) // it is closed already, unless the test has failed
	_, err = conn.Ask()
	t.Must(err)
	return conn
}

func TestDrainNamesWhatIsWrong(tt *testing.T) {
	t := newTest(tt)
	t.shows(failing(drainCommand("node99", "--wait")), "there is no Node node99")

	config, err := clientcmd.LoadFromFile(dc.Cluster.Kubeconfig)
	t.Must(err)
	for _, user := range config.AuthInfos {
		user.Impersonate = "nobody"
	}
	file := filepath.Join(t.TempDir(), "kubeconfig")
	t.Must(clientcmd.WriteToFile(*config, file))
	t.shows(failing(drainCommand("node1", "--kubeconfig", file)), "you need the right to patch Nodes")
}
