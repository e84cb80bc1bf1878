package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
)

// otherSpeaker is a BIRD on a node that announces a pod's addresses, as Calico's does.
type otherSpeaker struct {
	fabric
	node *lab.Node
	pods lab.Addrs
	bird *lab.Process
}

// beginOtherSpeaker ends the node's agent with the test, since an agent remembers that speaker.
func beginOtherSpeaker(tt *testing.T) *otherSpeaker {
	f := beginFabric(tt)
	s := &otherSpeaker{fabric: f, node: dc.Nodes[0], pods: f.VIP()}
	f.Cleanup(func() { f.stopAgent(s.node) })
	return s
}

const (
	// withRouter has the node's one session with the router.
	withRouter = `protocol bgp tor {
		local as 64512; neighbor 10.0.1.1 as 65000; connect delay time 1; error wait time 1, 1; graceful restart on;
		ipv4 { import none; export all; }; ipv6 { import none; export all; };
	}`
	// meshOnly listens, and has no session with the router.
	meshOnly = "protocol bgp mesh { local as 64512; neighbor 10.0.1.12 as 64512; passive on; ipv4; }"
)

func (s *otherSpeaker) start(sessions string, args ...string) {
	s.Helper()
	config := filepath.Join(s.TempDir(), "bird.conf")
	text := fmt.Sprintf(`router id %s; log stderr all; protocol device {}
		protocol static { ipv4; route %s blackhole; }
		protocol static { ipv6; route %s blackhole; }
		%s`, s.node.V4, lab.Single(s.pods.V4), lab.Single(s.pods.V6), sessions)
	s.Must(os.WriteFile(config, []byte(text), 0o600))
	bird, err := s.node.Start("bird", append(args, "-f", "-c", config, "-s", config+".sock")...)
	s.Must(err)
	s.bird = bird
	s.Defer(func() error {
		if s.Failed() {
			s.Log("the node's BIRD:", bird.Log())
		}
		return bird.Kill()
	})
	s.shows(func() (string, error) { return s.node.Run("ss", "-Hltn") }, ":179 ")
}

func (s *otherSpeaker) statusShows(texts ...string) {
	s.Helper()
	s.shows(func() (string, error) {
		response, err := s.node.GetAdmin("/status")
		return response.Body, err
	}, texts...)
}

func (s *otherSpeaker) dryRun() (string, error) {
	args := []string{"run", "--dry-run", "--kubeconfig", dc.Cluster.Kubeconfig, "--hostname-override", s.node.Name}
	return s.node.Fairlead(slices.Concat(args, fabricFlags)...)
}

func TestAnotherSpeakerKeepsItsSession(tt *testing.T) {
	s := beginOtherSpeaker(tt)
	node := s.node
	second := netip.MustParseAddr("10.0.1.31")
	s.Must(dc.Router.Configure(lab.RouterConfig{
		Sessions: birdSession("node1", node.V4, lab.NodeASN, "graceful restart on;") +
			birdSession("second", second, lab.NodeASN, ""),
	}))
	s.start(withRouter)
	s.routed(s.pods, node)
	changes := s.countChanges(s.pods)
	lb := s.balance(newLoadBalancer(local), s.VIP(), s.Pod(node).Ready())

	peer := s.peer("tor", on(node)+toBIRD+", gracefulRestart: {time: 5s}")
	s.event(peer, "SessionFailed", "another BGP speaker on the node has the session from 10.0.1.11")
	s.logged(running[node].Agent, "another BGP speaker")
	s.shows(fairlead(node, "doctor"), "other BGP speaker WARN", "has sessions with 10.0.1.1")

	s.Must(s.bird.Kill())
	s.statusShows("may be restarting")
	s.start(withRouter, "-R") // a graceful restart
	s.statusShows("has the session from")
	s.shows(bird("show protocols all node1"), "Established", "!restart active")

	s.annotateNode(node, "fairlead.io/source-address", "10.0.1.311")
	s.statusShows("source-address cannot be read")
	s.shows(s.dryRun, "source-address cannot be read", "sessions-down", "!is ignored")
	s.shows(fairlead(node, "status"), "no router has its routes")
	s.annotateNode(node, "fairlead.io/source-address", second.String())
	s.statusShows("not dialled, as no link has 10.0.1.31")
	s.routed(lb.vip)
	s.alter(node.Host, "ip addr add 10.0.1.31/24 dev eth0", "ip addr del 10.0.1.31/24 dev eth0")
	s.shows(bird("show route "+lab.Single(lb.vip.V4).String()), "via 10.0.1.31")
	s.statusShows(`"established"`, "!SessionFailed")
	if n := changes.Load(); n > 0 {
		s.Errorf("the router changed the pods' routes %d times", n)
	}

	// The control: told to, the agent takes the session, and the pods' routes go.
	s.stopAgent(node)
	s.annotateNode(node, "fairlead.io/source-address", node.V4.String())
	s.startAgent(node, append(slices.Clone(fabricFlags), "--bgp-yield-to=none"))
	s.Eventually(func() error {
		if changes.Load() == 0 {
			return fmt.Errorf("the routes to %s have stayed", s.pods.V4)
		}
		return nil
	})
}

// It runs the guide's own configurations.
func TestVIPsGoThroughTheNodesOwnBIRD(tt *testing.T) {
	s := beginOtherSpeaker(tt)
	// As under Calico, BIRD also writes the kernel's table.
	const kernel = "protocol kernel { ipv4 { export where source = RTS_BGP; }; }\n"
	example := func(language string) string {
		return manual.Root("..").Blocks(tt, "docs/other-speakers.md", "## Peer with the node's own BIRD", language)[0]
	}
	s.start(withRouter + kernel + example("bird"))
	s.apply(example("yaml"))
	pod := s.Pod(s.node)
	lb := s.balance(newLoadBalancer(local), s.VIP(), pod.Ready())

	s.routed(lb.vip, s.node)
	for _, family := range lab.Families {
		s.reaches(dc.Client, lab.TCP, lb.front(family), pod)
		s.reaches(s.node.Host, lab.TCP, lb.front(family), pod)
	}
	s.statusShows("!SessionFailed")
	s.setEndpoints(lb.Service)
	s.routed(lb.vip)
	s.routed(s.pods, s.node)
}

func TestListenerHoldsBackOnlyASessionThatWasNotOurs(tt *testing.T) {
	s := beginOtherSpeaker(tt)
	node := s.node
	lb := s.balance(newLoadBalancer(local), s.VIP(), s.Pod(node).Ready())
	s.start(meshOnly)
	s.peer("tor", on(node)+toBIRD)

	s.stopAgent(node)
	s.shell(node.Host, "rm /run/fairlead/bgp-sessions")
	release, err := node.StartAgentFrom(lab.ReleasedBinary(), fabricFlags...)
	s.Must(err)
	running[node] = &runningAgent{Agent: release}
	s.routed(lb.vip, node)
	s.stopAgent(node)
	s.routed(lb.vip)
	s.startAgent(node, fabricFlags)
	s.routed(lb.vip, node)
	s.statusShows("the session is up, but another BGP speaker")
	s.shows(s.dryRun, "advertised", "!SessionFailed")

	s.stopAgent(node)
	s.shell(node.Host, ": >/run/fairlead/bgp-sessions") // as after a reboot
	s.shows(s.dryRun, "listens on port 179", "sessions-down")
	s.startAgent(node, fabricFlags)
	s.statusShows("another BGP speaker on the node listens on port 179")
	s.routed(lb.vip)
	s.startAgent(node, append(slices.Clone(fabricFlags), "--bgp-yield-to=session"))
	s.routed(lb.vip, node)
}
