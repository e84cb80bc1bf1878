package agent_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var vipUDP = model.KeyOf(vipTCP.AddrPort(), model.UDP)

const twentySeconds = "--ipvs-graceful-period=20s"

func (r *rig) sweepsOf(key model.FrontendKey) []conntrack.Keep {
	var sweeps []conntrack.Keep
	for _, stale := range r.kernel.Swept {
		if keep, swept := stale[key]; swept {
			sweeps = append(sweeps, keep)
		}
	}
	return sweeps
}

func keptBy(keep conntrack.Keep) []netip.AddrPort {
	var addrs []netip.AddrPort
	for _, b := range keep.Backends {
		addrs = append(addrs, b.Addr.AddrPort())
	}
	return addrs
}

func (r *rig) track(flow conntrack.Flow) conntrack.Flow {
	if r.kernel.Flows == nil {
		r.kernel.Flows = map[conntrack.Flow]bool{}
	}
	r.kernel.Flows[flow] = true
	return flow
}

// connect makes the entry of an open connection that conntrack alone carries.
func (r *rig) connect(key model.FrontendKey, e model.Endpoint) conntrack.Flow {
	const status = conntrack.DNAT | conntrack.Answered | conntrack.Assured
	return r.track(conntrack.Flow{Frontend: key, Backend: backend(e), Status: status})
}

func (r *rig) keeps(flows ...conntrack.Flow) {
	r.t.Helper()
	for _, flow := range flows {
		if !r.kernel.Flows[flow] {
			r.t.Fatalf("%+v has been deleted", flow)
		}
	}
}

func (r *rig) hasSwept(flows ...conntrack.Flow) {
	r.t.Helper()
	for _, flow := range flows {
		if r.kernel.Flows[flow] {
			r.t.Fatalf("%+v is still there", flow)
		}
	}
}

// startSettled starts an agent, and waits out the graceful period that every frontend begins with.
func startSettled(t *testing.T, endpoints ...model.Endpoint) *rig {
	r := newRig(t, webWorld(endpoints...), twentySeconds).start()
	r.wait(time.Minute)
	return r
}

func TestDetouredConnectionHasItsGracefulPeriodThoughIPVSCountsNone(t *testing.T) {
	r := startSettled(t, near, far, farther)
	first, second, staying := r.connect(vipTCP, far), r.connect(vipTCP, farther), r.connect(vipTCP, near)
	r.setWeb(near, farther)
	r.sync()
	r.wait(10 * time.Second)
	r.weights(webTCP, map[netip.AddrPort]int{backend(near): 1, backend(farther): 1})
	r.setWeb(near)
	r.sync()
	r.wait(9 * time.Second)
	r.keeps(first, second)
	r.wait(time.Second)
	r.hasSwept(first)
	r.wait(9 * time.Second)
	r.keeps(second)
	r.wait(time.Second)
	r.hasSwept(second)
	r.keeps(staying)

	r.kernel.Swept = nil
	r.wait(time.Minute)
	if len(r.kernel.Swept) > 0 {
		t.Errorf("an idle agent swept %v", r.kernel.Swept)
	}
}

func TestBackendInTheSlicesKeepsItsConnectionsButNoHandshake(t *testing.T) {
	r := startSettled(t, near, far)
	open := r.connect(vipTCP, far)
	handshake := r.track(conntrack.Flow{Frontend: vipTCP, Backend: backend(far), Status: conntrack.DNAT})
	r.setWeb(near, model.NewEndpoint(far.Addr, model.EndpointState{Node: far.State().Node}))
	r.sync()
	r.hasSwept(handshake)

	r.setWeb(near)
	r.sync()
	r.wait(10 * time.Second)
	r.setWeb(near, model.NewEndpoint(far.Addr, model.EndpointState{Node: far.State().Node}))
	r.sync()
	r.wait(time.Hour)
	r.keeps(open)
}

func TestConnectionToABackendThatWentWhileNoAgentRanEndsAfterTheGracefulPeriod(t *testing.T) {
	r := newRig(t, webWorld(near, far), twentySeconds).start()
	// No real server tells of the second's backend.
	detoured, inherited, staying := r.connect(vipTCP, far), r.connect(webTCP, farther), r.connect(webTCP, near)
	r.setWeb(near)
	r.start().wait(19 * time.Second)
	r.keeps(detoured, inherited)
	r.wait(time.Second)
	r.hasSwept(detoured, inherited)
	r.keeps(staying)
}

