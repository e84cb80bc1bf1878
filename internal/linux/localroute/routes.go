// Package localroute makes addresses local to the node, so that their packets reach IPVS.
//
// A VIP is a local route rather than an address: it costs the same at any
// count, and nothing on the host mistakes it for an address to bind or send from.
package localroute

import (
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
	written map[netip.Addr]netip.Addr
	users   model.PerFamily[map[netip.Addr]int]
}

// NewRoutes returns a Routes that knows of no route until it is loaded.
func NewRoutes(kernel Kernel) *Routes {
	return &Routes{
		kernel:  kernel,
		written: map[netip.Addr]netip.Addr{},
		users:   model.PerFamily[map[netip.Addr]int]{{}, {}},
	}
}

// SetSources sets the addresses from which the node itself reaches the VIPs.
func (r *Routes) SetSources(sources model.PerFamily[netip.Addr]) { r.sources = sources }

// Load reads the kernel and returns the VIPs that it has.
func (r *Routes) Load() ([]netip.Addr, error) {
	found, err := r.kernel.List()
	if err != nil {
		return nil, err
	}
	r.written = found
	vips := make([]netip.Addr, 0, len(found))
	for vip := range found {
		vips = append(vips, vip)
	}
	return vips, nil
}

// Use counts one more frontend on a VIP.
func (r *Routes) Use(vip netip.Addr) { r.usersOf(vip)[vip]++ }

// InUse reports whether any frontend is counted on a VIP.
func (r *Routes) InUse(vip netip.Addr) bool { return r.usersOf(vip)[vip] > 0 }

// Has reports whether the kernel had a VIP's route when it was last read or written.
func (r *Routes) Has(vip netip.Addr) bool {
	_, written := r.written[vip]
	return written
}

// OneOfEachFamily returns a VIP that is in use and has a route, for each family that has one.
func (r *Routes) OneOfEachFamily() []netip.Addr {
	var vips []netip.Addr
	for _, family := range model.Families {
		for vip := range r.users[family] {
			if r.Has(vip) {
				vips = append(vips, vip)
				break
			}
		}
	}
	return vips
}

func (r *Routes) usersOf(vip netip.Addr) map[netip.Addr]int { return r.users[model.FamilyOf(vip)] }

// Forget makes the next Ensure write a VIP's route.
func (r *Routes) Forget(vip netip.Addr) { delete(r.written, vip) }

// Ensure writes the route of a VIP unless it is right already.
func (r *Routes) Ensure(vip netip.Addr) error {
	route, needed := r.beginWrite(vip)
	if !needed {
		return nil
	}
	if err := r.kernel.Put(route.VIP, route.Source); err != nil {
		return err
	}
	r.written[vip] = route.Source
	return nil
}

// EnsureAll writes in one batch the routes that are not right. One that fails is left to Ensure, which says why.
func (r *Routes) EnsureAll(vips []netip.Addr) {
	var routes []Route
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
			r.written[routes[i].VIP] = routes[i].Source
		}
	}
}

// beginWrite forgets a route that has to be written, since a write that fails may still take effect.
func (r *Routes) beginWrite(vip netip.Addr) (_ Route, needed bool) {
	source := r.sources[model.FamilyOf(vip)]
	if written, ok := r.written[vip]; ok && written == source {
		return Route{}, false
	}
	r.Forget(vip)
	return Route{VIP: vip, Source: source}, true
}

// Release counts one frontend less, and removes the route with the last.
// After a failure the frontend is still counted.
func (r *Routes) Release(vip netip.Addr) error {
	if r.usersOf(vip)[vip] > 1 {
		r.usersOf(vip)[vip]--
		return nil
	}
	delete(r.written, vip)
	if err := r.kernel.Delete(vip); err != nil {
		return err
	}
	delete(r.usersOf(vip), vip)
	return nil
}

// Vanished reports whether a route that was written has gone.
func (r *Routes) Vanished(vip netip.Addr) (bool, error) {
	if _, ok := r.written[vip]; !ok {
		return false, nil
	}
	local, err := r.kernel.Local(vip)
	return !local && err == nil, err
}
