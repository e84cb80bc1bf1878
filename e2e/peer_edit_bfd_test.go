package e2e

import (
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// birdByDefault keeps a node out after a failure for a minute, which is longer than a test waits.
const birdByDefault = "bfd on; error wait time 60, 300;"

// BIRD and FRR take the end of BFD for a failure, even when it is said with AdminDown.
func TestLongRemovingBFDLeavesARouteAtAllTimes(tt *testing.T) {
	e := peerEdit{fabric: beginFabric(tt)}
	e.birdSessions(birdByDefault, birdByDefault, birdByDefault)
	e.frrSessions("neighbor nodes bfd")
	first, second := e.Pod(dc.Nodes[0]), e.Pod(dc.Nodes[1])
	e.everywhere = e.balance(newLoadBalancer(cluster), e.VIP(), first.Ready())
	e.onTwo = e.balance(newLoadBalancer(local), e.VIP(), first.Ready(), second.Ready())
	if routes := e.routesLostByRemovingBFD(); len(routes) > 0 {
		e.Errorf("these routes went for a while: %v", routes)
	}

	// The control: the release ends BFD on every node at once.
	for _, node := range dc.Nodes {
		e.stopAgent(node)
		release, err := node.StartAgentFrom(lab.ReleasedBinary(), fabricFlags...)
		e.Must(err)
		running[node] = &runningAgent{Agent: release}
	}
	e.birdSessions("bfd on;", "bfd on;", "bfd on;")
	e.awaitAgents()
	routes := e.routesLostByRemovingBFD()
	e.Logf("the release lost %v", routes)
	if len(routes) == 0 {
		e.Error("the control lost no route, so the test proves nothing")
	}
}

func TestLongHandoverToAnAgentWithoutBFDIsNoFailure(tt *testing.T) {
	f := beginFabric(tt)
	node := dc.Nodes[0]
	f.birdSessions(birdByDefault)
	f.startAgent(node, append(dc.Router.PeerFlags(), "--enable-bfd"))
	f.awaitAgents()
	lb := f.balance(newLoadBalancer(local), f.VIP(), f.Pod(node).Ready())
	f.routedIn(lb.vip.V4, node)
	f.shows(bird("show bfd sessions"), node.V4.String()+" rack Up")

	old := running[node]
	next := f.startBeside(node, dc.Router.PeerFlags()...)
	f.logged(next, tookOver)
	running[node] = &runningAgent{next, dc.Router.PeerFlags()}
	f.terminate(old.Agent)
	f.shows(bird("show bfd sessions"), "! Up ")
	f.shows(bird("show protocols "+node.Name), "Established")
	f.routedIn(lb.vip.V4, node)
}

func (e peerEdit) routesLostByRemovingBFD() map[lostRoute]bool {
	e.Helper()
	// The multiplier keeps a busy machine from breaking the path.
	const withBFD = ", bfd: {multiplier: 20}"
	e.peer("tor", toBIRD+withBFD)
	e.peer("tor2", toFRR+withBFD)
	e.awaitHoldTime(90)
	for _, node := range dc.Nodes {
		e.shows(bird("show bfd sessions"), node.V4.String()+" rack Up")
		e.shows(e.frr("bfdd", "show bfd peer "+node.V4.String()), "Status: up")
	}

	lost := e.watchForLostRoutes()
	e.peer("tor", toBIRD)
	e.peer("tor2", toFRR)
	e.shows(bird("show bfd sessions"), "! Up ")
	e.shows(e.frr("bfdd", "show bfd peers"), "!Status: up")
	e.awaitHoldTime(90)
	return lost()
}
