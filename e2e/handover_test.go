package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

const (
	heldPerRouter = 300
	probeInterval = 100 * time.Millisecond

	tookOver   = "Took over the node"
	handedOver = "Handed the node over"
	tookBack   = "taking the lock back"
	gaveUp     = "Leaving the node to the previous agent"
)

// upgradeScene has a Cluster VIP on every node and a Local one on the first alone, at both routers.
type upgradeScene struct {
	fabric
	everywhere, alone balanced
}

func beginUpgradeScene(tt *testing.T, withRestartAndBFD bool) upgradeScene {
	tt.Helper()
	f := beginFabric(tt)
	var ours string
	if withRestartAndBFD {
		ours = ", bfd: {}, gracefulRestart: {time: 60s}"
		f.birdSessions("bfd on;", "bfd on;", "bfd on;")
		f.frrSessions("neighbor nodes bfd")
	} else {
		f.frrSessions()
	}
	f.peer("tor", toBIRD+ours)
	f.peer("tor2", toFRR+ours)
	pod := f.Pod(dc.Nodes[0])
	s := upgradeScene{
		fabric:     f,
		everywhere: f.balance(newLoadBalancer(cluster), f.VIP(), pod.Ready()),
		alone:      f.balance(newLoadBalancer(local), f.VIP(), pod.Ready()),
	}
	if withRestartAndBFD {
		f.awaitSteady(s.everywhere.vip)
	}
	s.awaitRoutes()
	return s
}

func (s upgradeScene) awaitRoutes() {
	s.Helper()
	s.routedByBoth(s.everywhere.vip, dc.Nodes...)
	s.routedByBoth(s.alone.vip, dc.Nodes[0])
	s.announced(s.alone, dc.Nodes[0])
}

// harm is what the network has noticed.
type harm struct {
	brokenUnderBIRD, brokenUnderFRR, failedProbes, routeChanges int
	sessionsFlapped                                             bool
}

// watch holds connections through each router and probes every node. The function that it returns ends that.
func (s upgradeScene) watch() (stop func() harm) {
	s.Helper()
	var fronts []netip.AddrPort
	for _, family := range lab.Families {
		fronts = append(fronts, s.everywhere.front(family), s.alone.front(family))
	}
	var held []*lab.Held
	var talking []*lab.Stream
	for _, client := range []*lab.Host{dc.Client, s.Client} {
		conns, err := client.Hold(heldPerRouter, fronts...)
		s.Must(err)
		s.Defer(conns.Close)
		held = append(held, conns)
		talking = append(talking, lab.StartStream(s.Context(), func() error {
			conns.Broken()
			time.Sleep(time.Second)
			return nil
		}))
	}
	probes := []*lab.Stream{s.probe(dc.Nodes[0].AddrPort(lab.IPv6, s.alone.healthPort()))}
	for _, node := range dc.Nodes {
		probes = append(probes, s.probe(node.AddrPort(lab.IPv4, lab.HealthzPort)))
	}
	changes := s.countChanges(s.everywhere.vip, s.alone.vip)
	sessions := s.sessionCounts()

	return func() harm {
		s.Helper()
		for _, stream := range talking {
			stream.Stop()
		}
		h := harm{brokenUnderBIRD: len(held[0].Broken()), brokenUnderFRR: len(held[1].Broken())}
		var sent int
		for _, probe := range probes {
			s.Must(probe.Await(labtest.Patience, 2))
			tally := probe.Stop()
			sent += tally.Sent
			h.failedProbes += len(tally.Lost)
			if len(tally.Lost) > 0 {
				s.Log(tally)
			}
		}
		h.routeChanges = int(changes.Load())
		h.sessionsFlapped = !maps.Equal(sessions, s.sessionCounts())
		s.Logf("Of %d connections through each router, and %d probes: %+v", heldPerRouter, sent, h)
		return h
	}
}

func (s upgradeScene) probe(at netip.AddrPort) *lab.Stream {
	next := time.Now()
	return lab.StartStream(s.Context(), func() error {
		time.Sleep(time.Until(next))
		next = time.Now().Add(probeInterval)
		response, err := dc.Balancer.Get(at, "/healthz")
		if err == nil && response.Status != http.StatusOK {
			err = fmt.Errorf("%s says %d", at, response.Status)
		}
		return err
	})
}

var frrFlaps = regexp.MustCompile(`Connections established \d+; dropped \d+|Session (up|down) events: \d+`)

// sessionCounts has the routers' own counts of sessions that came up or went down.
func (s upgradeScene) sessionCounts() map[string]int {
	s.Helper()
	counts := s.ups()
	for daemon, command := range map[string]string{"bgpd": "show bgp neighbors", "bfdd": "show bfd peers counters"} {
		output, err := s.Router.Command(daemon, command)
		s.Must(err)
		for _, line := range frrFlaps.FindAllString(output, -1) {
			counts[line]++
		}
	}
	return counts
}

