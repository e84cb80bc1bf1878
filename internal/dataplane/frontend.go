package dataplane

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// frontendState is what is wanted at one key, and what the kernel has there.
type frontendState struct {
	key        model.FrontendKey
	wanted     *model.Frontend // nil to remove it
	service    model.NamespacedName
	generation model.Generation
	announced  bool

	lane         lane
	passesBefore int // how many had begun when it joined the queue
	state        model.FrontendState
	lost         bool // it was served, was lost, and is not back yet
	awaitsAudit  bool

	// A restart finds the virtual server by its route or its record, so one of them is made before it and outlives it.
	routed, recorded bool
	recordUnsure     bool // a write of the record failed, perhaps after it took effect

	flows flowState
}

// vipKey is the key under which a VIP holds its guard, and waits for removal if no frontend uses it.
func vipKey(vip netip.Addr) model.FrontendKey {
	return model.KeyOf(netip.AddrPortFrom(vip, 0), 0)
}

func (s *frontendState) isVIP() bool { return s.key == vipKey(s.key.Addr()) }

func (w *Worker) stateOf(key model.FrontendKey) *frontendState {
	s := w.frontends[key]
	if s == nil {
		s = &frontendState{key: key}
		w.frontends[key] = s
	}
	return s
}

// toWrite returns what the kernel should have. That is nothing of ours where another program has a better right.
func (w *Worker) toWrite(s *frontendState) *model.Frontend {
	if s.wanted != nil && w.foreign[s.key] && !s.wanted.Kind.Allocated() {
		return nil
	}
	return s.wanted
}

// isLocal reports whether the kernel has the route that a frontend needs, if it needs one.
func (w *Worker) isLocal(f *model.Frontend) bool {
	if f.Binding == model.VIP {
		return w.routes.Has(f.Key.Addr())
	}
	return !w.lacksVia(f)
}

// lacksVia reports whether the route is missing by which an intercepted frontend's packets reach IPVS.
func (w *Worker) lacksVia(f *model.Frontend) bool {
	if f == nil || f.Binding != model.Intercepted || w.routes.Has(f.Via) {
		return false
	}
	// A ClusterIP that has no frontend here is on a link, and needs no route.
	key := model.KeyOf(netip.AddrPortFrom(f.Via, f.Key.Port()), f.Key.Protocol)
	via := w.frontends[key]
	return via != nil && via.wanted != nil && via.wanted.Binding == model.VIP
}

func (w *Worker) setWanted(change model.FrontendChange) *frontendState {
	s := w.stateOf(change.Key)
	s.wanted = change.Frontend
	s.generation = change.Generation
	s.announced = change.Announced
	if s.wanted != nil {
		s.service = s.wanted.Service
	} else {
		w.clearLost(s)
	}
	return s
}

func (w *Worker) accept(changes map[model.FrontendKey]model.FrontendChange) {
	var own, followers []*frontendState
	lostAddress := false
	for _, change := range changes {
		s := w.setWanted(change)
		if s.wanted != nil && s.state.Served() && !w.isLocal(s.wanted) {
			w.report(s, model.Report{State: model.Unserved, Pending: true}) // its address has left a link
			lostAddress = true
		}
		if change.Bulk {
			followers = append(followers, s)
		} else {
			own = append(own, s)
		}
	}
	w.enqueue(fresh, own...)
	w.enqueue(bulk, followers...)
	if lostAddress {
		w.post() // now, since the next write may hang
	}
}

func (w *Worker) setNode(node model.ForwardingNode) {
	old := w.node
	w.node = node
	w.rules.Configure(nft.Settings{RuleSettings: node.Rules, Staging: w.startup.staging})
	w.routes.SetSources(node.Primary)
	if !w.startup.done {
		return
	}
	if node.HasBeenReady && w.unposted.Status.ColdStart {
		w.setColdStart(false)
	}
	if node.Primary != old.Primary {
		w.enqueue(resync, w.selectFrontends(func(s *frontendState) bool {
			family := model.FamilyOf(s.key.Addr())
			return s.routed && node.Primary[family] != old.Primary[family]
		})...)
	}
}

