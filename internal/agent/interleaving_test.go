package agent_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// interleaving is a rig whose loops take their steps in any order. The control
// loop takes some in the middle of the worker's, as it does while a write is slow.
type interleaving struct {
	*rig
	draw    *rapid.T
	healthy bool // no write goes wrong any more
	// routesFlushed rules out a restart: the next agent may not remove a virtual server that has lost its route.
	routesFlushed bool
}

func (h *interleaving) intercept(w dataplanetest.Write, do func() error) error {
	if h.healthy || w.Addr == ipvs.ProbeKey.Addr() {
		return do()
	}
	switch pick(h.draw, "write", "prompt", "prompt", "prompt", "prompt", "slow", "slow", "fails", "times out") {
	case "slow":
		h.now = h.now.Add(pick(h.draw, "delay", 10*time.Millisecond, time.Second, 25*time.Second))
		if rarely(h.draw, "changes meanwhile") {
			h.change(h.draw)
		}
		h.controlStep()
	case "fails":
		return errWrite
	case "times out":
		if rarely(h.draw, "took effect") {
			_ = do() // its answer is what was lost
		}
		return ipvs.ErrTimeout
	}
	return do()
}

func (h *interleaving) controlStep() {
	h.decide()
	h.checkKnowledge()
}

func (h *interleaving) flush(t *rapid.T) {
	switch pick(t, "flush", "servers", "routes", "rules") {
	case "servers":
		for key := range h.kernel.Servers {
			if key != foreign {
				delete(h.kernel.Servers, key)
			}
		}
	case "routes":
		if h.forwarder.status.Adopted {
			clear(h.kernel.Routes)
			h.routesFlushed = true
		}
	case "rules":
		h.kernel.Table = nil
	}
}

// recover lets the kernel behave until all is repaired, and then asks the kernel itself.
func (h *interleaving) recover(d time.Duration) {
	h.healthy = true
	h.sync()
	h.wait(d)
	h.healthy = false
	h.routesFlushed = false
	h.checkRoutes()
	h.checkHealth()
}

func TestNoInterleavingAnnouncesWhatIsKnownToBeUnserved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := &interleaving{rig: newHistoryRig(t, newWorld()), draw: t}
		for range 8 {
			h.change(t)
		}
		h.start()
		h.kernel.Intercept = h.intercept
		change := func(t *rapid.T) {
			h.change(t)
			h.controlStep()
		}
		work := func(*rapid.T) { h.work() }
		t.Repeat(map[string]func(*rapid.T){
			"change":       change,
			"change again": change,
			"work":         work,
			"work again":   work,
			"decide":       func(*rapid.T) { h.controlStep() },
			"tick":         func(*rapid.T) { h.now = h.now.Add(time.Second) },
			"flush":        h.flush,
			"recover":      func(*rapid.T) { h.recover(15 * time.Second) },
			"restart": func(*rapid.T) {
				if !h.routesFlushed {
					h.replaceAgent()
				}
				h.controlStep()
			},
		})
		h.recover(15 * time.Second)
		h.healthy = true
		h.checkEquals(newHistoryRig(t, h.world).start(), 20*time.Second)
	})
}

// checkKnowledge holds the announcements against what has passed between the loops, and nothing else.
func (h *interleaving) checkKnowledge() {
	for vip := range h.routes {
		h.checkKnown("the route to "+vip.String(), h.wantedAt(vip))
	}
	for _, answer := range h.checks {
		for _, family := range model.Families {
			if !answer.Families[family].Passes() {
				continue
			}
			service := h.services[answer.Service]
			external := slices.Concat(service.LoadBalancerIPs, service.ExternalIPs) // its ClusterIP may be among them
			frontends := h.wantedWhere(func(f *model.Frontend) bool {
				balanced := f.Kind.External() || f.Kind == model.ClusterIP && slices.Contains(external, f.Key.Addr())
				return f.Service == answer.Service && balanced && model.FamilyOf(f.Key.Addr()) == family
			})
			if len(frontends) > 0 {
				h.checkKnown("the 200 of "+answer.Service.String(), frontends)
			}
		}
	}
}

func (h *interleaving) checkKnown(what string, frontends []*model.Frontend) {
	state := func(f *model.Frontend) model.FrontendState { return h.forwarder.reports[f.Key].State }
	if !h.forwarder.status.RulesLoaded {
		h.t.Fatalf("%s stands without the rules", what)
	}
	if !slices.ContainsFunc(frontends, func(f *model.Frontend) bool { return state(f).Served() }) {
		h.t.Fatalf("%s stands, and none of its frontends is known to be served", what)
	}
	// Among Services that share an address, some have no say.
	shared := slices.ContainsFunc(frontends, func(f *model.Frontend) bool { return f.Service != frontends[0].Service })
	for _, f := range frontends {
		if state(f) == model.Unserved && !shared {
			h.t.Fatalf("%s stands, and %s is known to be unserved", what, f.Key)
		}
	}
}

func (h *interleaving) wantedAt(vip netip.Addr) []*model.Frontend {
	return h.wantedWhere(func(f *model.Frontend) bool { return f.Key.Addr() == vip })
}

func (h *interleaving) wantedWhere(keep func(*model.Frontend) bool) []*model.Frontend {
	var frontends []*model.Frontend
	for _, change := range h.forwarder.wanted {
		if keep(change.Frontend) {
			frontends = append(frontends, change.Frontend)
		}
	}
	return frontends
}
