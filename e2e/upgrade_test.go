package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// upgrade is a node under traffic whose agent gets replaced.
type upgrade struct {
	test
	node *lab.Node
	// The router is told to send clusterLB to the node, and learns localLB from it, under graceful restart.
	clusterLB, localLB balanced
	// The release has a route for an external IP, and this build has none. That is all that either may write.
	externalIP lab.Addrs
	client     *lab.Pod

	// served streams must be answered. The outsider's must not.
	served   map[string]*lab.Stream
	outsider *lab.Stream
	// resent counts, for each way through source ranges, the first datagrams that had to be sent again.
	resent map[string]*atomic.Int32

	tap          *writeTap
	entries      []string
	routeChanges atomic.Int32
}

func TestUpgradeAndRollbackLoseAndWriteNothing(tt *testing.T) {
	u := &upgrade{test: begin(tt), node: dc.Nodes[0]}
	u.wipe(u.node)
	u.createServices()
	u.start(lab.ReleasedBinary())
	u.routed(u.localLB.vip, u.node)
	u.watch()
	u.startTraffic()

	u.replaceAgent("the upgrade", lab.Binary(), kernelWrites{"delete a route": 2})
	u.replaceAgent("a restart", lab.Binary(), nil)
	// The release flushes the rules that intercept an external IP before it writes that one's route.
	u.stopTrafficTo("an external IP")
	u.replaceAgent("the rollback", lab.ReleasedBinary(), kernelWrites{"put a route": 2})
	if tt.Failed() {
		return
	}
	u.controlIdleWrites()
	u.controlColdStart()
}

func (u *upgrade) createServices() {
	u.client = u.Pod(u.node)
	var admitted []string
	for _, family := range lab.Families {
		admitted = append(admitted, lab.Single(dc.Client.Addr(family)).String(), u.node.PodCIDR(family).String())
	}

	// The two share no pod, since IPVS confuses one client port that reaches one pod through two frontends.
	near, far := u.twoPods()
	service := newLoadBalancer(cluster)
	service.Spec.LoadBalancerSourceRanges = admitted
	u.clusterLB = u.offer(service, near.Ready(), far.Ready(), u.Pod(u.node).Terminating())
	u.Steer(u.clusterLB.vip, u.node)

	service = newLoadBalancer(local)
	service.Spec.LoadBalancerSourceRanges = admitted
	service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
	u.localLB = u.offer(service, u.Pod(u.node).Ready(), u.Pod(u.node).Ready())

	u.externalIP = u.VIP()
	service = dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP, lab.UDP)
	service.Spec.ExternalIPs = []string{u.externalIP.V4.String(), u.externalIP.V6.String()}
	u.Service(service, u.Pod(u.node).Ready(), u.Pod(dc.Nodes[2]).Ready())
	u.Steer(u.externalIP, u.node)

	// These two carry no traffic, but have entries of other shapes.
	service = dc.NewService(corev1.ServiceTypeNodePort, lab.TCP)
	service.Annotations = map[string]string{"fairlead.io/scheduler": "mh"}
	u.Service(service, near.Ready(), far.NotReady())
	u.Service(dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP))
}

// start returns when the agent has made its first pass, and the router has had all its routes.
func (u *upgrade) start(program string) *lab.Agent {
	u.Helper()
	// On a busy machine, an emulated restart can outlast the default time.
	args := append(dc.Router.PeerFlags(), "--bgp-graceful-restart", "--bgp-graceful-restart-time=10m")
	agent, err := u.node.StartAgentFrom(program, args...)
	u.Must(err)
	running[u.node] = &runningAgent{Agent: agent} // with no args, so that no other test keeps it
	u.Must(agent.WaitReady())
	u.logged(agent, "Finished the first pass")
	u.logged(agent, "The BGP session is up")
	u.shows(bird("show protocols all "+u.node.Name), "Established", "!restart active")
	return agent
}

func (u *upgrade) watch() {
	u.entries = u.listEntries()
	u.tap = u.tapWrites(u.node)
	vips := []netip.Addr{u.clusterLB.vip.V4, u.clusterLB.vip.V6, u.localLB.vip.V4, u.localLB.vip.V6}
	u.routed(u.clusterLB.vip, dc.Nodes...)
	u.Must(dc.Router.WatchRoutes(u.Context(), func(change lab.RouteChange) {
		if slices.Contains(vips, change.VIP) {
			u.routeChanges.Add(1)
		}
	}))
}

// listEntries returns the node's IPVS entries, VIP routes and records, a line each.
// It leaves out the external IP's route, and the record that takes its place.
func (u *upgrade) listEntries() []string {
	u.Helper()
	const command = `ipvsadm -Sn; ls /run/fairlead/servers
		ip -4 route show table local proto 214; ip -6 route show table local proto 214`
	migrates := func(line string) bool {
		words := strings.Fields(strings.ReplaceAll(line, "_", " "))
		return slices.Contains(words, u.externalIP.V4.String()) || slices.Contains(words, u.externalIP.V6.String())
	}
	return slices.DeleteFunc(slices.Sorted(strings.Lines(u.shell(u.node.Host, command))), migrates)
}

