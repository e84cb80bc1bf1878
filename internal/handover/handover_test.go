package handover

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/expect"
)

// servedNode returns a node, and the process in charge of it.
func servedNode(t *testing.T) (*node, *process) {
	t.Parallel()
	n := newNode(t)
	old := n.start("old", flaws{})
	n.isServedBy(old)
	return n, old
}

func TestUpgradePassesEverythingOn(t *testing.T) {
	n, old := servedNode(t)
	defer n.probe()()
	next := n.start("new", flaws{})
	n.isServedBy(next)
	n.eventually("it has started", func() bool { return next.progress.answer() == startedAnswer })
	old.logged("waiting in reserve")
	old.terminate()
	n.isServedBy(next)
	expect.Equal(t, 0, next.dials.Load())
	if (&dirLock{dir: n.dir}).Take() == nil {
		t.Error("the lock went with the old process")
	}
}

func TestAgentThatWaitsForItsTurnTakesNothingMeanwhile(t *testing.T) {
	n, old := servedNode(t)
	n.proxyRuns.Store(true)
	next := n.start("new", flaws{awaitsProxy: true})
	next.logged("Waiting to take over")
	n.eventually("it says why", func() bool { return strings.Contains(next.progress.answer(), "kube-proxy is still") })
	n.isServedBy(old)

	// Not even a lock that falls free.
	old.die()
	time.Sleep(2 * turnInterval)
	expect.Equal(t, false, next.writing.Load())
	restarted := n.start("old", flaws{})
	n.isServedBy(restarted)

	n.proxyRuns.Store(false)
	n.isServedBy(next)
	expect.Equal(t, 0, next.dials.Load())
}

func TestTurnIsCheckedAgainJustBeforeTheLockIsAskedFor(t *testing.T) {
	n, old := servedNode(t)
	next := n.start("new", flaws{awaitsProxy: true, proxyStartsMeanwhile: true})
	n.eventually("it waits or takes over", func() bool {
		return next.logs.FilterMessageSnippet("Waiting to take over").Len() > 0 || next.writing.Load()
	})
	expect.Equal(t, 0, old.logs.FilterMessageSnippet("passing it the lock").Len())

	n.proxyRuns.Store(false)
	n.isServedBy(next)
}

func TestAgentWithNoPlanDoesNotAskForTheOtherProxyToStop(t *testing.T) {
	n, _ := servedNode(t)
	n.proxyRuns.Store(true)
	next := n.start("new", flaws{awaitsProxy: true, noView: true})
	n.eventually("it says why", func() bool { return next.progress.answer() != (&Progress{}).answer() })
	expect.Equal(t, "no API server", next.progress.answer())
	expect.Equal(t, 0, next.logs.FilterMessageSnippet("Waiting to take over").Len())
}

func TestRollbackPassesEverythingBack(t *testing.T) {
	n, old := servedNode(t)
	defer n.probe()()
	next := n.start("new", flaws{})
	n.isServedBy(next)
	next.terminate()
	n.isServedBy(old)
	expect.Equal(t, 1, old.dials.Load())
}

func TestAgentThatCannotServeLeavesTheNodeAndTriesNoMore(t *testing.T) {
	for why, with := range map[string]flaws{
		"cannot program some frontends":    {failingFrontend: true},
		"has the AS number 65000":          {wrongRouterASN: true},
		"no BGP session came up":           {noSession: true},
		"192.0.2.1; its Secret is missing": {noPeer: true, invalidPeer: true},
		"has port 1":                       {portTaken: true},
	} {
		t.Run(why, func(t *testing.T) {
			n, old := servedNode(t)
			defer n.probe()()
			bad := n.start("bad", with)
			bad.logged("Leaving the node")
			n.isServedBy(old)
			n.eventually("it says why", func() bool { return strings.Contains(bad.progress.answer(), why) })
			if !with.noSession {
				expect.Equal(t, 1, old.dials.Load())
			}

			// The rollout is corrected.
			good := n.start("good", flaws{})
			n.isServedBy(good)
			old.terminate()
			n.isServedBy(good)
			expect.Equal(t, 1, bad.terms.Load())
		})
	}
}

func TestSecondAttemptMustDoAsWellAsTheOldAgentDidBeforeTheFirst(t *testing.T) {
	n, old := servedNode(t)
	for _, name := range []string{"bad", "again"} {
		bad := n.start(name, flaws{noSession: true})
		n.eventually(name+" gives up", func() bool { return strings.Contains(bad.progress.answer(), "no BGP session") })
		n.isServedBy(old)
		old.up.Store(false) // the router holds it off
	}
}

func TestAgentThatGaveUpServesAsALastResortAndHasNotStarted(t *testing.T) {
	n, old := servedNode(t)
	bad := n.start("bad", flaws{noSession: true})
	n.eventually("it gives up", func() bool { return strings.Contains(bad.progress.answer(), "no BGP session") })
	n.isServedBy(old)
	old.die()
	n.eventually("it answers", func() bool {
		name, _ := n.answerer()
		return name == bad.name
	})
	time.Sleep(4 * pollInterval) // that it does not start shows only with time
	expect.Says(t, bad.progress.answer(), "the previous agent has gone")

	bad.up.Store(true)
	n.eventually("it has started", func() bool { return bad.progress.answer() == startedAnswer })
}

func TestAgentWithNoViewAsksForNothing(t *testing.T) {
	n, old := servedNode(t)
	next := n.start("new", flaws{noView: true})
	n.eventually("it says why", func() bool { return next.progress.answer() == "no API server" })
	next.terminate()
	expect.Equal(t, 0, old.logs.Len())
}

