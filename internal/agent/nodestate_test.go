package agent_test

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// readFrom answers a reader's queries, as the loop would.
func readFrom[T any](r *rig, read func(context.Context) (T, error)) T {
	r.t.Helper()
	var answer T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		answer, err = read(r.t.Context())
	}()
	r.agent.AnswerQueries(done)
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	return answer
}

func sessionThat(up bool, declined model.PerFamily[bool]) []model.SessionStatus {
	session := model.SessionStatus{Up: up, Declined: declined}
	session.Address = netip.AddrPortFrom(router, 179)
	session.Families[model.IPv4] = true
	session.NextHops[model.IPv4] = netip.IPv4Unspecified()
	return []model.SessionStatus{session}
}

func TestOnlyWhatARouterIsSentCountsAsAdvertised(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	reader := &agent.StateReader{Agent: r.agent}
	outside := sessionThat(true, model.PerFamily[bool]{})
	outside[0].Prefixes = model.Prefixes{netip.MustParsePrefix("198.51.100.0/24")}
	for code, sessions := range map[model.RouteCode][]model.SessionStatus{
		model.CodeNoPeers:                nil,
		model.CodeSessionsDown:           sessionThat(false, model.PerFamily[bool]{}),
		model.CodeFamilyNotNegotiated:    sessionThat(true, model.PerFamily[bool]{model.IPv4: true}),
		model.CodeNotCarried:             outside,
		model.LocalEndpoints.RouteCode(): sessionThat(true, model.PerFamily[bool]{}),
	} {
		r.sessions = sessions
		advertised := 0
		if code == model.LocalEndpoints.RouteCode() {
			advertised = 1
		}
		summary := readFrom(r, r.agent.Summary)
		expect.Equal(t, advertised, summary.RoutesAdvertised)
		expect.Equal(t, advertised, summary.AdvertisedByReason[model.LocalEndpoints])
		expect.Equal(t, 2-advertised, summary.RoutesWithheld) // with the ClusterIP
		expect.Equal(t, 1-advertised, summary.Undelivered[code])

		state := readFrom(r, reader.Read).State
		expect.Equal(t, 1, len(state.VIPs)) // without it
		expect.Equal(t, code, state.VIPs[0].Code)
		expect.Equal(t, advertised, len(state.VIPs[0].Routers))
	}
}

func TestReportIgnoresAnEndpointThatIsOneOfSeveral(t *testing.T) {
	r := newRig(t, webWorld(near, far)).start()
	reader := &agent.StateReader{Agent: r.agent}
	before := readFrom(r, reader.Read)
	expect.Equal(t, []uint16{healthPort}, before.State.PassingHealthPorts[model.IPv4])

	second := near
	second.Addr = near.Addr.Next()
	r.setWeb(near, second, farther)
	r.sync()
	r.wait(time.Minute)
	after := readFrom(r, reader.Read)
	expect.Equal(t, before.State.VIPs[0].Outcome, after.State.VIPs[0].Outcome)
	expect.Equal(t, before.State.PassingHealthPorts, after.State.PassingHealthPorts)

	r.setWeb(farther)
	r.sync()
	last := readFrom(r, reader.Read).State
	expect.Equal(t, model.NoLocalEndpoints.RouteCode(), last.VIPs[0].Code)
	expect.Alike(t, nil, last.PassingHealthPorts[model.IPv4])
}

func TestDrainIsTheReportedCauseOnlyWhereTheNodeCouldServe(t *testing.T) {
	for want, endpoints := range map[model.RouteReason][]model.Endpoint{
		model.NodeDrained:      {near},
		model.NoLocalEndpoints: {far},
		model.NoEndpoints:      nil,
	} {
		w := webWorld(endpoints...)
		w.nodes[model.NamespacedName{Name: "node1"}].Drained = true
		r := newRig(t, w).start()
		state := readFrom(r, (&agent.StateReader{Agent: r.agent}).Read).State
		expect.Equal(t, want.RouteCode(), state.VIPs[0].Code)
		expect.Equal(t, true, state.Drained)
	}
}

func TestReportStaysSmallAndKeepsLoadBalancerIPs(t *testing.T) {
	const scattered = 2100
	w := webWorld(near)
	for i := range scattered {
		name := model.NamespacedName{Namespace: "default", Name: fmt.Sprint("scattered", i)}
		w.services[name] = &model.Service{
			Name:       name,
			ClusterIPs: []netip.Addr{netip.AddrFrom4([4]byte{10, byte(100 + i>>8), byte(i), 1})},
			Ports:      []model.Port{{Protocol: model.TCP, Port: 80}},
			Issues:     []model.Issue{model.Issuef(model.InvalidService, "%2000d", i)},
		}
	}
	r := newRig(t, w, "--advertise-cluster-ip").start()
	r.wait(time.Second)
	state := readFrom(r, (&agent.StateReader{Agent: r.agent}).Read).State

	_, reported := state.OutcomeOf(vip)
	expect.Equal(t, true, reported)
	expect.Equal(t, scattered+2-2048, state.OmittedVIPs)
	expect.Equal(t, scattered+1, state.ProblemCount)
	expect.Equal(t, 12, len(state.Problems))
	expect.Equal(t, model.NoPeer, state.Problems[0].Reason)
	expect.Equal(t, 515, len(state.Problems[1].Message))
}

func TestAgentThatHasPassedItsSessionsReportsNothing(t *testing.T) {
	r := newRig(t, webWorld(near)).start()
	reader := &agent.StateReader{Agent: r.agent, HandingOver: func() bool { return true }}
	fails := func(ctx context.Context) (bool, error) {
		_, err := reader.Read(ctx)
		return err != nil, nil
	}
	expect.Equal(t, true, readFrom(r, fails))
}

func TestNodeWithNoPeerIsToldOnlyOnceAVIPNeedsOne(t *testing.T) {
	r := newRig(t, webWorld(far)).start()
	r.wait(time.Minute)
	expect.Equal(t, false, r.toldOfNoPeer)
	r.setWeb(near)
	r.sync()
	r.wait(time.Second)
	expect.Equal(t, true, r.toldOfNoPeer)

	peered := newRig(t, webWorld(near), "--cluster-asn=64512", "--peer-router-ips=10.0.1.1", "--peer-router-asns=1")
	peered.start().wait(time.Minute)
	expect.Equal(t, false, peered.toldOfNoPeer)
}