func (s upgradeScene) harmless(h harm) {
	s.Helper()
	if h != (harm{}) {
		s.Errorf("the network noticed: %+v", h)
	}
}

// startBeside starts a second agent on a node. It ends with the test, unless it has become the node's.
func (t test) startBeside(node *lab.Node, args ...string) *lab.Agent {
	t.Helper()
	agent, err := node.StartAgent(args...)
	t.Must(err)
	t.Defer(func() error {
		if current := running[node]; current != nil && current.Agent == agent {
			return nil
		}
		return agent.Kill()
	})
	return agent
}

func (t test) terminate(agent *lab.Agent) {
	t.Helper()
	t.Must(agent.Signal(syscall.SIGTERM))
	t.Must(agent.Wait(labtest.Patience))
}

// loggedAgain waits until an agent has logged text more often than so far.
func (t test) loggedAgain(agent *lab.Agent, text string) (wait func()) {
	before := strings.Count(agent.Log(), text)
	return func() {
		t.Helper()
		t.Eventually(func() error {
			if strings.Count(agent.Log(), text) == before {
				return fmt.Errorf("the agent on %s has not logged %q again", agent.Node.Name, text)
			}
			return nil
		})
	}
}

// upgrade does what a DaemonSet with maxSurge does to a node.
func (t test) upgrade(node *lab.Node) {
	t.Helper()
	old := running[node]
	next := t.startBeside(node, old.args...)
	t.logged(next, tookOver)
	running[node] = &runningAgent{next, old.args}
	t.terminate(old.Agent)
}

// restartInstead is the control: the old agent goes first, and a Pod takes a while to come.
func (s upgradeScene) restartInstead(node *lab.Node) harm {
	s.Helper()
	stop := s.watch()
	s.stopAgent(node)
	s.routed(s.alone.vip)
	time.Sleep(2 * time.Second) // for each connection to be used
	s.startAgent(node, fabricFlags)
	s.awaitRoutes()
	return stop()
}

func TestHandoverLosesNothing(tt *testing.T) {
	s := beginUpgradeScene(tt, false)
	stop := s.watch()
	for _, node := range dc.Nodes {
		s.upgrade(node)
	}
	s.harmless(stop())

	// The sessions work both ways in their new processes.
	s.setEndpoints(s.alone.Service)
	s.routedByBoth(s.alone.vip)
	s.setEndpoints(s.alone.Service, s.Pod(dc.Nodes[0]).Ready())
	s.awaitRoutes()

	h := s.restartInstead(dc.Nodes[0])
	if h.brokenUnderBIRD == 0 || h.brokenUnderFRR == 0 || h.failedProbes == 0 || !h.sessionsFlapped {
		s.Errorf("the control must lose under both routers: %+v", h)
	}
}

func TestLongHandoverLosesNothingWithGracefulRestartAndBFD(tt *testing.T) {
	s := beginUpgradeScene(tt, true)
	stop := s.watch()
	for _, node := range dc.Nodes {
		s.upgrade(node)
	}
	s.harmless(stop())

	// FRR keeps the routes of an agent that restarts. BIRD does not, since BFD goes down.
	h := s.restartInstead(dc.Nodes[0])
	if h.brokenUnderBIRD == 0 || h.failedProbes == 0 || !h.sessionsFlapped {
		s.Errorf("the control must lose under BIRD: %+v", h)
	}
}

func TestLongHandoverLeavesBFDWatching(tt *testing.T) {
	s := beginUpgradeScene(tt, true)
	node := dc.Nodes[0]
	s.upgrade(node)
	s.shows(fairlead(node, "status", "-o", "json"), `"bfd": "Up"`, `!"bfd": "Down"`)
	restore, err := dc.Router.Silence(node)
	s.Must(err)
	s.Defer(restore)
	s.logged(running[node].Agent, "BFD finds the path to the router broken")
}

