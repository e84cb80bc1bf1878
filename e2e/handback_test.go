package e2e

import (
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// move is a change of a VIP's next hops, in which every pod goes on serving.
type move struct {
	name string
	// prepare returns a Service that is routed, and the steps that move its connections.
	prepare func(f fabric) (balanced, []func())
}

var moves = []move{
	{"Local: scale from 2 nodes to 3", func(f fabric) (balanced, []func()) {
		lb, pods := f.localOn(dc.Nodes[:2]...)
		return lb, []func(){func() {
			f.setEndpoints(lb.Service, pods[0].Ready(), pods[1].Ready(), f.Pod(dc.Nodes[2]).Ready())
			f.routedByBoth(lb.vip, dc.Nodes...)
		}}
	}},
	{"Local: a node's last pod starts terminating", func(f fabric) (balanced, []func()) {
		lb, pods := f.localOn(dc.Nodes[:2]...)
		return lb, []func(){func() {
			f.setEndpoints(lb.Service, pods[0].Terminating(), pods[1].Ready())
			f.routedByBoth(lb.vip, dc.Nodes[1])
		}}
	}},
	{"Local: roll two replicas across nodes", func(f fabric) (balanced, []func()) {
		lb, old := f.localOn(dc.Nodes[:2]...)
		third, first := f.Pod(dc.Nodes[2]), f.Pod(dc.Nodes[0])
		step := func(nodes []*lab.Node, endpoints ...lab.Endpoint) func() {
			return func() {
				f.setEndpoints(lb.Service, endpoints...)
				f.routedByBoth(lb.vip, nodes...)
			}
		}
		ends := []*lab.Node{dc.Nodes[0], dc.Nodes[2]}
		return lb, []func(){
			step(dc.Nodes, old[0].Ready(), old[1].Ready(), third.Ready()),
			step(dc.Nodes[1:], old[0].Terminating(), old[1].Ready(), third.Ready()),
			step(dc.Nodes, old[0].Terminating(), old[1].Ready(), third.Ready(), first.Ready()),
			step(ends, old[0].Terminating(), old[1].Terminating(), third.Ready(), first.Ready()),
		}
	}},
	{"drain", func(f fabric) (balanced, []func()) {
		lb, _ := f.localOn(dc.Nodes...)
		return lb, []func(){func() {
			f.setDrained(dc.Nodes[0], true)
			f.routedByBoth(lb.vip, dc.Nodes[1:]...)
		}}
	}},
	{"undo a drain", func(f fabric) (balanced, []func()) {
		lb, _ := f.localOn(dc.Nodes...)
		f.setDrained(dc.Nodes[0], true)
		f.routedByBoth(lb.vip, dc.Nodes[1:]...)
		return lb, []func(){func() {
			f.setDrained(dc.Nodes[0], false)
			f.routedByBoth(lb.vip, dc.Nodes...)
		}}
	}},
	{"Cluster: drain a node that has no pod", func(f fabric) (balanced, []func()) {
		lb := f.balance(newLoadBalancer(cluster), f.VIP(), f.Pod(dc.Nodes[0]).Ready(), f.Pod(dc.Nodes[2]).Ready())
		f.routedByBoth(lb.vip, dc.Nodes...)
		return lb, []func(){func() {
			f.setDrained(dc.Nodes[1], true)
			f.routedByBoth(lb.vip, dc.Nodes[0], dc.Nodes[2])
		}}
	}},
}

// localOn returns a Local Service that both routers send to a pod on each of the nodes.
func (f fabric) localOn(nodes ...*lab.Node) (balanced, []*lab.Pod) {
	f.Helper()
	var pods []*lab.Pod
	var endpoints []lab.Endpoint
	for _, node := range nodes {
		pod := f.Pod(node)
		pods = append(pods, pod)
		endpoints = append(endpoints, pod.Ready())
	}
	lb := f.balance(newLoadBalancer(local), f.VIP(), endpoints...)
	f.routedByBoth(lb.vip, nodes...)
	return lb, pods
}

// brokenBy counts the connections through each router that a move breaks. Each is used after every step.
func (f fabric) brokenBy(m move, count int) map[string]int {
	lb, steps := m.prepare(f)
	held := map[string]*lab.Held{"BIRD": f.holdAt(dc.Client, count, lb.vip), "FRR": f.holdAt(f.Client, count, lb.vip)}
	broken := map[string]int{}
	for _, step := range steps {
		step()
		for router, connections := range held {
			broken[router] = len(connections.Broken())
		}
	}
	f.Logf("broken of %d: %v", count, broken)
	return broken
}

// eachMove runs every move as a subtest, under one set of agents and sessions.
func (f fabric) eachMove(count int, check func(f fabric, router string, broken int)) {
	for _, m := range moves {
		f.Run(m.name, func(tt *testing.T) {
			f := f.within(tt)
			for router, broken := range f.brokenBy(m, count) {
				check(f, router, broken)
			}
		})
	}
}

func TestHandBackKeepsEveryMovedConnection(tt *testing.T) {
	beginHandBack(tt).eachMove(heldPerRouter, func(f fabric, router string, broken int) {
		if broken > 0 {
			f.Errorf("%d connections through %s broke", broken, router)
		}
	})
}

func TestWithoutHandBackEveryMoveBreaksConnections(tt *testing.T) {
	beginHandBack(tt, "--hand-back=false").eachMove(heldPerRouter, func(f fabric, router string, broken int) {
		if broken == 0 {
			f.Errorf("the control lost no connection through %s", router)
		}
	})
}
