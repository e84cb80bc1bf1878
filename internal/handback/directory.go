package handback

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxRecentDrains is how many drained nodes count as likely owners. Those drained long ago have no connection left.
const maxRecentDrains = 2

// Directory is what hand-back needs of the cluster: which nodes there are, and which are likely to own a VIP's
// connections. It is safe for concurrent use.
type Directory struct {
	self    string
	changed chan struct{} // signalled when nodes have come, gone or changed their addresses

	mu       sync.Mutex
	complete bool
	nodes    map[string]*model.Node
	drained  []string // the latest first
	services map[model.NamespacedName]model.ServiceState
	byAddr   map[netip.Addr][]model.NamespacedName
}

// NewDirectory returns that of a node, which is empty until it is given the cluster.
func NewDirectory(self string) *Directory {
	return &Directory{
		self:     self,
		changed:  make(chan struct{}, 1),
		nodes:    map[string]*model.Node{},
		services: map[model.NamespacedName]model.ServiceState{},
		byAddr:   map[netip.Addr][]model.NamespacedName{},
	}
}

// Apply takes what has changed. The first call must have the whole cluster. It does not wait.
func (d *Directory) Apply(changes model.ClusterChanges) {
	d.mu.Lock()
	defer d.mu.Unlock()
	changed := !d.complete
	d.complete = true
	for name, node := range changes.Nodes {
		changed = d.setNode(name, node) || changed
	}
	for name, state := range changes.Services {
		d.setService(name, state)
	}
	if changed {
		select {
		case d.changed <- struct{}{}:
		default:
		}
	}
}

func (d *Directory) setNode(name string, node *model.Node) (addrsChanged bool) {
	if name == d.self {
		return false
	}
	old := d.nodes[name]
	if isDrained(node) != isDrained(old) {
		d.drained = slices.DeleteFunc(d.drained, func(other string) bool { return other == name })
		if isDrained(node) {
			d.drained = slices.Insert(d.drained, 0, name)
		}
	}
	if node == nil {
		delete(d.nodes, name)
	} else {
		d.nodes[name] = node
	}
	return addrsOf(node) != addrsOf(old)
}

func isDrained(node *model.Node) bool {
	return node != nil && (node.Drained || node.Cordoned || node.ShuttingDown || node.Deleting)
}

// addrsOf returns a node's first address of each family.
func addrsOf(node *model.Node) (addrs model.PerFamily[netip.Addr]) {
	if node == nil {
		return addrs
	}
	for _, addr := range slices.Backward(node.Addrs) {
		addrs[model.FamilyOf(addr)] = addr
	}
	return addrs
}

func (d *Directory) setService(name model.NamespacedName, state model.ServiceState) {
	for _, addr := range routedAddrs(d.services[name].Service) {
		d.byAddr[addr] = slices.DeleteFunc(d.byAddr[addr], func(n model.NamespacedName) bool { return n == name })
		if len(d.byAddr[addr]) == 0 {
			delete(d.byAddr, addr)
		}
	}
	delete(d.services, name)
	for _, addr := range routedAddrs(state.Service) {
		d.services[name] = state
		d.byAddr[addr] = append(d.byAddr[addr], name)
	}
}

// routedAddrs returns the addresses of a Service that a router may send to any of several nodes.
func routedAddrs(service *model.Service) []netip.Addr {
	switch {
	case service == nil:
		return nil
	case service.UsesNodeAddrs:
		return service.ExternalIPs
	}
	return slices.Concat(service.LoadBalancerIPs, service.ExternalIPs)
}

// others returns the addresses of the other nodes that have any, once the cluster is known.
func (d *Directory) others() (nodes map[string]model.PerFamily[netip.Addr], complete bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	nodes = map[string]model.PerFamily[netip.Addr]{}
	for name, node := range d.nodes {
		if len(node.Addrs) > 0 {
			nodes[name] = addrsOf(node)
		}
	}
	return nodes, d.complete
}

func (d *Directory) isComplete() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.complete
}

// nameOf returns the other node that has an address, if one does.
func (d *Directory) nameOf(addr netip.Addr) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, node := range d.nodes {
		if slices.Contains(node.Addrs, addr) {
			return name
		}
	}
	return ""
}

// isRouted reports whether an address is one of some Service's [routedAddrs].
func (d *Directory) isRouted(addr netip.Addr) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.byAddr[addr]) > 0
}

// likelyOwners returns the nodes that may have lately lost a VIP's route or a share of it, the likeliest first.
// A name may be repeated, and be of no node.
func (d *Directory) likelyOwners(vip netip.Addr) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	hasReady := map[string]bool{} // of the nodes with an endpoint, under a Local policy
	for _, name := range d.byAddr[vip] {
		state := d.services[name]
		if state.Service.ExternalPolicy != model.PolicyLocal {
			continue
		}
		for _, slice := range state.Slices {
			for _, endpoint := range slice.Endpoints {
				is := endpoint.State()
				hasReady[is.Node] = hasReady[is.Node] || is.Ready
			}
		}
	}
	var withdrawn, announcing []string
	for _, node := range slices.SortedFunc(maps.Keys(hasReady), cmp.Compare) {
		if hasReady[node] {
			announcing = append(announcing, node)
		} else {
			withdrawn = append(withdrawn, node)
		}
	}
	return slices.Concat(withdrawn, d.drained[:min(len(d.drained), maxRecentDrains)], announcing)
}