// frontendAt gives a frontend's address in a family and a protocol.
type frontendAt func(lab.Family, lab.Protocol) netip.AddrPort

func anyProtocol(at func(lab.Family) netip.AddrPort) frontendAt {
	return func(family lab.Family, _ lab.Protocol) netip.AddrPort { return at(family) }
}

func (u *upgrade) nodePortOf(lb balanced) frontendAt {
	return func(family lab.Family, protocol lab.Protocol) netip.AddrPort {
		return lb.nodePort(u.node, family, protocol)
	}
}

// way is how one client reaches one Service.
type way struct {
	name         string
	client       *lab.Host
	at           frontendAt
	sourceRanges bool
}

func (u *upgrade) startTraffic() {
	external := func(family lab.Family) netip.AddrPort { return u.externalIP.AddrPort(family, lab.ServicePort) }
	// Each client reaches each Service in one way only, for the same reason that they share no pod.
	ways := []way{
		{"a ClusterIP", u.client.Host, anyProtocol(u.clusterLB.clusterIP), false},
		{"a Cluster NodePort", dc.Balancer, u.nodePortOf(u.clusterLB), false},
		{"a Cluster load balancer IP", dc.Client, anyProtocol(u.clusterLB.front), true},
		{"a Local NodePort", dc.Balancer, u.nodePortOf(u.localLB), false},
		{"a Local load balancer IP", dc.Client, anyProtocol(u.localLB.front), true},
		{"a Local load balancer IP, from a pod", u.client.Host, anyProtocol(u.localLB.front), true},
		{"an external IP", dc.Client, anyProtocol(external), false},
		{"an external IP, from a pod", u.client.Host, anyProtocol(external), false},
	}
	u.served = map[string]*lab.Stream{}
	u.resent = map[string]*atomic.Int32{}
	requests := map[string][]func() error{}
	for _, w := range ways {
		u.resent[w.name] = new(atomic.Int32)
		fresh, held := "new connections to "+w.name, "open connections to "+w.name
		for _, family := range lab.Families {
			for _, protocol := range []lab.Protocol{lab.TCP, lab.UDP} {
				to := w.at(family, protocol)
				requests[fresh] = append(requests[fresh], u.connect(w, protocol, to))
				requests[held] = append(requests[held], u.hold(w.client, protocol, to))
			}
		}
	}
	for name, inTurn := range requests {
		u.served[name] = u.startInTurn(inTurn)
	}

	var refused []func() error
	for _, family := range lab.Families {
		refused = append(refused, keptOut(u.clusterLB.front(family)), keptOut(u.localLB.front(family)))
	}
	u.outsider = u.startInTurn(refused)
	u.awaitTraffic()
}

// connect returns a request on a new connection.
//
// The release flushes and refills its sets when it starts. While the kernel commits that, the set of source ranges
// admits nobody, so a first packet can be dropped. TCP sends it again by itself, and here so does UDP.
func (u *upgrade) connect(w way, protocol lab.Protocol, to netip.AddrPort) func() error {
	resent := u.resent[w.name]
	return func() error {
		conn, err := w.client.Open(protocol, to)
		if err != nil {
			return err
		}
		_, err = conn.Ask()
		if w.sourceRanges && protocol == lab.UDP && errors.Is(err, lab.ErrTimeout) {
			resent.Add(1)
			_, err = conn.Ask()
		}
		return errors.Join(err, conn.Close())
	}
}

// hold opens a connection, and returns a request on it. That fails if the pod or the source that it sees changes.
func (u *upgrade) hold(client *lab.Host, protocol lab.Protocol, to netip.AddrPort) func() error {
	u.Helper()
	conn, _ := u.open(client, protocol, to)
	first, err := conn.Ask()
	u.Must(err)
	return func() error {
		reply, err := conn.Ask()
		if err == nil && reply != first {
			return fmt.Errorf("%s to %s went from %+v to %+v", protocol, to, first, reply)
		}
		return err
	}
}

// keptOut returns a request from outside the source ranges, which fails unless it is dropped.
func keptOut(to netip.AddrPort) func() error {
	return func() error {
		reply, err := dc.Balancer.Ask(lab.TCP, to, lab.Within(silence/2))
		if errors.Is(err, lab.ErrTimeout) {
			return nil
		}
		return errors.Join(fmt.Errorf("%s did not drop an outsider, who got %+v", to, reply), err)
	}
}

// startInTurn makes one stream of several requests.
func (u *upgrade) startInTurn(requests []func() error) *lab.Stream {
	// So many streams at full speed would leave the agent little of an emulated CPU.
	const pause = 100 * time.Millisecond
	turn := 0
	stream := lab.StartStream(u.Context(), func() error {
		time.Sleep(pause)
		turn++
		return requests[turn%len(requests)]()
	})
	u.Cleanup(func() { stream.Stop() })
	return stream
}

