package agent_test

import (
	"flag"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// TestMain fixes the seed. Pass -rapid.seed=0 -rapid.checks=N to search further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// foreign is somebody else's virtual server, at an address and port that Services ask for too.
var foreign = model.KeyOf(netip.MustParseAddrPort("10.0.1.11:443"), model.TCP)

func newHistoryRig(t *rapid.T, w *world) *rig {
	r := newRig(t, w, "--advertise-external-ip", "--advertise-cluster-ip")
	r.kernel.Unloadable = map[model.Scheduler]bool{model.SourceHash: true}
	r.kernel.Servers[foreign] = &dataplanetest.Server{VirtualServer: ipvs.VirtualServer{Key: foreign}}
	return r
}

// history is a rig whose writes fail as the test decides.
type history struct {
	*rig
	faults []fault // for the next writes
	dead   bool    // the agent was killed, so nothing that it does has any effect
}

type fault string

const (
	none         fault = "none"
	fails        fault = "fails"
	failsButTook fault = "fails after taking effect"
	killed       fault = "killed"
)

func (h *history) intercept(_ dataplanetest.Write, do func() error) error {
	next := none
	if len(h.faults) > 0 {
		next, h.faults = h.faults[0], h.faults[1:]
	}
	h.dead = h.dead || next == killed
	if h.dead || next == fails {
		return errWrite
	}
	err := do()
	h.checkAlways()
	if next == failsButTook {
		return errWrite
	}
	return err
}

// start counts an agent that gives up, as one does when its first write fails, as killed.
func (h *history) start() {
	if err := h.tryStart(); err != nil {
		h.dead = true
	}
}

// step does something, restarts the agent if that killed it, and checks the promise.
func (h *history) step(do func(*rapid.T)) func(*rapid.T) {
	return func(t *rapid.T) {
		do(t)
		for h.dead {
			h.dead = false
			h.start()
		}
		h.checkRoutes()
		h.checkHealth()
	}
}

func TestAnyHistoryEndsAsAFreshAgentWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := &history{rig: newHistoryRig(t, newWorld())}
		h.kernel.Intercept = h.intercept
		h.told = func(vip netip.Addr, advertised bool) {
			if advertised && !h.dead && !h.serves(vip) {
				t.Fatalf("%s is advertised before it is served", vip)
			}
		}
		h.start()
		changes := h.step(func(t *rapid.T) {
			for range pick(t, "changes", 1, 2, 5) {
				h.change(t)
			}
			h.sync()
		})
		t.Repeat(map[string]func(*rapid.T){
			"change":       changes,
			"change again": changes,
			"wait":         h.step(func(t *rapid.T) { h.wait(pick(t, "time", time.Second, 6*time.Second)) }),
			"restart": h.step(func(t *rapid.T) {
				h.change(t)
				h.start()
			}),
			"break": func(t *rapid.T) {
				faults := rapid.SampledFrom([]fault{none, none, none, fails, fails, failsButTook, killed})
				h.faults = rapid.SliceOfN(faults, 1, 20).Draw(t, "faults")
			},
		})

		h.faults = nil
		h.checkEquals(newHistoryRig(t, h.world).start(), 20*time.Second)
		if writes := append(h.sync(), h.wait(10*time.Second)...); len(writes) > 0 {
			t.Fatalf("with nothing to do, it wrote %v", writes)
		}
	})
}

// checkAlways holds between any two writes.
func (h *history) checkAlways() {
	k := h.kernel
	for vip := range k.Routes {
		// Once a link has the address, the guard must go even if the route will not.
		if !k.Has(nft.Guard(vip)) && !slices.Contains(linkAddrs, vip) {
			h.t.Fatalf("%s is local and not guarded", vip)
		}
	}
	for key := range k.Servers {
		if _, routed := k.Routes[key.Addr()]; !routed && !k.Records[key] && key != foreign && key != ipvs.ProbeKey {
			h.t.Fatalf("nothing marks %s as ours", key)
		}
	}
	for vip := range h.routes {
		if _, routed := k.Routes[vip]; !routed {
			h.t.Fatalf("%s is advertised and not local", vip)
		}
	}
}

// checkRoutes holds whenever the loops are at rest.
func (r *rig) checkRoutes() {
	for vip := range r.routes {
		if !r.serves(vip) && !r.changeWaits(vip) {
			r.t.Fatalf("%s is advertised and not served", vip)
		}
	}
}

// checkHealth holds whenever the loops are at rest.
func (r *rig) checkHealth() {
	for port, check := range r.checks {
		for _, vip := range r.services[check.Service].LoadBalancerIPs {
			family := model.FamilyOf(vip)
			if !r.onNode(vip) && check.Families[family].Passes() && !r.serves(vip) && !r.changeWaits(vip) {
				r.t.Fatalf("port %d says 200, and %s is not served", port, vip)
			}
		}
	}
}

// changeWaits reports whether the worker has yet to take up a change to the VIP. That
// lasts while it cannot replace the rules that it adopted, and --stuck-after bounds it.
func (r *rig) changeWaits(vip netip.Addr) bool {
	if r.forwarder.status.Waiting == 0 {
		return false
	}
	for key, change := range r.forwarder.wanted {
		report := r.forwarder.reports[key]
		if key.Addr() == vip && (report.Generation < change.Generation || report.State == model.Unknown) {
			return true
		}
	}
	return false
}

// serves asks the kernel alone whether a client from outside can reach a backend on the VIP.
func (r *rig) serves(vip netip.Addr) bool {
	k := r.kernel
	if _, routed := k.Routes[vip]; !routed || !k.Has(nft.Guard(vip)) {
		return false
	}
	for key, server := range k.Servers {
		closed := k.Has(nft.Element{Set: nft.Refused, Key: key}) || k.Has(nft.Element{Set: nft.Dropped, Key: key})
		for _, backend := range server.Reals {
			if key.Addr() == vip && !closed && backend.Weight > 0 {
				return true
			}
		}
	}
	return false
}

// checkEquals first gives the retries and the draining some time.
func (r *rig) checkEquals(fresh *rig, after time.Duration) {
	r.wait(after)
	if r.drainsUnderSharedHash() {
		r.wait(150 * time.Second)
	}
	type result struct {
		Kernel dataplanetest.State
		Routes map[netip.Addr]bool
		Checks map[uint16]*model.HealthAnswer
	}
	options := cmp.Options{
		cmpopts.EquateComparable(netip.Addr{}, netip.AddrPort{}, netip.Prefix{}, model.PackedAddrPort{}),
		cmpopts.EquateEmpty(),
	}
	want := result{fresh.kernel.State, fresh.routes, fresh.checks}
	got := result{r.kernel.State, r.routes, r.checks}
	if diff := cmp.Diff(want, got, options); diff != "" {
		r.t.Fatalf("the end state differs (-fresh +after the history):\n%s", diff)
	}
}

func (r *rig) drainsUnderSharedHash() bool {
	for key, change := range r.forwarder.wanted {
		server := r.kernel.Servers[key]
		if server == nil || !change.Frontend.SharedHash {
			continue
		}
		for _, backend := range server.Reals {
			if backend.Weight == 0 {
				return true
			}
		}
	}
	return false
}

// onNode reports whether a node has the address, so that it is no VIP.
func (w *world) onNode(addr netip.Addr) bool {
	for _, node := range w.nodes {
		if slices.Contains(node.Addrs, addr) {
			return true
		}
	}
	return slices.Contains(w.links, addr)
}