func (w *Worker) setColdStart(cold bool) {
	w.unposted.Status.ColdStart = cold
	if cold {
		w.options.Log.Info("Announcing nothing until the Node is Ready, since its pod network may not be up")
	} else {
		w.options.Log.Info("The Node is Ready, so the cold start is over")
	}
	if err := w.kernel.ColdStart.Set(cold); err != nil {
		w.options.Log.Warn("Could not record whether the node has been Ready", zap.Error(err),
			zap.String("remedy", "make /run/fairlead writable"))
	}
}

func (w *Worker) selectFrontends(keep func(*frontendState) bool) []*frontendState {
	var selected []*frontendState
	for s := range maps.Values(w.frontends) {
		if keep(s) {
			selected = append(selected, s)
		}
	}
	return selected
}

// enqueue has the frontends written, in a safe order.
func (w *Worker) enqueue(to lane, frontends ...*frontendState) {
	slices.SortFunc(frontends, func(a, b *frontendState) int {
		if order := cmp.Compare(a.rank(), b.rank()); order != 0 {
			return order
		}
		return a.key.Compare(b.key)
	})
	// A queue serves Services in the order in which it first hears of them.
	for _, isUrgent := range urgencies {
		for _, s := range frontends {
			if s.wanted != nil && isUrgent(s) {
				w.queue.reserve(to, s)
			}
		}
	}
	for _, s := range frontends {
		// Counted from now, so that a VIP whose port changes keeps its route whichever is written first.
		if f := w.toWrite(s); f != nil && f.Binding == model.VIP {
			w.useRoute(s)
		}
		w.spareFlows(s) // now, since a detour's target is written before the detour
		w.queue.push(to, s)
	}
}

// urgencies pick the frontends whose Services go first, in this order.
var urgencies = []func(*frontendState) bool{
	(*frontendState).isClusterDNS,
	func(s *frontendState) bool { return s.announced && s.wanted.Kind.External() },
	func(s *frontendState) bool { return s.wanted.Kind == model.LoadBalancerIP },
	func(s *frontendState) bool { return s.announced },
}

// isClusterDNS goes by the port, since each distribution has its own name for that Service.
func (s *frontendState) isClusterDNS() bool {
	const dnsPort = 53
	return s.wanted.Kind == model.ClusterIP && s.key.Port() == dnsPort
}

// rank puts a detour's target before the detour, and removals last.
func (s *frontendState) rank() int {
	switch {
	case s.wanted == nil:
		return 2
	case s.wanted.Kind.External():
		return 1
	}
	return 0
}

func (w *Worker) useRoute(s *frontendState) {
	if !s.routed {
		w.routes.Use(s.key.Addr())
		s.routed = true
	}
}

// report notes how a frontend stands, for the next post.
func (w *Worker) report(s *frontendState, report model.Report) {
	s.state = report.State
	if s.isVIP() {
		return
	}
	if w.unposted.Frontends == nil {
		w.unposted.Frontends = map[model.FrontendKey]model.Report{}
	}
	report.Generation = s.generation
	w.unposted.Frontends[s.key] = report
}

// markLost reports that the kernel no longer serves a frontend. The caller has it written again.
func (w *Worker) markLost(s *frontendState) {
	if s.wanted == nil {
		return
	}
	if s.state.Served() && !s.lost {
		s.lost = true
		w.lost++
		if s.announced {
			w.unposted.Urgent = append(w.unposted.Urgent, s.key)
		}
	}
	w.report(s, model.Report{State: model.Unserved, Pending: true, Err: w.retries[s.key].err})
}

func (w *Worker) clearLost(s *frontendState) {
	if s.lost {
		s.lost = false
		w.lost--
	}
}

func (w *Worker) setForeign(key model.FrontendKey, present bool) {
	if present {
		w.foreign[key] = true
	} else {
		delete(w.foreign, key)
	}
	if w.unposted.Foreign == nil {
		w.unposted.Foreign = map[model.FrontendKey]bool{}
	}
	w.unposted.Foreign[key] = present
}
