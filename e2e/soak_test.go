package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

var (
	soakTime     = flag.Duration("soak", 10*time.Second, "how long TestLongSoak runs")
	soakHandBack = flag.Bool("soak-hand-back", true, "false is TestLongSoak's control, which must lose connections")
)

const profilingPort = 6060

// soak is churn, faults, drains, rolls and upgrades around a Service that nothing changes.
type soak struct {
	test
	random *rand.Rand
	flags  []string
	stable balanced
	// wiping is odd while a fault has taken the Service's state from some node.
	wiping atomic.Int64
	held   map[*lab.Node]*lab.Conn
	usage  [][3]int // of the last node's agent, which is never replaced
}

// unwiped is the node whose state no fault removes, so that connections can idle there for the whole run.
func unwiped() *lab.Node { return dc.Nodes[1] }

func TestLongSoak(tt *testing.T) {
	t := newTest(tt)
	t.hideSecondRack()
	t.setKey(dc.Nodes[0], agentKey)
	flags := []string{
		"--bgp-graceful-restart",
		fmt.Sprint("--profiling-port=", profilingPort),
		"--agent-key-file=" + keyFile(dc.Nodes[0]),
		fmt.Sprint("--hand-back=", *soakHandBack),
	}
	s := &soak{
		test:   begin(tt, flags...),
		random: rand.New(rand.NewPCG(*seed, 1)),
		flags:  flags,
		held:   map[*lab.Node]*lab.Conn{},
	}
	s.Defer(func() error { // or BIRD would keep these agents' routes for the next test
		for _, node := range dc.Nodes {
			s.stopAgent(node)
		}
		_, err := dc.Router.Command(`restart "node*"`)
		return err
	})
	s.stable = s.balance(newLoadBalancer(cluster), s.VIP(), s.Pod(dc.Nodes[0]).Ready(), s.Pod(dc.Nodes[1]).Ready())
	s.routed(s.stable.vip, dc.Nodes...)
	streams := []*lab.Stream{
		s.stream(dc.Client, s.stable.front(lab.IPv4)),
		s.stream(s.Pod(dc.Nodes[1]).Host, s.stable.clusterIP(lab.IPv6)),
	}
	for _, node := range dc.Nodes {
		s.held[node], _ = s.open(node.Host, lab.TCP, s.stable.clusterIP(lab.IPv4))
	}
	survived := s.idle(unwiped())
	long, allLasted := s.holdLongLived()
	churn := s.newChurn(*seed)
	stop := churn.start()

	faults := map[string]int{}
	deadline := time.Now().Add(*soakTime)
	for time.Now().Before(deadline) && !s.Failed() || len(s.usage) < 3 {
		faults[s.strike(dc.Nodes[s.random.IntN(len(dc.Nodes))], long)]++
		for node, conn := range s.held {
			if _, err := conn.Ask(); err != nil {
				s.Fatalf("the connection held on %s, after %v: %v", node.Name, faults, err)
			}
		}
		s.sample(dc.Nodes[len(dc.Nodes)-1])
		time.Sleep(time.Second)
	}
	s.Must(stop())
	s.Log("faults:", faults)
	allLasted()
	for _, stream := range streams {
		s.lossless(stream)
	}
	survived()
	s.levelsOff()
	churn.finish()
	for _, node := range dc.Nodes {
		s.equalsFreshAgent(node)
	}
}

// stream excuses a connection that was under way during a wipe.
func (s *soak) stream(from *lab.Host, to netip.AddrPort) *lab.Stream {
	return lab.StartStream(s.Context(), func() error {
		before := s.wiping.Load()
		if err := from.Connects(to)(); before%2 == 0 && s.wiping.Load() == before {
			return err
		}
		return nil
	})
}

// idle opens connections that send nothing, not even a keepalive, until the function that it returns is called.
func (s *soak) idle(node *lab.Node) (survived func()) {
	begun, pod, conns := time.Now(), s.Pod(node), map[trip]*lab.Conn{}
	for _, family := range lab.Families {
		for _, way := range []trip{
			{pod.Host, s.stable.clusterIP(family)},
			{node.Host, s.stable.front(family)},
			{dc.Client, s.stable.nodePort(node, family, lab.TCP)},
		} {
			conns[way], _ = s.open(way.from, lab.TCP, way.to)
		}
	}
	return func() {
		s.Logf("%d connections have idled for %s", len(conns), time.Since(begun).Round(time.Second))
		for way, conn := range conns {
			if _, err := conn.Ask(); err != nil {
				s.Errorf("the idle connection from %s to %s: %v", way.from.Name, way.to, err)
			}
		}
	}
}