func TestLongHandoverThatFailsLeavesTheOldAgentServing(tt *testing.T) {
	s := beginUpgradeScene(tt, false)
	node := dc.Nodes[0]
	old := running[node].Agent
	stop := s.watch()

	s.Log("It cannot reach the API server.")
	next := s.startBeside(node, slices.Concat(fabricFlags, []string{"--master=https://192.0.2.1:1"})...)
	s.logged(next, "standing by")
	time.Sleep(2 * time.Second) // that it asks for nothing shows only with time
	s.terminate(next)

	s.Log("It fails when it has the lock.")
	resumed := s.loggedAgain(old, tookBack)
	next = s.startBeside(node, slices.Concat(fabricFlags, []string{"--ipvs-scheduler=twos"})...)
	resumed()
	if err := next.Wait(labtest.Patience); err == nil || !strings.Contains(next.Log(), "ip_vs_twos") {
		s.Errorf("it ended with %v:\n%s", err, next.Log())
	}

	s.Log("It is killed when it has the lock.")
	resumed = s.loggedAgain(old, tookBack)
	removed := s.balance(newLoadBalancer(local), s.VIP(), s.Pod(node).Ready())
	s.announced(removed, node)
	added := balanced{newLoadBalancer(local), s.VIP()}
	s.killInFirstPass(node, func() {
		s.Service(added.Service, s.Pod(node).Ready())
		s.Must(dc.Cluster.SetIngress(s.Context(), added.Service, added.vip.V4, added.vip.V6))
		// The old agent writes nothing now, but still withdraws.
		s.Must(dc.Cluster.SetEndpoints(s.Context(), removed.Service))
		s.withdrawn(removed, node)
		s.routed(added.vip)
	})
	resumed()
	s.announced(added, node)

	s.Log("It is rolled back when it has the node.")
	next = s.startBeside(node, fabricFlags...)
	s.logged(next, tookOver)
	s.terminate(next)
	s.logged(next, handedOver)
	s.harmless(stop())
	s.shows(fairlead(node, "status"), "is in sync")
}

// killInFirstPass starts an agent that hangs when it has the lock, and kills it after the cluster has changed.
func (s upgradeScene) killInFirstPass(node *lab.Node, change func()) {
	s.Helper()
	// Only an agent that starts its speaker reads this file, and a pipe with no writer makes it wait.
	const record = "/run/fairlead/bgp-sessions"
	s.shell(node.Host, fmt.Sprintf("mv %s %[1]s.aside; mkfifo %[1]s", record))
	next := s.startBeside(node, fabricFlags...)
	s.Eventually(func() error { return opensPipe(next.PID()) })
	s.shell(node.Host, fmt.Sprintf("mv %s.aside %[1]s", record))
	s.Must(next.Signal(syscall.SIGSTOP))
	change()
	s.Must(next.Kill())
}

func TestLongHandoverToAWrongASNumberIsUndone(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	old := running[node].Agent
	lb := t.balance(newLoadBalancer(local), t.VIP(), t.Pod(node).Ready())
	t.announced(lb, node)
	routes := t.logRoutes()
	health := t.logHealth(node.AddrPort(lab.IPv4, lb.healthPort()))
	withFlags := func(own, routers string) []string {
		return []string{"--cluster-asn", own, "--peer-router-ips", dc.Router.V4.String(), "--peer-router-asns", routers}
	}

	t.Log("The router's number is known to be wrong, so no session ends for it.")
	next := t.startBeside(node, withFlags("64512", "65009")...)
	t.logged(next, "has the AS number 65000, and its settings say 65009")
	t.logged(old, "it gave up")
	t.terminate(next)
	if changes := routes.changesTo(lb.vip.V4); len(changes) > 0 {
		t.Errorf("the route changed: %v", changes)
	}

	t.Log("Only the router can say that our own is wrong.")
	resumed := t.loggedAgain(old, tookBack)
	next = t.startBeside(node, withFlags("64999", "65000")...)
	t.logged(next, "expects another AS number than 64999")
	t.logged(next, gaveUp)
	resumed()
	t.announced(lb, node)
	changes := routes.changesTo(lb.vip.V4)
	t.Logf("The route was away for %s", changes[len(changes)-1].At.Sub(changes[0].At).Round(time.Millisecond))

	t.Log("A third agent takes over, and the second stays out.")
	t.upgrade(node)
	time.Sleep(2 * time.Second) // that it stays out shows only with time
	if n := strings.Count(next.Log(), "Taking over"); n != 1 || next.Exited() {
		t.Errorf("it has tried %d times:\n%s", n, next.Log())
	}
	if health.unavailable.Load()+health.other.Load() > 0 {
		t.Errorf("the health port said %s", health)
	}
}

// The old agent goes on with a peer's last good settings, which a new one cannot know.
func TestHandoverWithAPeerThatHasBecomeUnusableIsRefused(tt *testing.T) {
	f := beginFabric(tt)
	node := dc.Nodes[0]
	f.birdSessions(fmt.Sprintf("password %q;", password), "", "")
	f.secret("tor", password)
	f.peer("tor", on(node)+toBIRD+", passwordSecret: {name: tor}")
	lb := f.balance(newLoadBalancer(local), f.VIP(), f.Pod(node).Ready())
	f.routed(lb.vip, node)
	changes := f.countChanges(lb.vip)

	reported := f.loggedAgain(running[node].Agent, "keeps its last good settings")
	f.secret("tor", "")
	reported()
	resumed := f.loggedAgain(running[node].Agent, tookBack)
	next := f.startBeside(node, fabricFlags...)
	f.logged(next, "it would end the session with router 10.0.1.1; BGPPeer tor")
	resumed()
	f.terminate(next)
	f.shows(fairlead(node, "status"), "is in sync")
	if changes.Load() > 0 {
		f.Errorf("%d routes changed", changes.Load())
	}
}

