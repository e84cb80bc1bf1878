package election

import (
	"errors"
	"flag"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"golang.org/x/time/rate"
	"pgregory.net/rapid"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// TestMain fixes the seed. Pass -rapid.seed=0 -rapid.checks=N to search further.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func TestNodesThatStartTogetherShareTheVIPs(t *testing.T) {
	l := newLink(t, 3, 60)
	l.expectOwners(l.nodes...)
	for _, n := range l.nodes {
		counts := n.agent.Counts()
		if counts.Owned < 10 || counts.Members != 2 || counts.VIPs != 60 {
			t.Errorf("%s: %+v", n.Node, counts)
		}
	}
	l.run(time.Minute)
	expect.Equal(t, 0, len(l.announced))
}

func TestDeadNodesVIPsAloneMoveWithinTheTimeout(t *testing.T) {
	l := newLink(t, 3, 60)
	owned := l.nodes[0].agent.Counts().Owned
	l.kill(l.nodes[0])
	l.run(defaultTimers.Timeout + 4*tick)
	l.expectOwners(l.nodes[1:]...)
	l.run(5 * time.Second)
	expect.Equal(t, len(rounds)*owned, len(l.announced))

	l.start(l.nodes[0])
	l.run(time.Second)
	l.expectOwners(l.nodes...)
}

func TestNodeThatCannotServeGivesWayAtOnce(t *testing.T) {
	l := newLink(t, 3, 20)
	l.serve(l.nodes[0], false, l.vips...)
	l.run(minSpacing + 3*tick)
	l.expectOwners(l.nodes...)

	l.serve(l.nodes[1], false, l.vips...)
	l.serve(l.nodes[2], false, l.vips[1:]...)
	l.run(2*minSpacing + 3*tick)
	l.expectOwners(l.nodes...)
	owner, _ := l.nodes[0].agent.Owner(l.vips[0])
	expect.Equal(t, model.Layer2Owner{Node: "node3"}, owner)
	owner, listed := l.nodes[0].agent.Owner(l.vips[1])
	expect.Equal(t, true, listed && owner == model.Layer2Owner{})
}

func TestOwnerAnswersUntilABetterNodeWouldTakeOver(t *testing.T) {
	l := newLink(t, 2, 20)
	l.kill(l.nodes[0])
	l.run(time.Second)
	l.start(l.nodes[0])
	unanswered := time.Duration(0)
	for range time.Second / tick {
		l.run(tick)
		if slices.ContainsFunc(l.vips, func(vip netip.Addr) bool { return len(l.answers(vip)) == 0 }) {
			unanswered += tick
		}
	}
	if unanswered > minSpacing+2*tick {
		t.Errorf("nobody answered for %s", unanswered)
	}
}

func TestBusyNodeKeepsItsVIPsAndCondemnsNobody(t *testing.T) {
	l := newLink(t, 3, 30)
	busy := l.nodes[0]
	busy.stalled = true
	l.expectNoMove(BusyTime - time.Second)
	l.expectOwners(l.nodes...)

	// Its socket has overflowed, so it wakes to silence.
	busy.unread = nil
	busy.stalled = false
	l.expectNoMove(time.Second)
}

func TestAgentThatStaysSilentLosesItsVIPsAndRegainsThem(t *testing.T) {
	l := newLink(t, 3, 30)
	l.twoMayAnswer = true
	l.nodes[0].stalled = true
	l.run(BusyTime + time.Second)
	l.expectOwners(l.nodes[1:]...)

	l.nodes[0].unread = nil
	l.nodes[0].stalled = false
	l.run(time.Second)
	l.expectOwners(l.nodes...)
}

func TestRestartMovesNothingAndIsAnsweredThroughout(t *testing.T) {
	l := newLink(t, 3, 100)
	l.stop(l.nodes[0])
	l.run(3 * tick)
	l.expectNoMove(BusyTime + time.Second)
	l.start(l.nodes[0])
	for range time.Second / tick {
		l.run(tick)
		l.expectOwners(l.nodes...)
	}
}

func TestNewAgentThatStallsKeepsItsPredecessorsVIPs(t *testing.T) {
	l := newLink(t, 3, 30)
	l.stop(l.nodes[0])
	l.start(l.nodes[0])
	l.expectNoMove(100 * time.Millisecond)
	l.nodes[0].stalled = true
	l.expectNoMove(time.Second)
	l.expectOwners(l.nodes...)
	l.nodes[0].stalled = false
	l.expectNoMove(time.Second)
}

