// Package localroute makes addresses local to the node, so that their packets reach IPVS.
//
// A VIP is a local route rather than an address: it costs the same at any
// count, and nothing on the host mistakes it for an address to bind or send from.
package localroute

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Route makes a VIP local. The node itself reaches it from Source.
type Route struct{ VIP, Source netip.Addr }

// Kernel is Fairlead's local routes in one network namespace.
type Kernel interface {
	// List returns each VIP with the source address of its route.
	List() (map[netip.Addr]netip.Addr, error)
	// Put adds a route or replaces it.
	Put(vip, source netip.Addr) error
	// PutAll is Put for many, and returns the result of each. One that fails stops no other.
	PutAll([]Route) []error
	// Delete removes a route, if it is there.
	Delete(vip netip.Addr) error
	// Local reports whether the kernel delivers the address locally.
	Local(vip netip.Addr) (bool, error)
}

// Routes counts the frontends on each VIP, and keeps its route while there is one.
type Routes struct {
	kernel  Kernel
	sources model.PerFamily[netip.Addr]
	vips    model.PerFamily[map[netip.Addr]vipState]
	// lastSources lets the VIPs share one copy of their source.
	lastSources model.PerFamily[*netip.Addr]
}

// vipState is zero for an address that has neither a frontend nor a route.
type vipState struct {
	users  int
	source *netip.Addr // of its route, or nil if the kernel is not known to have one
}

func (s vipState) hasRoute() bool { return s.source != nil }

// NewRoutes returns a Routes that knows of no route until it is loaded.
func NewRoutes(kernel Kernel) *Routes {
	return &Routes{kernel: kernel, vips: model.PerFamily[map[netip.Addr]vipState]{{}, {}}}
}

func (r *Routes) state(vip netip.Addr) vipState { return r.vips[model.FamilyOf(vip)][vip] }

func (r *Routes) setState(vip netip.Addr, state vipState) {
	if state == (vipState{}) {
		delete(r.vips[model.FamilyOf(vip)], vip)
	} else {
		r.vips[model.FamilyOf(vip)][vip] = state
	}
}

func (r *Routes) addUsers(vip netip.Addr, more int) {
	state := r.state(vip)
	state.users += more
	r.setState(vip, state)
}

func (r *Routes) remember(route Route) {
	family := model.FamilyOf(route.VIP)
	if last := r.lastSources[family]; last == nil || *last != route.Source {
		r.lastSources[family] = new(route.Source)
	}
	r.setState(route.VIP, vipState{users: r.state(route.VIP).users, source: r.lastSources[family]})
}

// Forget makes the next Ensure write a VIP's route.
func (r *Routes) Forget(vip netip.Addr) { r.setState(vip, vipState{users: r.state(vip).users}) }

// SetSources sets the addresses from which the node itself reaches the VIPs.
func (r *Routes) SetSources(sources model.PerFamily[netip.Addr]) { r.sources = sources }

// Load reads the kernel and returns the VIPs that it has.
func (r *Routes) Load() ([]netip.Addr, error) {
	found, err := r.kernel.List()
	if err != nil {
		return nil, err
	}
	for _, family := range model.Families {
		for vip := range r.vips[family] {
			r.Forget(vip)
		}
	}
	for vip, source := range found {
		r.remember(Route{VIP: vip, Source: source})
	}
	return slices.Collect(maps.Keys(found)), nil
}

// Use counts one more frontend on a VIP.
func (r *Routes) Use(vip netip.Addr) { r.addUsers(vip, 1) }

// InUse reports whether any frontend is counted on a VIP.
func (r *Routes) InUse(vip netip.Addr) bool { return r.state(vip).users > 0 }

// Has reports whether the kernel had a VIP's route when it was last read or written.
func (r *Routes) Has(vip netip.Addr) bool { return r.state(vip).hasRoute() }

// OneOfEachFamily returns a VIP that is in use and has a route, for each family that has one.
func (r *Routes) OneOfEachFamily() []netip.Addr {
	var vips []netip.Addr
	for _, family := range model.Families {
		for vip, state := range r.vips[family] {
			if state.users > 0 && state.hasRoute() {
				vips = append(vips, vip)
				break
			}
		}
	}
	return vips
}

// Ensure writes the route of a VIP unless it is right already.
func (r *Routes) Ensure(vip netip.Addr) error {
	route, needed := r.beginWrite(vip)
	if !needed {
		return nil
	}
	if err := r.kernel.Put(route.VIP, route.Source); err != nil {
		return err
	}
	r.remember(route)
	return nil
}

// EnsureAll writes in one batch the routes that are not right. One that fails is left to Ensure, which says why.
func (r *Routes) EnsureAll(vips []netip.Addr) {
	routes := make([]Route, 0, len(vips))
	for _, vip := range vips {
		if route, needed := r.beginWrite(vip); needed && !slices.Contains(routes, route) {
			routes = append(routes, route)
		}
	}
	if len(routes) == 0 {
		return
	}
	for i, err := range r.kernel.PutAll(routes) {
		if err == nil {
			r.remember(routes[i])
		}
	}
}

// beginWrite forgets a route that has to be written, since a write that fails may still take effect.
func (r *Routes) beginWrite(vip netip.Addr) (_ Route, needed bool) {
	source := r.sources[model.FamilyOf(vip)]
	if state := r.state(vip); state.hasRoute() {
		if *state.source == source {
			return Route{}, false
		}
		r.Forget(vip)
	}
	return Route{VIP: vip, Source: source}, true
}

// Release counts one frontend less, and removes the route with the last.
// After a failure the frontend is still counted.
func (r *Routes) Release(vip netip.Addr) error {
	if r.state(vip).users > 1 {
		r.addUsers(vip, -1)
		return nil
	}
	r.Forget(vip)
	if err := r.kernel.Delete(vip); err != nil {
		return err
	}
	r.setState(vip, vipState{})
	return nil
}

// Vanished reports whether a route that was written has gone.
func (r *Routes) Vanished(vip netip.Addr) (bool, error) {
	if !r.Has(vip) {
		return false, nil
	}
	local, err := r.kernel.Local(vip)
	return !local && err == nil, err
}
