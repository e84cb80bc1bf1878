package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// peerEdit is three nodes that peer with BIRD and FRR, a Cluster VIP, and a Local one on two of them.
type peerEdit struct {
	fabric
	everywhere, onTwo balanced
}

func TestPeerEditLeavesARouteAtAllTimes(tt *testing.T) {
	e := peerEdit{fabric: beginHandBack(tt)}
	first, second := e.Pod(dc.Nodes[0]), e.Pod(dc.Nodes[1])
	e.everywhere = e.balance(newLoadBalancer(cluster), e.VIP(), first.Ready())
	e.onTwo = e.balance(newLoadBalancer(local), e.VIP(), first.Ready(), second.Ready())
	e.setHoldTime(30)
	e.awaitHoldTime(30)

	lost := e.watchForLostRoutes()
	brokenInTheGap := e.holdThroughAGap()
	e.setHoldTime(33)
	last := dc.Nodes[2]
	e.logged(running[last].Agent, "waits for this node's turn")
	e.shows(func() (string, error) { return last.Fairlead("status") },
		"the session with 10.0.1.1 waits for this node's turn, at 20")
	if broken := brokenInTheGap(); broken != [2]int{} {
		e.Errorf("%v connections broke, through BIRD and FRR", broken)
	}
	e.awaitHoldTime(33)
	if routes := lost(); len(routes) > 0 {
		e.Errorf("these routes went for a while: %v", routes)
	}
	e.shows(func() (string, error) { return last.Fairlead("status") }, "established", "!waits")

	// The control: the release ends every node's session at once.
	for _, node := range dc.Nodes {
		e.stopAgent(node)
		release, err := node.StartAgentFrom(lab.ReleasedBinary(), fabricFlags...)
		e.Must(err)
		running[node] = &runningAgent{Agent: release}
	}
	e.awaitAgents()
	e.awaitHoldTime(33)
	lost = e.watchForLostRoutes()
	brokenInTheGap = e.holdThroughAGap()
	e.setHoldTime(36)
	broken := brokenInTheGap()
	e.Logf("the release broke %v of %d connections, through BIRD and FRR", broken, heldPerRouter)
	if min(broken[0], broken[1]) == 0 {
		e.Error("the control broke no connection, so the test proves nothing")
	}
	e.awaitHoldTime(36)
	routes := lost()
	e.Logf("the release lost %v", routes)
	for _, router := range e.routers() {
		if !routes[lostRoute{router.Name, e.onTwo.vip.V4}] {
			e.Errorf("the control lost no route at %s, so the test proves nothing", router.Name)
		}
	}
}

// holdThroughAGap keeps the last node from dialling, so that the gap between its sessions lasts until every
// connection has been used in it. The function that it returns does that, and counts the broken ones by router.
func (e peerEdit) holdThroughAGap() func() (broken [2]int) {
	last := dc.Nodes[2]
	var held [2]*lab.Held
	for i, client := range []*lab.Host{dc.Client, e.Client} {
		held[i] = e.holdAt(client, heldPerRouter, e.everywhere.vip)
	}
	e.alter(last.Host, "nft 'table inet gap { chain out { type filter hook output priority 0; "+
		"tcp dport 179 tcp flags syn reject with tcp reset; }; }'", "nft add table inet gap; nft delete table inet gap")
	return func() (broken [2]int) {
		e.routedByBoth(e.everywhere.vip, dc.Nodes[:2]...)
		for i, connections := range held {
			broken[i] = len(connections.Broken())
		}
		e.shell(last.Host, "nft delete table inet gap")
		return broken
	}
}

func (e peerEdit) routers() []*lab.Gateway {
	return []*lab.Gateway{dc.Router.Gateway, e.Router.Gateway}
}

// setHoldTime makes an edit that needs new sessions, and that each router shows.
func (e peerEdit) setHoldTime(seconds int) {
	e.Helper()
	e.peer("tor", fmt.Sprintf("%s, holdTime: %ds", toBIRD, seconds))
	e.peer("tor2", fmt.Sprintf("%s, holdTime: %ds", toFRR, seconds))
}

// awaitHoldTime waits until every session has the hold time, and both routers have every route.
func (e peerEdit) awaitHoldTime(seconds int) {
	e.Helper()
	e.awaitSessionsWith(seconds)
	e.routedByBoth(e.everywhere.vip, dc.Nodes...)
	e.routedByBoth(e.onTwo.vip, dc.Nodes[:2]...)
}

func (f fabric) awaitSessionsWith(holdSeconds int) {
	f.Helper()
	for _, node := range dc.Nodes {
		f.shows(bird("show protocols all "+node.Name), "Established", fmt.Sprintf("/%d Keepalive", holdSeconds))
		f.shows(f.frr("bgpd", "show bgp neighbors "+node.V4.String()),
			"BGP state = Established", fmt.Sprintf("Hold time is %d", holdSeconds))
	}
}

type lostRoute struct {
	router string
	vip    netip.Addr
}

func (r lostRoute) String() string { return fmt.Sprint(r.vip, " at ", r.router) }

// watchForLostRoutes notes each VIP that leaves a router's kernel, until the function that it returns is called.
// It looks at IPv4, where a change of next hops is no deletion.
func (e peerEdit) watchForLostRoutes() func() map[lostRoute]bool {
	e.Helper()
	ctx, stop := context.WithCancel(e.Context())
	var mu sync.Mutex
	lost := map[lostRoute]bool{}
	for _, router := range e.routers() {
		e.Must(router.WatchRoutes(ctx, func(change lab.RouteChange) {
			mu.Lock()
			defer mu.Unlock()
			if change.Deleted && (change.VIP == e.everywhere.vip.V4 || change.VIP == e.onTwo.vip.V4) {
				lost[lostRoute{router.Name, change.VIP}] = true
			}
		}))
	}
	return func() map[lostRoute]bool {
		stop()
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(lost)
	}
}
