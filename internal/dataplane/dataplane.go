// Package dataplane applies a plan to the kernel in an order that is safe at
// every step: nftables, then the local route, then IPVS on the way up, and the
// reverse on the way down. Each subpackage owns one thing in the kernel.
package dataplane

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Ledger records which virtual servers on the node's own addresses are ours.
type Ledger interface {
	List() ([]model.FrontendKey, error)
	Record(model.FrontendKey) error
	Erase(model.FrontendKey) error
}

// Sweeper deletes stale UDP flows, in its own time.
type Sweeper interface{ Sweep(conntrack.Stale) }

// Kernel is all that a Dataplane writes to.
type Kernel struct {
	Rules   nft.Kernel
	Routes  localroute.Kernel
	Servers ipvs.Kernel
	Ledger  Ledger
	Flows   Sweeper
}

// Dataplane is the kernel's state for a set of frontends. One goroutine uses it.
type Dataplane struct {
	// Progress is called for each frontend written, so that a long pass is not taken for a stuck one.
	Progress func()

	kernel  Kernel
	work    *Work
	rules   *nft.Table
	routes  *localroute.Routes
	servers *ipvs.Table
	owned   map[model.FrontendKey]*holding
	foreign map[model.FrontendKey]bool // the virtual servers of other programs that we know of
	// unaudited is what is left of the current round of the audit.
	unaudited []model.FrontendKey
}

// holding is what the kernel has for one frontend. A restart finds the virtual
// server by its route or its record, so one of them is made before it and outlives it.
type holding struct {
	routed, recorded bool
	unsure           bool            // a write of the record failed, perhaps after it took effect
	retried          bool            // its last write failed
	targets          map[target]bool // UDP: where flows went when last applied; nil if unknown
}

// New returns a Dataplane. A backend that has left the slices keeps its connections for at most grace.
func New(kernel Kernel, grace time.Duration) *Dataplane {
	work := &Work{}
	kernel.Servers, kernel.Routes = countedServers{kernel.Servers, work}, countedRoutes{kernel.Routes, work}
	return &Dataplane{
		Progress: func() {},
		work:     work,
		kernel:   kernel,
		rules:    nft.NewTable(kernel.Rules),
		routes:   localroute.NewRoutes(kernel.Routes),
		// Only an audit notices that the time is up.
		servers: ipvs.NewTable(kernel.Servers, grace-AuditInterval),
		owned:   map[model.FrontendKey]*holding{},
		foreign: map[model.FrontendKey]bool{},
	}
}

// Node is what every frontend depends on.
type Node struct {
	Rules nft.Settings
	Addrs model.PerFamily[netip.Addr] // the source of the node's own connections to VIPs
}

// Change is a frontend to apply, or to remove when Frontend is nil.
type Change struct {
	Key      model.FrontendKey
	Frontend *model.Frontend
}

// rank orders the changes of a pass. Removals come last, so that a VIP whose
// port changes keeps its route, and a detour's target comes before the detour.
func (c Change) rank() int {
	switch {
	case c.Frontend == nil:
		return 3
	case c.Frontend.Service.Name == model.APIService:
		return 0 // the network plugin may be waiting for it
	case !c.Frontend.Kind.External():
		return 1
	}
	return 2
}

// Report hears the outcome of a change. A failure is reported before the pass writes anything more.
type Report func(model.FrontendKey, error)

// Apply writes the changes with at most two nftables transactions. A change
// that fails is left in a safe state, to be applied again, and holds up no other.
func (d *Dataplane) Apply(ctx context.Context, node Node, changes []Change, now time.Time, report Report) Work {
	begun := time.Now()
	*d.work = Work{}
	d.rules.Configure(node.Rules)
	d.routes.SetSources(node.Addrs)
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.Key.Compare(b.Key)) })

	during, after := map[model.FrontendKey][]nft.Element{}, map[model.FrontendKey][]nft.Element{}
	for _, c := range changes {
		during[c.Key], after[c.Key] = d.elements(c)
	}
	changes = d.hold(ctx, changes, during, report)

	stale := conntrack.Stale{}
	var err error
	changes = slices.DeleteFunc(changes, func(c Change) bool {
		// After one timeout, each of the others would hold the loop for a deadline too.
		if !errors.Is(err, ipvs.ErrTimeout) {
			err = d.write(c, now)
		}
		if d.Progress(); err != nil {
			report(c.Key, err)
			d.noteFlows(c, stale) // some backends may have gone all the same
			d.holding(c.Key).retried = true
		}
		return err != nil
	})
	if len(changes) > 0 {
		d.finish(d.hold(ctx, changes, after, report), stale, report)
	}
	if len(stale) > 0 {
		d.kernel.Flows.Sweep(stale)
	}
	d.work.Took = time.Since(begun)
	return *d.work
}