func TestRemovedFrontendLosesItsConnections(t *testing.T) {
	for name, apply := range map[string]func(*rig){
		"running":     func(r *rig) { r.sync() },
		"not running": func(r *rig) { r.start() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, webWorld(near)).start()
			open := r.connect(vipTCP, near)
			otherPort := r.connect(model.KeyOf(netip.AddrPortFrom(vip, 22), model.TCP), near)
			delete(r.services, web)
			apply(r)
			r.hasSwept(open)
			r.wait(time.Minute)
			r.keeps(otherPort)
		})
	}
}

func TestDetouredConnectionIsFollowedOnceThePolicyIsCluster(t *testing.T) {
	r := startSettled(t, near, far)
	open := r.connect(vipTCP, far)
	changed := *r.services[web]
	changed.ExternalPolicy = model.PolicyCluster
	r.services[web] = &changed
	r.sync()
	r.wait(time.Minute)
	r.keeps(open)
	r.setWeb(near)
	r.sync()
	r.wait(20 * time.Second)
	r.hasSwept(open)
}

func TestHandshakeThatBypassedALostFrontendIsSwept(t *testing.T) {
	r := startSettled(t, near)
	handshake := r.track(conntrack.Flow{Frontend: vipTCP, Backend: vipTCP.AddrPort()})
	clear(r.kernel.Routes)
	r.wait(time.Second)
	r.hasSwept(handshake)
}

func TestFlowsThatBeganWithoutTheRulesAreSwept(t *testing.T) {
	for name, repair := range map[string]func(*rig){
		"by the audit": func(*rig) {},
		"by a write that fails": func(r *rig) {
			r.setWeb(far)
			r.sync()
		},
		"by the next agent": func(r *rig) { r.start() },
	} {
		t.Run(name, func(t *testing.T) {
			r := startSettled(t, near, far)
			flow := func(key model.FrontendKey, status conntrack.Status) conntrack.Flow {
				return r.track(conntrack.Flow{Frontend: key, Backend: backend(far), Status: status})
			}
			stuck := []conntrack.Flow{flow(vipTCP, 0), flow(vipUDP, 0)}
			working := []conntrack.Flow{flow(vipTCP, conntrack.SNAT), flow(vipUDP, conntrack.Answered)}
			r.kernel.Table = nil
			repair(r)
			r.wait(3 * time.Second)
			r.hasSwept(stuck...)
			r.keeps(working...)
		})
	}
}

func TestRestartLeavesTheHandshakesUnderWay(t *testing.T) {
	r := startSettled(t, near)
	handshake := r.track(conntrack.Flow{Frontend: vipTCP, Backend: backend(near)})
	r.start()
	r.wait(time.Minute)
	r.keeps(handshake)
}

// An entry that goes too soon comes back with the next packet, and nothing would delete that one.
func TestEntriesAreSweptAfterTheDetourHasLostTheBackend(t *testing.T) {
	r := startSettled(t, near, far)
	r.kernel.Servers[webTCP].Reals[backend(far)] = ipvs.RealServer{Addr: backend(far), Weight: 1, Connections: 1}
	open := r.connect(vipTCP, far)
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == dataplanetest.Servers && w.Addr == webTCP.Addr() {
			return errWrite
		}
		return do()
	}
	r.setWeb(near)
	r.sync()
	r.wait(time.Minute)
	r.keeps(open)
	remade := r.connect(vipUDP, far)

	r.kernel.Intercept = nil
	r.wait(30 * time.Second)
	r.hasSwept(open, remade)
}

// startBlockedTakeover starts one that cannot switch until the test stops intercepting writes.
func startBlockedTakeover(t *testing.T) *rig {
	r := newRig(t, webWorld(near), twentySeconds)
	r.before = model.PreviousProxy{Present: true}
	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == dataplanetest.Routes && w.Addr == vip {
			return errWrite
		}
		return do()
	}
	r.start().wait(time.Minute)
	return r
}

func TestTakeoverSweepsOnceThePreviousProxyMakesNoMoreEntries(t *testing.T) {
	r := startBlockedTakeover(t)
	live, dead, datagrams := r.connect(webTCP, near), r.connect(webTCP, far), r.connect(webUDP, far)

	r.kernel.Intercept = nil
	r.wait(10 * time.Second)
	r.hasSwept(datagrams)
	r.keeps(dead)
	r.wait(20 * time.Second)
	r.hasSwept(dead)
	r.keeps(live)
}

