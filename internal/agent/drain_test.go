package agent_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

func ask[T any](r *rig, question func(*agent.Agent, context.Context) (T, error)) T {
	r.t.Helper()
	return readFrom(r, func(ctx context.Context) (T, error) { return question(r.agent, ctx) })
}

func (r *rig) setDrained(drained bool) *model.Drain {
	r.editNode(func(node *model.Node) { node.Drained = drained })
	r.sync()
	return ask(r, (*agent.Agent).Drain)
}

func (r *rig) setDrainCount(of *model.Drain, holds time.Duration) (current bool) {
	return ask(r, func(a *agent.Agent, ctx context.Context) (bool, error) {
		return a.SetDrainCount(ctx, of, model.DrainCount{}, holds)
	})
}

func TestDrainCountHoldsOnlyForItsTimeAndItsDrain(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	shown := func() *status.Drain { return ask(r, (*agent.Agent).Summary).Drain }
	expect.Equal(t, nil, shown())

	first := r.setDrained(true)
	expect.Equal(t, true, r.setDrainCount(first, 3*time.Second))
	expect.Equal(t, &status.Drain{Connections: new(0)}, shown())
	r.wait(4 * time.Second)
	expect.Equal(t, &status.Drain{Reason: "the last count is out of date"}, shown())

	r.setDrainCount(first, time.Hour)
	expect.Equal(t, nil, r.setDrained(false))
	r.setDrained(true)
	expect.Equal(t, false, r.setDrainCount(first, time.Hour))
	expect.Equal(t, &status.Drain{Reason: "they have yet to be counted"}, shown())
}

func TestEachDrainIsSignalledOnce(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	for range 2 {
		expect.Equal(t, 0, len(r.agent.DrainBegun()))
		r.setDrained(true)
		if len(r.agent.DrainBegun()) == 0 {
			t.Fatal("there is no signal")
		}
		<-r.agent.DrainBegun()
		r.wait(time.Second)
		r.setDrained(false)
	}
}

func TestDrainSettlesOnceNoRouterCanHaveItsRoutes(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	settled := func() bool { return ask(r, (*agent.Agent).Drain).Settled }
	r.setDrained(true)
	r.wait(4 * time.Second)
	expect.Equal(t, false, settled())
	r.wait(time.Second)
	expect.Equal(t, true, settled())

	r.sessions = []model.SessionStatus{{Peer: model.Peer{Session: model.Session{RestartTime: 20 * time.Second}}}}
	r.wait(14 * time.Second)
	expect.Equal(t, false, settled())
	r.wait(time.Second)
	expect.Equal(t, true, settled())
}

func TestDrainCountsAClusterIPOnlyIfItIsAdvertised(t *testing.T) {
	counted := func(flags ...string) map[netip.Addr]bool {
		found := map[netip.Addr]bool{}
		for key := range newRig(t, webWorld(near), flags...).start().setDrained(true).VIPFrontends {
			found[key.Addr()] = true
		}
		return found
	}
	expect.Equal(t, map[netip.Addr]bool{vip: true}, counted())
	expect.Equal(t, map[netip.Addr]bool{vip: true, webTCP.Addr(): true}, counted("--advertise-cluster-ip"))
}

func TestSpeakerHearsOnceThatADrainedNodesVIPHasLostItsPod(t *testing.T) {
	r := newRig(t, webWorld(near, far)).start()
	r.setDrained(true)
	r.setWeb(near, far, farther)
	r.sync()
	expect.Equal(t, []model.RouteReason{model.NodeDrained}, r.withdrawals)

	r.setWeb(far, farther)
	r.sync()
	r.setWeb(far)
	r.sync()
	expect.Equal(t, []model.RouteReason{model.NodeDrained, model.NoLocalEndpoints}, r.withdrawals)
}

func TestVIPThatLosesItsPodAsTheNodeIsDrainedIsWithdrawnForThat(t *testing.T) {
	r := newRig(t, webWorld(near, far)).start()
	r.setWeb(far)
	r.setDrained(true)
	expect.Equal(t, []model.RouteReason{model.NoLocalEndpoints}, r.withdrawals)
}