func TestLongHandoverIsUndoneWhenTheNewAgentDies(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	lb := t.balance(newLoadBalancer(local), t.VIP(), t.Pod(node).Ready())
	next := t.startBeside(node, dc.Router.PeerFlags()...)
	t.logged(next, tookOver)
	cleanup, err := node.Start(lab.Binary(), "cleanup")
	t.refuses(cleanup, err, "another Fairlead agent")
	t.Must(next.Kill())
	// The Pod stays Ready from the first answer on, long before the agent has synced.
	var first lab.Response
	t.Eventually(func() (err error) {
		first, err = dc.Balancer.Get(node.AddrPort(lab.IPv4, lab.HealthzPort), "/readyz")
		return err
	})
	if first.Status != http.StatusOK {
		t.Errorf("/readyz said %d", first.Status)
	}
	t.logged(running[node].Agent, "The agent in charge has gone")
	t.announced(lb, node)
}

func TestLongHandoverWaitsForTheRelease(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	args := append(dc.Router.PeerFlags(), "--bgp-graceful-restart")
	t.stopAgent(node)
	released, err := node.StartAgentFrom(lab.ReleasedBinary(), args...)
	t.Must(err)
	running[node] = &runningAgent{Agent: released}
	lb := t.balance(newLoadBalancer(local), t.VIP(), t.Pod(node).Ready())
	t.announced(lb, node)
	held, err := dc.Client.Hold(heldPerRouter, lb.front(lab.IPv4), lb.front(lab.IPv6))
	t.Must(err)
	t.Defer(held.Close)
	routes := t.logRoutes()

	next := t.startBeside(node, args...)
	_, err = node.Fairlead("started", "--timeout=1m")
	t.Must(err)
	t.logged(next, "cannot hand over")
	t.stopAgent(node)
	running[node] = &runningAgent{next, args}
	t.logged(next, "The BGP session is up")
	t.awaitAgents()
	t.announced(lb, node)
	t.Must(errors.Join(held.Broken()...))
	if changes := routes.changesTo(lb.vip.V4, lb.vip.V6); len(changes) > 0 {
		t.Errorf("the routes changed: %v", changes)
	}
}

func TestLongNewSettingsKeepTheRoutesUnderGracefulRestart(tt *testing.T) {
	s := beginUpgradeScene(tt, true)
	edit := func(options string, holdSeconds int) harm {
		stop := s.watch()
		spec := fmt.Sprintf(", bfd: {}, holdTime: %ds%s", holdSeconds, options)
		s.peer("tor", toBIRD+spec)
		s.peer("tor2", toFRR+spec)
		s.awaitSessionsWith(holdSeconds)
		s.awaitSteady(s.everywhere.vip)
		return stop()
	}
	if h := edit(", gracefulRestart: {time: 60s}", 33); h != (harm{sessionsFlapped: true}) {
		s.Errorf("only the sessions may end: %+v", h)
	}
	if h := edit("", 36); h.routeChanges == 0 {
		s.Errorf("the control, without graceful restart, must lose routes: %+v", h)
	}
}

func TestLongHandoverOfASignedIPv6Session(tt *testing.T) {
	f := beginFabric(tt)
	node := dc.Nodes[0]
	session := birdSession(node.Name, node.V6, lab.NodeASN, fmt.Sprintf("password %q; bfd on;", password))
	f.Must(dc.Router.Configure(lab.RouterConfig{Sessions: session}))
	f.secret("tor", password)
	f.peer("tor", on(node)+`address: "fd00:1::1", asn: 65000, bfd: {}, holdTime: 3s, passwordSecret: {name: tor}`)
	lb := f.balance(newLoadBalancer(local), f.VIP(), f.Pod(node).Ready())
	f.routedIn(lb.vip.V6, node)
	f.shows(bird("show bfd sessions"), "0.300 0.900")
	changes := f.countChanges(lb.vip)
	ups := f.ups()

	f.upgrade(node)
	time.Sleep(4 * time.Second) // that the KEEPALIVEs go on shows only after the hold time
	if changes.Load() > 0 || !maps.Equal(ups, f.ups()) {
		f.Errorf("%d routes changed, and the sessions went from %v to %v", changes.Load(), ups, f.ups())
	}
	f.shows(fairlead(node, "status", "-o", "json"), `"bfd": "Up"`)
}