func TestAgentThatStartsLeavesASilentOwnerItsVIPs(t *testing.T) {
	l := newLink(t, 3, 30)
	l.stop(l.nodes[0])
	l.stop(l.nodes[1])
	l.run(time.Second)
	l.start(l.nodes[1])
	l.expectNoMove(2 * time.Second)
	l.expectOwners(l.nodes...)
}

func TestPartitionHealsAfterTheLoserWasDrained(t *testing.T) {
	l := newLink(t, 3, 30)
	l.twoMayAnswer = true
	near := func(n *node) bool { return n == nil || n == l.nodes[0] }
	l.passes = func(from, to *node) bool { return near(from) == near(to) }
	l.run(5 * time.Second)
	l.serve(l.nodes[0], false, l.vips...)
	l.run(time.Second)
	l.passes = func(_, _ *node) bool { return true }
	l.run(300 * time.Millisecond)
	l.expectOwners(l.nodes...)
}

func TestRouterThatPolicesARPHearsOfEveryVIP(t *testing.T) {
	l := newLink(t, 2, 1000)
	policer := rate.NewLimiter(300, 100)
	l.passes = func(_, to *node) bool { return to != nil || policer.AllowN(l.now, 1) }
	l.kill(l.nodes[0])
	l.run(8 * time.Second)
	l.expectOwners(l.nodes[1])
}

func TestRestartThatNeverEnds(t *testing.T) {
	for name, wait := range map[string]time.Duration{"kernel up": defaultTimers.RestartTime, "kernel down": 0} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t, 3, 10)
			l.stop(l.nodes[0])
			l.expectNoMove(wait)
			l.nodes[0].kernelDown = wait == 0
			l.run(defaultTimers.Timeout)
			l.expectOwners(l.nodes[1:]...)
		})
	}
}

func TestTwoAgentsOfOneNodeMoveNothing(t *testing.T) {
	l := newLink(t, 3, 1000)
	old := l.nodes[0]
	successor := &node{Member: old.Member, addr: old.addr, served: old.served}
	l.nodes = append(l.nodes, successor)
	l.start(successor)
	l.expectNoMove(2 * time.Second)
	expect.Equal(t, old.agent.self.Incarnation, l.nodes[1].agent.peers[old.Member].edition.incarnation)
	expect.Equal(t, 2*old.agent.Counts().Owned, len(l.announced))
	l.stop(old)
	l.expectNoMove(2 * time.Second)
	l.expectOwners(l.nodes[1:]...)
}

func TestNothingIsTakenWhileAMembersPagesAreMissing(t *testing.T) {
	l := newLink(t, 1, 1000)
	owner := l.nodes[0].agent
	newcomer := New(Self{Member: Member{Node: "node2"}, Timers: defaultTimers})
	newcomer.SetVIPs(l.nodes[0].served)
	for range 20 {
		l.now = l.now.Add(interval(defaultTimers))
		newcomer.Heard(owner.heartbeat(0, 0), l.now)
		expect.Equal(t, 0, len(newcomer.Step(l.now).Taken))
	}
	expect.Equal(t, asking, newcomer.ownFlags())
}

func TestLeavingFreesTheVIPsAtOnce(t *testing.T) {
	l := newLink(t, 3, 30)
	l.sendHeartbeats(l.nodes[0], l.nodes[0].agent.Leaving(l.now))
	l.nodes[0].agent = nil
	l.run(3 * tick)
	l.expectOwners(l.nodes[1:]...)
}

func TestPartitionHealsWhicheverSideTheNeighbourWasOn(t *testing.T) {
	// The loser may hear the winner, and let go, before the winner has heard it at all.
	for name, farSpeaksFirst := range map[string]bool{"the far side is heard first": true, "the near side": false} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t, 4, 40)
			l.twoMayAnswer = true
			far := func(n *node) bool { return n == l.nodes[0] || n == l.nodes[1] }
			l.passes = func(from, to *node) bool { return far(from) == far(to) }
			l.run(5 * time.Second)
			l.expectOwners(l.nodes[2:]...)

			l.passes = func(from, to *node) bool { return far(from) == far(to) || far(from) == farSpeaksFirst }
			l.run(3 * time.Second)
			l.passes = func(_, _ *node) bool { return true }
			l.run(300 * time.Millisecond)
			l.expectOwners(l.nodes...)
			for _, n := range l.nodes {
				expect.Equal(t, 0, len(n.agent.Conflicts()))
			}
		})
	}
}