func (u *upgrade) stopTrafficTo(frontend string) {
	for name, stream := range u.served {
		if strings.Contains(name, frontend) {
			stream.Stop()
			delete(u.served, name)
		}
	}
}

// awaitTraffic waits until each stream has made each of its requests anew.
func (u *upgrade) awaitTraffic() {
	u.Helper()
	const requests = 4 + 1 // one may have been under way
	goals := map[*lab.Stream]int{u.outsider: u.outsider.Tally().Sent + requests}
	for _, stream := range u.served {
		goals[stream] = stream.Tally().Sent + requests
	}
	for stream, goal := range goals {
		u.Must(stream.Await(labtest.Patience, goal-stream.Tally().Sent))
	}
}

func (u *upgrade) replaceAgent(step, program string, wantWrites kernelWrites) {
	u.stopAgent(u.node)
	u.awaitTraffic()
	agent := u.start(program)
	// Twice, which takes seconds, so that a repair by the agent's first audits would show too.
	u.awaitTraffic()
	u.awaitTraffic()

	sent := 0
	for name, stream := range u.served {
		tally := stream.Tally()
		sent += tally.Sent
		if len(tally.Lost) > 0 {
			u.Errorf("after %s, %s: %s", step, name, tally)
		}
	}
	u.Logf("after %s: %d requests so far", step, sent)
	for name, resent := range u.resent {
		count := resent.Swap(0)
		switch {
		case count == 1 && program == lab.ReleasedBinary():
			u.Logf("%s dropped a first datagram to %s", step, name)
		case count > 0:
			u.Errorf("%s dropped %d first datagrams to %s", step, count, name)
		}
	}
	if tally := u.outsider.Tally(); len(tally.Lost) > 0 {
		u.Errorf("after %s, the source ranges: %s", step, tally)
	}
	if changes := u.routeChanges.Load(); changes > 0 {
		u.Errorf("after %s, the router has changed the VIPs' routes %d times", step, changes)
	}
	if writes := u.tap.take(); !maps.Equal(writes, wantWrites) {
		u.Errorf("%s asked the kernel to %v, want %v", step, writes, wantWrites)
	}
	if diff := cmp.Diff(u.entries, u.listEntries()); diff != "" {
		u.Errorf("%s changed the node's entries:\n%s", step, diff)
	}
	counts := fmt.Sprintf(`"ipvsWrites":0,"routeWrites":%d,`, wantWrites["put a route"]+wantWrites["delete a route"])
	if line := firstPassLine(agent); !strings.Contains(line, counts) {
		u.Errorf("after %s, the agent logged %s", step, line)
	}
}

func firstPassLine(agent *lab.Agent) string {
	for line := range strings.Lines(agent.Log()) {
		if strings.Contains(line, "Finished the first pass") {
			return line
		}
	}
	return ""
}

// controlIdleWrites shows that the tap sees even the writes that change nothing.
func (u *upgrade) controlIdleWrites() {
	at := u.clusterLB.clusterIP(lab.IPv4)
	u.shell(u.node.Host, fmt.Sprintf(`ipvsadm -E -t %s -s rr -b flag-3
		ip route replace table local $(ip route show table local %s)`, at, at.Addr()))
	if diff := cmp.Diff(u.entries, u.listEntries()); diff != "" {
		u.Errorf("the control changed the node's entries:\n%s", diff)
	}
	want := kernelWrites{"set a virtual server": 1, "put a route": 1}
	if writes := u.tap.take(); !maps.Equal(writes, want) {
		u.Errorf("the tap saw %v of the control's %v", writes, want)
	}
}

// controlColdStart is an upgrade that starts from nothing. It must show as loss and as writes.
func (u *upgrade) controlColdStart() {
	u.wipe(u.node)
	for name, stream := range u.served {
		u.Eventually(func() error {
			if len(stream.Tally().Lost) == 0 {
				return fmt.Errorf("the control lost no %s", name)
			}
			return nil
		})
	}
	u.tap.take() // those of the cleanup

	u.startAgent(u.node, dc.Router.PeerFlags())
	u.awaitAgents()
	agent := running[u.node].Agent
	u.logged(agent, "Finished the first pass")
	if line := firstPassLine(agent); strings.Contains(line, `Writes":0`) {
		u.Errorf("the control's agent logged %s", line)
	}
	writes := u.tap.take()
	u.Logf("the control asked the kernel to %v", writes)
	if writes["add a virtual server"] == 0 || writes["add a real server"] == 0 || writes["put a route"] == 0 {
		u.Error("the tap missed the control's writes")
	}
	// That start need not move a route: BIRD drops the ones that it kept a moment after the session is up, unless they
	// have come again by then. An exit without graceful restart must.
	u.logged(agent, "The BGP session is up")
	u.shows(bird("show protocols all "+u.node.Name), "Established", "!restart active")
	u.stopAgent(u.node)
	u.Eventually(func() error {
		if u.routeChanges.Load() == 0 {
			return errors.New("the control changed no route of the router")
		}
		return nil
	})
}
