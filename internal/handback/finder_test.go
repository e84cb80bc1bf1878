package handback

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// owned returns a connection that a node has.
func (r *rig) owned(n int, by *otherNode) model.Connection {
	by.states[client(n)] = model.Open
	return client(n)
}

func (r *rig) standing() string { return strings.Join(r.problems(7947, r.now), "\n") }

func TestEveryStrayFindsItsOwnerAndEveryOrphanIsReset(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			r := newRig(t, 1+random.IntN(12))
			r.loss = 0.15 * random.Float64()
			r.setEndpoints(model.EndpointState{Node: "node0"})
			owners := map[model.Connection]string{}
			for n := range 1 + random.IntN(3000) {
				owners[client(n)] = ""
				if at := random.IntN(len(r.nodes) + 1); at < len(r.nodes) {
					owners[r.owned(n, r.nodes[at])] = r.nodes[at].name
				}
			}
			for range 30 {
				for c := range owners {
					if r.delivered[c] == "" && !r.wasReset[c] {
						r.send(c)
					}
				}
				r.pass(time.Second)
			}
			for c, owner := range owners {
				if r.delivered[c] != owner || r.wasReset[c] != (owner == "") {
					t.Fatalf("%s of %q was delivered to %q, and reset: %t", c, owner, r.delivered[c], r.wasReset[c])
				}
			}
			expect.Equal(t, 0, len(r.undecided)+r.held+len(r.strays.strays))
			expect.Equal(t, "", r.standing())
		})
	}
}

func TestOrphanIsResetAtItsFirstSegment(t *testing.T) {
	r := newRig(t, 3)
	expect.Equal(t, 0, r.retransmit(client(1)))
	expect.Equal(t, true, r.wasReset[client(1)])
}

func TestOwnConnectionAndNodeWithoutKeyAskNobody(t *testing.T) {
	r := newRig(t, 3)
	r.kernel.states[client(1)] = model.Open
	r.send(client(1))
	r.hasKey = func() bool { return false }
	r.send(r.owned(2, r.nodes[0]))
	r.pass(time.Second)
	expect.Equal(t, map[model.Connection]bool{client(1): true, client(2): true}, r.wasReset)
	expect.Equal(t, 0, r.counts.asksSent.Load())
}

func TestSilenceIsNoRefusalUntilPatienceEnds(t *testing.T) {
	r := newRig(t, 3)
	owner := r.nodes[1]
	owner.silent = true
	c := r.owned(1, owner)
	r.send(c)
	r.pass(patience - time.Second)
	owner.silent = false
	r.retransmit(c)
	expect.Equal(t, owner.name, r.delivered[c])

	owner.silent = true
	begun := r.now
	r.retransmit(r.owned(2, owner))
	expect.Equal(t, true, r.wasReset[client(2)])
	if waited := r.now.Sub(begun); waited < patience || waited > patience+time.Second/10 {
		t.Errorf("it was reset after %s", waited)
	}
	expect.Says(t, r.standing(), "no agent answers on node1;", "UDP port 7947")

	// A node that stays silent, such as one that runs no agent, holds up no later orphan for long.
	begun = r.now
	r.retransmit(client(3))
	if waited := r.now.Sub(begun); waited > 2*briefPatience {
		t.Errorf("the next was reset after %s", waited)
	}

	owner.silent = false
	r.pass(pingInterval + time.Second)
	expect.Equal(t, "", r.standing())
}

func TestSilentNodeThatHasJustComeBackIsAsked(t *testing.T) {
	r := newRig(t, 3)
	owner := r.nodes[1]
	owner.silent = true
	r.retransmit(client(1))
	r.pass(time.Minute + time.Second)
	r.send(r.owned(2, owner))
	r.pass(headStart + 2*stepInterval) // the first ask is lost
	owner.silent = false
	r.retransmit(client(2))
	expect.Equal(t, owner.name, r.delivered[client(2)])
}

func TestFamilyThatAnswersIsKept(t *testing.T) {
	r := newRig(t, 1)
	owner := r.nodes[0]
	owner.onlyIPv6 = true
	r.retransmit(r.owned(1, owner))
	expect.Equal(t, 1, r.retransmit(r.owned(2, owner)))

	owner.silent = true
	r.retransmit(client(3))
	owner.silent = false
	r.retransmit(r.owned(4, owner))
	expect.Equal(t, owner.name, r.delivered[client(4)])
}

func TestSegmentsThatTheOwnerFiltersEndInAReset(t *testing.T) {
	r := newRig(t, 2)
	r.nodes[0].filtering = true
	r.retransmit(r.owned(1, r.nodes[0]))
	expect.Says(t, r.standing(), "did not arrive at node0;")
}

func TestAt500NodesOnlyTheLikelyOwnersAreAsked(t *testing.T) {
	r := newRig(t, 499)
	r.setEndpoints(model.EndpointState{Node: "node7"}, model.EndpointState{Node: "node300", Ready: true})
	expect.Equal(t, 1, r.retransmit(r.owned(1, r.named["node7"])))
	expect.Equal(t, 2, r.counts.asksSent.Load())

	// Nothing points to this one, so all are asked, once.
	r.retransmit(r.owned(2, r.nodes[450]))
	before := r.counts.asksSent.Load()
	expect.Equal(t, 1, r.retransmit(r.owned(3, r.nodes[450])))
	expect.Equal(t, 3, r.counts.asksSent.Load()-before)
}

