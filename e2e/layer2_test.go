package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

func TestLayer2(tt *testing.T) {
	s := beginLayer2(tt)
	s.neverAskAgain()
	s.run("under Local only a node with a pod answers", onSegment.testLocal)
	s.run("a dead node's VIP moves, and one node answers after the partition", onSegment.testPartition)
	s.run("the VIP's link is down and the other is up", onSegment.testLinkDown)
	s.run("a busy node is not taken for dead", onSegment.testBusy)
	s.run("planned moves lose no connection", func(s onSegment) { s.testPlannedMoves(s.keeps) })
	s.run("an upgrade moves no VIP", onSegment.testUpgrade)
}

func (s onSegment) testLocal() {
	first, last := s.Pod(dc.Nodes[0]), s.Pod(dc.Nodes[2])
	lb := s.balance(newLayer2Service("subnet", local), vipInOrder(), last.Ready())
	s.answeredBy(lb, dc.Nodes[2])
	reply, err := s.Neighbour.Ask(lab.TCP, lb.front(lab.IPv6))
	s.Must(err)
	if reply.Source.Addr() != s.Neighbour.V6 {
		s.Errorf("the pod saw %s", reply.Source)
	}
	s.shows(fairlead(dc.Nodes[2], "routes"), "this node answers on eth1")

	s.setEndpoints(lb.Service, first.Ready(), last.Ready())
	s.movedTo(lb, dc.Nodes[0])
	s.shows(fairlead(dc.Nodes[2], "routes"), "node1 answers on eth1")

	s.setEndpoints(lb.Service, first.NotReady())
	s.Eventually(func() error { return s.checkAnswers(s.capture, lb.vip) })
}

func (s onSegment) testPartition() {
	lb := s.ownedByFirst()
	s.unplug(dc.Nodes[0])
	s.movedTo(lb, dc.Nodes[1])
	// Both sides have an owner now.
	s.shows(fairlead(dc.Nodes[0], "routes"), "this node answers on eth1")

	s.Must(s.SetPlugged(dc.Nodes[0], true))
	s.movedTo(lb, dc.Nodes[0])
	s.Must(s.checkAnswers(s.capture, lb.vip, dc.Nodes[0]))
}

func (s onSegment) testLinkDown() {
	lb := s.ownedByFirst()
	s.alter(s.Switch, "ip link set node1 down", "ip link set node1 up")
	s.movedTo(lb, dc.Nodes[1])
	s.shows(fairlead(dc.Nodes[0], "status"), "no VIP on eth1, which is down")

	s.shell(s.Switch, "ip link set node1 up")
	s.movedTo(lb, dc.Nodes[0])
}

func (s onSegment) testBusy() {
	lb := s.ownedByFirst()
	agent := running[dc.Nodes[0]]
	stopped := time.Now()
	s.Must(agent.Signal(syscall.SIGSTOP))
	s.Defer(func() error { return agent.Signal(syscall.SIGCONT) })
	time.Sleep(time.Second) // twice the timeout
	err := s.checkAnswers(s.capture, lb.vip, dc.Nodes[0])
	s.Must(agent.Signal(syscall.SIGCONT))
	s.Must(err)

	s.answeredBy(lb, dc.Nodes[0])
	s.onlyClaimedBy(lb.vip, dc.Nodes[0], stopped)
}

// testPlannedMoves opens connections before each move, and has them judged after it.
func (s onSegment) testPlannedMoves(judge func(*lab.Held)) {
	const count = 20
	first, second := s.Pod(dc.Nodes[0]), s.Pod(dc.Nodes[1])
	lb := s.balance(newLayer2Service("subnet", local), vipInOrder(), first.Ready(), second.Ready())
	s.answeredBy(lb, dc.Nodes[0])
	moves := []struct {
		to   *lab.Node
		move func()
	}{
		{dc.Nodes[1], func() { s.setDrained(dc.Nodes[0], true) }},
		{dc.Nodes[0], func() { s.setDrained(dc.Nodes[0], false) }},
		{dc.Nodes[1], func() { s.setEndpoints(lb.Service, first.Terminating(), second.Ready()) }},
	}
	for _, m := range moves {
		held := s.holdAt(s.Neighbour, count, lb.vip)
		m.move()
		s.movedTo(lb, m.to)
		judge(held)
	}
}

func TestLongLayer2PlannedMovesResetWithoutHandBack(tt *testing.T) {
	s := beginLayer2(tt, "--hand-back=false")
	s.testPlannedMoves(s.resets)
}

func (s onSegment) testUpgrade() {
	lb := s.ownedByFirst()
	held := s.holdAt(s.Neighbour, 20, lb.vip)
	begun := time.Now()
	s.upgrade(dc.Nodes[0])
	s.answeredBy(lb, dc.Nodes[0])
	s.onlyClaimedBy(lb.vip, dc.Nodes[0], begun)
	s.keeps(held)
}

func TestLongLayer2Restarts(tt *testing.T) {
	s := beginLayer2(tt, "--layer2-restart-time=20s")
	node := dc.Nodes[0]
	args := running[node].args
	lb := s.ownedByFirst()

	s.run("an agent that is stopped before the next starts moves no VIP", func(s onSegment) {
		begun := time.Now()
		s.stopAgent(node)
		time.Sleep(6 * time.Second) // longer than an agent may be silent unannounced
		s.answeredBy(lb, node)
		s.startAgent(node, args)
		s.shows(fairlead(node, "routes"), "this node answers on eth1")
		s.onlyClaimedBy(lb.vip, node, begun)
	})
	s.run("one that is killed, and stays away, loses its VIPs", func(s onSegment) {
		s.Must(running[node].Kill())
		s.movedTo(lb, dc.Nodes[1])
		s.logged(running[dc.Nodes[1]].Agent, "its agent is silent")
		s.startAgent(node, args)
		s.movedTo(lb, node)
	})
	s.run("a node that dies during a restart is not waited for", func(s onSegment) {
		gaveUp := s.loggedAgain(running[dc.Nodes[1]].Agent, "neither its agent nor its kernel answers")
		s.stopAgent(node)
		s.unplug(node)
		gaveUp()
		s.movedTo(lb, dc.Nodes[1])
	})
}

func TestLongLayer2FailsOverWithoutTheAPIServer(tt *testing.T) {
	s := beginLayer2(tt)
	s.neverAskAgain()
	lb := s.ownedByFirst()
	s.alter(dc.Router.Host, "nft 'table ip away { chain cut { type filter hook forward priority 0; "+
		"tcp dport 6443 reject with tcp reset; }; }'", "nft delete table ip away")
	s.shows(failing(fairlead(dc.Nodes[1], "status")), "the API server has been out of reach")
	s.answeredBy(lb, dc.Nodes[0])
	s.unplug(dc.Nodes[0])
	s.movedTo(lb, dc.Nodes[1])
}