func TestAnotherProgramsPortIsNotSwept(t *testing.T) {
	r := newRig(t, newWorld()).start()
	r.kernel.Servers[vipTCP] = &dataplanetest.Server{VirtualServer: ipvs.VirtualServer{Key: vipTCP}}
	theirs := r.connect(vipTCP, farther)
	r.world = webWorld(near)
	r.sync()
	r.wait(time.Minute)
	r.keeps(theirs)
}

func TestAtANodesAddressOnlyTheServicesOwnConnectionsAreSwept(t *testing.T) {
	r := newRig(t, newWorld(), twentySeconds).start()
	shared := model.KeyOf(netip.AddrPortFrom(r.links[0], 80), model.TCP)
	hostPort := r.connect(shared, farther)
	r.world = webWorld(near, far)
	r.services[web].ExternalIPs = r.links[:1]
	r.sync()
	r.wait(time.Minute)
	leaving, staying := r.connect(shared, far), r.connect(shared, near)

	r.setWeb(near)
	r.sync()
	r.wait(19 * time.Second)
	r.keeps(leaving)
	r.wait(time.Second)
	r.hasSwept(leaving)
	r.keeps(hostPort, staying)

	delete(r.services, web)
	r.sync()
	r.hasSwept(staying)
	r.keeps(hostPort)
}

func TestCleanupLeavesOthersConnectionsAtANodesAddress(t *testing.T) {
	r := newRig(t, webWorld(near, far))
	r.services[web].ExternalIPs = r.links[:1]
	r.start()
	r.setWeb(near)
	r.sync()
	shared := model.KeyOf(netip.AddrPortFrom(r.links[0], 80), model.TCP)
	hostPort, draining := r.connect(shared, farther), r.connect(shared, far)
	stale, err := dataplane.Clear(r.kernel.Parts())
	if err != nil {
		t.Fatal(err)
	}
	r.kernel.Sweep(stale)
	r.keeps(hostPort)
	r.hasSwept(draining)
}

func TestInterceptedFrontendIsLostWithItsClusterIPsRoute(t *testing.T) {
	external := netip.MustParseAddr("198.51.100.7")
	r := newRig(t, webWorld(near), twentySeconds)
	r.services[web].LoadBalancerIPs = nil
	r.services[web].ExternalIPs = []netip.Addr{external}
	r.start().wait(time.Minute)
	key := model.KeyOf(netip.AddrPortFrom(external, 80), model.UDP)
	if !r.passes() {
		t.Fatal("the health check fails from the start")
	}

	r.kernel.Intercept = func(w dataplanetest.Write, do func() error) error {
		if w.Part == dataplanetest.Routes {
			return errWrite
		}
		return do()
	}
	clear(r.kernel.Routes)
	r.wait(5 * time.Second)
	if r.passes() {
		t.Error("the health check passes with no route")
	}
	bypassed := r.track(conntrack.Flow{Frontend: key, Backend: key.AddrPort()})

	r.kernel.Intercept = nil
	r.wait(time.Minute)
	r.hasSwept(bypassed)
	if !r.passes() {
		t.Error("the health check fails after the repair")
	}
}

func TestTakeoverSweepsARemovedFrontendOnlyAtTheSwitch(t *testing.T) {
	r := startBlockedTakeover(t)
	datagrams := r.connect(webUDP, near)
	tcpOnly := *r.services[web]
	tcpOnly.Ports = tcpOnly.Ports[:1]
	r.services[web] = &tcpOnly
	r.sync()
	r.wait(time.Minute)
	r.keeps(datagrams)

	r.kernel.Intercept = nil
	r.wait(time.Minute)
	r.hasSwept(datagrams)
}

func TestCleanupKeepsOnlyTheConnectionsToBackendsInUse(t *testing.T) {
	r := newRig(t, webWorld(near, far, farther)).start()
	r.setWeb(near, far)
	r.sync()
	inUse, draining, datagrams := r.connect(vipTCP, far), r.connect(vipTCP, farther), r.connect(vipUDP, far)
	adopted := r.connect(webTCP, farther)
	r.kernel.Servers[webTCP].Flags = 0 // as kube-proxy leaves it
	r.kernel.Records[webTCP] = true
	stale, err := dataplane.Clear(r.kernel.Parts())
	if err != nil {
		t.Fatal(err)
	}
	r.kernel.Sweep(stale)
	r.keeps(inUse, adopted)
	r.hasSwept(draining, datagrams)
}