// Ready reports whether the rules that all frontends need are in the kernel.
func (d *Dataplane) Ready() bool { return d.rules.Loaded() }

// elements returns what a frontend needs in the sets while IPVS changes, and afterwards.
func (d *Dataplane) elements(c Change) (during, after []nft.Element) {
	held := d.rules.Elements(c.Key)
	if c.Frontend != nil {
		after = nft.ElementsOf(c.Frontend)
		return nft.Transitional(held, after), after
	}
	if h := d.owned[c.Key]; h != nil && held == nil {
		return h.quarantine(c.Key), nil
	}
	return held, nil
}

// hold gives the changes their elements, and returns the changes that have them.
func (d *Dataplane) hold(ctx context.Context, changes []Change, elements map[model.FrontendKey][]nft.Element, report Report) []Change {
	wanted := make(map[model.FrontendKey][]nft.Element, len(changes))
	for _, c := range changes {
		wanted[c.Key] = elements[c.Key]
	}
	err := d.rules.SetElements(ctx, wanted)
	return slices.DeleteFunc(changes, func(c Change) bool {
		failed := err != nil && !d.rules.Holds(c.Key, wanted[c.Key])
		if failed {
			report(c.Key, err)
		}
		return failed
	})
}

// write brings one frontend's route, record and virtual server up to date.
func (d *Dataplane) write(c Change, now time.Time) error {
	if c.Frontend == nil {
		return d.remove(c.Key)
	}
	h := d.holding(c.Key)
	if err := d.claim(c.Frontend, h); err != nil {
		return err
	}
	if err := d.servers.Sync(c.Frontend, now); err != nil {
		if errors.Is(err, ipvs.ErrForeign) {
			d.foreign[c.Key] = true
		}
		return err
	}
	return d.release(c.Key, h, c.Frontend.Virtual, !c.Frontend.Virtual)
}

func (d *Dataplane) remove(key model.FrontendKey) error {
	if err := d.servers.Remove(key); err != nil {
		return err
	}
	return d.release(key, d.holding(key), false, false)
}

func (d *Dataplane) holding(key model.FrontendKey) *holding {
	if d.owned[key] == nil {
		d.owned[key] = &holding{}
	}
	return d.owned[key]
}

func (d *Dataplane) claim(f *model.Frontend, h *holding) error {
	if f.Virtual {
		d.useRoute(f.Key, h)
		return d.routes.Ensure(f.Key.Addr())
	}
	if h.recorded && !h.unsure {
		return nil
	}
	err := d.kernel.Ledger.Record(f.Key)
	h.recorded, h.unsure = true, err != nil
	return err
}

func (d *Dataplane) useRoute(key model.FrontendKey, h *holding) {
	if !h.routed {
		d.routes.Use(key.Addr())
		h.routed = true
	}
}

func (d *Dataplane) release(key model.FrontendKey, h *holding, keepRoute, keepRecord bool) error {
	if h.routed && !keepRoute {
		if err := d.routes.Release(key.Addr()); err != nil {
			return err
		}
		h.routed = false
	}
	if h.recorded && !keepRecord {
		if err := d.kernel.Ledger.Erase(key); err != nil {
			h.unsure = true
			return err
		}
		h.recorded = false
	}
	return nil
}

// finish reports the changes that are complete.
func (d *Dataplane) finish(changes []Change, stale conntrack.Stale, report Report) {
	for _, c := range changes {
		if h := d.owned[c.Key]; h.retried {
			h.retried, h.targets = false, nil // flows may have stuck while it was failing
		}
		d.noteFlows(c, stale)
		if c.Frontend == nil {
			delete(d.owned, c.Key)
		}
		report(c.Key, nil)
	}
}

func (d *Dataplane) noteFlows(c Change, stale conntrack.Stale) {
	if c.Key.Protocol != model.UDP {
		return
	}
	if keep, stuck := d.holding(c.Key).moveFlows(c.Frontend); stuck {
		stale[c.Key] = keep
	}
}