func TestNodeThatHearsNothingDoesNotKeepTheVIPs(t *testing.T) {
	l := newLink(t, 3, 30)
	l.twoMayAnswer = true
	l.passes = func(_, to *node) bool { return to != l.nodes[0] }
	l.run(1200 * time.Millisecond)
	// The others undo its last announcement at once.
	for range 30 {
		l.run(100*time.Millisecond + tick)
		if len(l.announced) == 0 || l.now.Sub(l.announced[len(l.announced)-1]) > tick {
			l.expectOwners(l.nodes[1:]...)
		}
	}

	l.passes = func(_, _ *node) bool { return true }
	l.run(time.Second)
	l.expectOwners(l.nodes...)
}

func TestNeighbourThatMissesAnAnnouncementGetsAnother(t *testing.T) {
	l := newLink(t, 2, 10)
	l.passes = func(_, to *node) bool { return to != nil }
	l.kill(l.nodes[0])
	l.run(1500 * time.Millisecond)
	l.passes = func(_, _ *node) bool { return true }
	l.run(1500 * time.Millisecond)
	l.expectOwners(l.nodes[1])
}

func TestFailoverOfManyVIPsIsPacedAndInTime(t *testing.T) {
	l := newLink(t, 2, 2000)
	l.serve(l.nodes[1], false, l.vips...)
	l.run(15 * time.Second)
	l.kill(l.nodes[0])
	l.serve(l.nodes[1], true, l.vips...)
	l.announced = nil
	l.run(950 * time.Millisecond)
	l.expectOwners(l.nodes[1])

	l.run(15 * time.Second)
	expect.Equal(t, len(rounds)*len(l.vips), len(l.announced))
	for i, at := range l.announced[MaxBurst:] {
		if at.Sub(l.announced[i]) < BurstInterval {
			t.Fatalf("more than %d announcements in %s", MaxBurst, BurstInterval)
		}
	}
}

func TestLossyLinkMovesNothing(t *testing.T) {
	l := newLink(t, 3, 30)
	random := rand.New(rand.NewPCG(1, 2))
	l.passes = func(_, _ *node) bool { return random.IntN(100) >= 3 }
	l.expectNoMove(time.Minute)
}

func TestAnotherHostIsReportedAndAnsweredSeldom(t *testing.T) {
	l := newLink(t, 1, 1)
	agent := l.nodes[0].agent
	other := model.MAC{2, 9, 9, 9, 9, 9}
	for range 25 {
		agent.Used(l.vips[0], other, l.now)
		agent.Used(netip.MustParseAddr("172.20.0.2"), other, l.now)
		l.run(time.Second)
	}
	expect.Equal(t, 3, len(l.announced))
	expect.Equal(t, map[netip.Addr]model.MAC{l.vips[0]: other}, agent.Conflicts())
	l.run(conflictLasts)
	expect.Equal(t, 0, len(agent.Conflicts()))
}

func TestTwoLinksOfOneNodeElectOne(t *testing.T) {
	l := newLink(t, 1, 10)
	second := &node{Member: Member{Node: "node1", MAC: model.MAC{2, 1}}, served: l.nodes[0].served}
	l.nodes = append(l.nodes, second)
	l.start(second)
	l.expectNoMove(2 * time.Second)
}

// Whatever starts, stops, dies or changes what it can serve, no VIP ever has two owners on a link that loses nothing.
func TestRandomHistoriesHaveOneOwnerAndEndWithTheRightOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLink(t, 4, 6)
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			n := rapid.SampledFrom(l.nodes).Draw(t, "node")
			switch action := rapid.IntRange(0, 4).Draw(t, "action"); {
			case n.agent == nil:
				l.start(n)
			case action == 0:
				l.kill(n)
			case action == 1:
				l.stop(n)
			default:
				l.serve(n, rapid.Bool().Draw(t, "served"), rapid.SampledFrom(l.vips).Draw(t, "vip"))
			}
			l.run(tick * time.Duration(rapid.IntRange(0, 150).Draw(t, "ticks")))
		}
		l.run(2 * time.Second)
		for _, n := range l.nodes {
			if n.agent == nil {
				l.start(n)
			}
		}
		l.run(2 * time.Second)
		l.expectOwners(l.nodes...)
	})
}
