package e2e

import (
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// BIRD and FRR take the end of BFD for a failure, even when it is said with AdminDown.
func TestLongRemovingBFDLeavesARouteAtAllTimes(tt *testing.T) {
	// With its default wait, BIRD would keep a node out for a minute after a failure.
	const birdByDefault = "bfd on; error wait time 60, 300;"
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