// strike makes one fault, waits until it is over, and returns its name.
func (s *soak) strike(node *lab.Node, long *longLived) string {
	pause := func() { time.Sleep(time.Duration(s.random.Int64N(int64(3 * time.Second)))) }
	wipes := []string{"nft flush ruleset", "ipvsadm --clear", "ip link del kube-ipvs0"}
	isSampled := node == dc.Nodes[len(dc.Nodes)-1]
	switch kind := s.random.IntN(15); {
	case kind >= 13:
		long.drain(node, pause)
		return "drain"
	case kind >= 11 && !isSampled:
		s.upgrade(node)
		return "upgrade"
	case kind >= 9:
		long.roll(node)
		return "roll"
	case kind < len(wipes) && node != unwiped():
		long.spare(node, func() { s.wipe(node, wipes[kind]) })
		return wipes[kind]
	case kind < 6 && !isSampled:
		s.Must(running[node].Kill())
		pause()
		s.startAgent(node, append(dc.Router.PeerFlags(), s.flags...))
		s.awaitAgents()
		s.logged(running[node].Agent, "The BGP session is up")
		s.shows(bird("show protocols all "+node.Name), "Established", "!restart active")
		return "kill -9"
	case kind < 7:
		s.Must(running[node].Signal(syscall.SIGSTOP))
		pause()
		s.Must(running[node].Signal(syscall.SIGCONT))
		return "pause"
	}
	s.shell(node.Host, "nft 'table ip away { chain out { type filter hook output priority 0; "+
		"ip daddr 192.0.2.1 meta l4proto tcp reject with tcp reset; }; }'")
	pause()
	s.shell(node.Host, "nft delete table ip away")
	return "API server away"
}

func (s *soak) wipe(node *lab.Node, command string) {
	s.wiping.Add(1)
	defer s.wiping.Add(1)
	s.shell(node.Host, command)
	s.settle() // the barrier is in IPVS, so the repair is under way
	// The node's own connections work without its VIPs' routes, and so do not show whether those are back.
	s.shows(func() (string, error) { return node.Run("ip", "-6", "route", "show", "table", "local", "proto", "214") },
		s.stable.vip.V6.String()+" ")
	s.Eventually(func() error {
		_, err := node.Run("nft", "get", "element", "inet", "fairlead", "vips4", "{ "+s.stable.vip.V4.String()+" }")
		for _, family := range lab.Families {
			err = errors.Join(
				err,
				node.Connects(s.stable.front(family), lab.Within(silence))(),
				node.Connects(s.stable.clusterIP(family), lab.Within(silence))(),
			)
		}
		return err
	})
	s.settle()
	s.routed(s.stable.vip, dc.Nodes...)
	s.held[node], _ = s.open(node.Host, lab.TCP, s.stable.clusterIP(lab.IPv4))
}

func (s *soak) sample(node *lab.Node) {
	usage, err := running[node].Usage()
	s.Must(err)
	profiler := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), profilingPort)
	profile, err := node.Get(profiler, "/debug/pprof/goroutine?debug=1")
	s.Must(err)
	var goroutines int
	_, err = fmt.Sscanf(profile.Body, "goroutine profile: total %d", &goroutines)
	s.Must(err)
	s.usage = append(s.usage, [3]int{usage.AnonymousBytes >> 20, goroutines, usage.Descriptors})
}

// levelsOff compares the median of the last third with that of the middle one.
// The slack covers the Services that come and go.
func (s *soak) levelsOff() {
	third := len(s.usage) / 3
	for i, what := range []string{"MiB", "goroutines", "descriptors"} {
		var medians [3]int
		for part := range medians {
			var values []int
			for _, sample := range s.usage[part*third:][:third] {
				values = append(values, sample[i])
			}
			slices.Sort(values)
			medians[part] = values[third/2]
		}
		s.Logf("%s, by thirds of the run: %v", what, medians)
		if medians[2] > medians[1]+[]int{6, 20, 10}[i] {
			s.Errorf("the agent's %s keep growing", what)
		}
	}
}