func TestLockComesBackFromAnAgentThatEndsInItsFirstPass(t *testing.T) {
	for how, end := range map[string]func(*process){"signal": (*process).terminate, "crash": (*process).die} {
		t.Run(how, func(t *testing.T) {
			n, old := servedNode(t)
			defer n.probe()()
			next := n.start("new", flaws{noRules: true})
			n.eventually("it writes", next.writing.Load)
			expect.Equal(t, "the agent is taking over", next.progress.answer())
			end(next)
			n.isServedBy(old)
			expect.Equal(t, 1, old.dials.Load())
		})
	}
}

func TestAgentGoesOnAloneIfTheOldOneDiesMidway(t *testing.T) {
	n, old := servedNode(t)
	next := n.start("new", flaws{noRules: true})
	n.eventually("it writes", next.writing.Load)
	old.die()
	n.isServedBy(next)
}

func TestAgentNeedDoNoBetterThanTheOldOne(t *testing.T) {
	n := newNode(t)
	n.isServedBy(n.start("old", flaws{failingFrontend: true}))
	n.isServedBy(n.start("new", flaws{failingFrontend: true}))
}

func TestPeerThatIsRemovedOrWasNeverUsableStopsNoUpgrade(t *testing.T) {
	n, _ := servedNode(t)
	n.isServedBy(n.start("second", flaws{invalidPeer: true}))
	n.isServedBy(n.start("third", flaws{noPeer: true}))
}

func TestAgentWithTheNodesFirstPeerMustBeReady(t *testing.T) {
	n := newNode(t)
	old := n.start("old", flaws{noPeer: true})
	n.isServedBy(old)
	n.start("bad", flaws{noSession: true}).logged("Leaving the node")
	n.isServedBy(old)
}

func TestReserveTakesThePlaceOfAnAgentThatDiesAndItsPodStaysReady(t *testing.T) {
	n, old := servedNode(t)
	next := n.start("new", flaws{})
	n.isServedBy(next)
	expect.Equal(t, false, old.excused.Load() || next.excused.Load())
	next.die()
	n.isServedBy(old)
	expect.Equal(t, true, old.excused.Load())

	// The kubelet restarts the other before this one has its session back.
	old.up.Store(false)
	n.start("new", flaws{noSession: true}).logged("Leaving the node")
}

func TestOldAgentLingersNoLongerThanItsSuccessorLives(t *testing.T) {
	n := newNode(t)
	old := n.start("old", flaws{lingers: true})
	n.isServedBy(old)
	next := n.start("new", flaws{})
	n.isServedBy(next)
	next.die()
	n.isServedBy(old)
}

func TestReserveLeavesTheNodeToAThirdAgent(t *testing.T) {
	n, old := servedNode(t)
	defer n.probe()()
	second := n.start("second", flaws{})
	n.isServedBy(second)
	third := n.start("third", flaws{})
	n.isServedBy(third)
	second.logged("waiting in reserve")
	second.terminate()
	time.Sleep(4 * pollInterval) // that it stays out shows only with time
	expect.Equal(t, 1, old.terms.Load())
}

func TestRestartedOldPodStaysInReserve(t *testing.T) {
	n, old := servedNode(t)
	defer n.probe()()
	next := n.start("new", flaws{})
	n.isServedBy(next)
	old.terminate()

	again := n.start("old", flaws{})
	again.logged("handed the node over already")
	n.isServedBy(next)
	next.terminate()
	n.isServedBy(again)
	expect.Equal(t, 0, again.dials.Load())
}

func TestAgentThatCannotHandOverIsWaitedFor(t *testing.T) {
	n := newNode(t)
	released := &dirLock{dir: n.dir}
	expect.Equal(t, nil, released.Take())
	next := n.start("new", flaws{})
	next.logged("cannot hand over")
	expect.Equal(t, startedAnswer, next.progress.answer())
	expect.Equal(t, false, next.writing.Load())
	released.Release()
	n.isServedBy(next)
}

// A later release may send more, and a broken one anything. Neither entitles the old agent to write beside it.
func TestLockIsTakenBackOnlyWhenTheConnectionCloses(t *testing.T) {
	n, old := servedNode(t)
	var socket net.Conn
	// An agent opens its ports and this socket side by side.
	n.eventually("its socket answers", func() bool {
		socket, _ = admin.Client(n.socket()).Dial(t.Context())
		return socket != nil
	})
	c := newConn(socket)
	defer c.close()
	expect.Equal(t, nil, c.send(message{Kind: "from-the-future"}))
	grant, err := c.request(t.Context(), message{Kind: askLock, Version: version + 1}, item.discard)
	expect.Equal(t, nil, err)
	expect.Equal(t, version, grant.Version)

	expect.Equal(t, nil, c.send(message{Kind: giveUp}))
	_, err = socket.Write([]byte("no message at all"))
	expect.Equal(t, nil, err)
	time.Sleep(4 * pollInterval) // that it does not write shows only with time
	expect.Equal(t, false, old.writing.Load())
	c.close()
	n.isServedBy(old)
}

func TestStartupProbeSaysWhatIsAwaited(t *testing.T) {
	path := newNode(t).socket()
	dial := func(ctx context.Context) (net.Conn, error) { return admin.Client(path).Dial(ctx) }
	once, cancel := context.WithCancel(t.Context())
	cancel()
	expect.Says(t, AwaitStarted(once, dial).Error(), "no agent of this Pod")

	listener, err := admin.Listen(path)
	expect.Equal(t, nil, err)
	var progress Progress
	go progress.Serve(t.Context(), listener)
	progress.wait("no API server")
	expect.Says(t, AwaitStarted(once, dial).Error(), "no API server")
	progress.start()
	expect.Equal(t, nil, AwaitStarted(t.Context(), dial))
}