func TestFloodIsBoundedAndLetsARealStrayThrough(t *testing.T) {
	for _, others := range []int{2, 499} {
		t.Run(fmt.Sprint(others), func(t *testing.T) {
			r := newRig(t, others)
			r.setEndpoints(model.EndpointState{Node: "node0"})
			forged := 1000
			flood := func() {
				for range maxPacketRate * stepInterval / time.Second {
					forged++
					r.send(client(forged))
				}
				if len(r.strays.unsettled) > maxBacklog+1 || r.held > maxHeld || len(r.undecided) != r.held {
					t.Fatalf("%d strays wait, and %d packets", len(r.strays.unsettled), len(r.undecided))
				}
			}
			begun := r.now
			r.pass(2*time.Second, flood)
			c := r.owned(1, r.nodes[0])
			r.retransmit(c, flood) // mostly twice; more if the flood takes its slot among the sightings
			expect.Equal(t, "node0", r.delivered[c])
			if asks := r.counts.asksSent.Load(); float64(asks) > askBurst+maxAskRate*r.now.Sub(begun).Seconds() {
				t.Errorf("%d asks were sent in %s", asks, r.now.Sub(begun))
			}
			if r.counts.refusedForLoad.Load() == 0 || len(r.orphans.newer)+len(r.orphans.older) > 2*maxOrphans {
				t.Errorf("%d were refused, and %d orphans are remembered",
					r.counts.refusedForLoad.Load(), len(r.orphans.newer)+len(r.orphans.older))
			}
		})
	}
}

func TestSwallowedSegmentsEndInAReset(t *testing.T) {
	r := newRig(t, 2)
	r.swallowing = true
	c := r.owned(1, r.nodes[0])
	r.retransmit(c)
	expect.Equal(t, true, r.wasReset[c])
	expect.Says(t, r.standing(), "did not arrive at node0;")

	r.swallowing = false
	r.retransmit(r.owned(2, r.nodes[0]))
	r.pass(2 * tickInterval)
	expect.Equal(t, "", r.standing())
}

func TestBurstOfLossEndsNoPin(t *testing.T) {
	r := newRig(t, 2)
	c := r.owned(1, r.nodes[0])
	r.send(c)
	r.pass(100 * time.Millisecond)
	r.swallowing = true
	for range 10 * maxUndelivered {
		r.send(c)
	}
	r.pass(3 * tickInterval)
	r.swallowing = false
	expect.Equal(t, 0, r.retransmit(c))
	expect.Equal(t, "node0", r.delivered[c])
}

func TestPinEnds(t *testing.T) {
	for name, c := range map[string]struct {
		cause func(r *rig, owner *otherNode)
		after time.Duration
	}{
		"with its connection": {func(r *rig, o *otherNode) {
			r.send(client(1))
			o.states[client(1)] = model.Closed
		}, 0},
		"with one that ends unseen": {func(r *rig, o *otherNode) {
			r.pass(2 * roundInterval)
			o.states[client(1)] = model.Closed
		}, (roundsPerFullRound - 3) * roundInterval},
		"when it is idle":  {func(*rig, *otherNode) {}, idleLimit},
		"with a dead node": {func(_ *rig, o *otherNode) { o.silent = true }, silenceLimit},
		"with its Node":    {func(r *rig, _ *otherNode) { r.setPeers(nil) }, 0},
		"under the next agent": {func(r *rig, o *otherNode) {
			clear(o.states)
			r.restart(r.directory)
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			r.retransmit(r.owned(1, r.nodes[0]))
			c.cause(r, r.nodes[0])
			r.pass(c.after - time.Second)
			expect.Equal(t, 1, len(r.kernel.pins))
			r.pass(2*roundInterval + 2*time.Second)
			expect.Equal(t, 0, len(r.kernel.pins))
			expect.Equal(t, 0, r.counts.pins[model.Away].Load())
		})
	}
}

func TestIdlePinIsCheckedOnceAMinute(t *testing.T) {
	r := newRig(t, 2)
	r.retransmit(r.owned(1, r.nodes[0]))
	r.pass(roundInterval)
	before := r.nodes[0].asked
	r.pass(5 * time.Minute)
	expect.Equal(t, 5, r.nodes[0].asked-before)
}

func TestPinThatCannotBeWrittenIsResetOnlyForWantOfRoom(t *testing.T) {
	r := newRig(t, 2)
	r.kernel.addErr = errors.New("the table has gone")
	c := r.owned(1, r.nodes[0])
	r.send(c)
	r.pass(100 * time.Millisecond)
	expect.Equal(t, false, r.wasReset[c])
	expect.Says(t, r.standing(), "the table has gone")

	r.kernel.addErr = model.ErrNoRoomForPins
	r.retransmit(c)
	expect.Equal(t, true, r.wasReset[c])
}

func TestTooBigIsPassedToTheOwnerWhoGivesItItsVIPBack(t *testing.T) {
	r := newRig(t, 2)
	node := r.nodes[1]
	c := r.owned(1, node)
	original := tooBig(c, vip.Addr())
	r.enqueue(c, original)
	r.pass(100 * time.Millisecond)
	expect.Equal(t, 1, len(r.passedOn))
	passed, _ := parsePacket(r.passedOn[0])
	expect.Equal(t, node.addr.String(), passed.dest.String())

	r.undecided[passed.ID] = c
	(&owner{connections: node, pins: node}).route(passed.Packet, r)
	restored, _ := parsePacket(r.passedOn[1])
	expect.Equal(t, vip.Addr().String(), restored.dest.String())
}
