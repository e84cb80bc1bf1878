package cluster

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// View is the parsed state of the cluster, and what of it has changed since it
// was last taken. An update that changes nothing we parse is no change.
type View struct {
	changed chan struct{}
	born    time.Time

	mu        sync.Mutex
	services  map[model.NamespacedName]*model.Service
	slices    map[model.NamespacedName]*model.Slice
	nodes     map[model.NamespacedName]*model.Node
	slicesOf  map[model.NamespacedName][]*model.Slice // by Service
	peers     map[model.NamespacedName]*model.PeerSpec
	secrets   map[model.NamespacedName]*model.Secret
	apiServer []netip.AddrPort

	dirtyServices map[model.NamespacedName]struct{}
	dirtyNodes    map[model.NamespacedName]struct{}
	dirtyPeers    bool
	triggers      []model.Trigger
}

// NewView returns an empty View.
func NewView() *View {
	return &View{
		changed:       make(chan struct{}, 1),
		born:          time.Now(),
		services:      map[model.NamespacedName]*model.Service{},
		slices:        map[model.NamespacedName]*model.Slice{},
		nodes:         map[model.NamespacedName]*model.Node{},
		slicesOf:      map[model.NamespacedName][]*model.Slice{},
		peers:         map[model.NamespacedName]*model.PeerSpec{},
		secrets:       map[model.NamespacedName]*model.Secret{},
		dirtyServices: map[model.NamespacedName]struct{}{},
		dirtyNodes:    map[model.NamespacedName]struct{}{},
	}
}

// Changed signals that there is something to take. A burst gives one signal.
func (v *View) Changed() <-chan struct{} { return v.changed }

// Take returns what has changed since the last call.
func (v *View) Take() model.ClusterChanges {
	v.mu.Lock()
	defer v.mu.Unlock()
	changes := model.ClusterChanges{
		Services:  make(map[model.NamespacedName]model.ServiceState, len(v.dirtyServices)),
		Nodes:     make(map[string]*model.Node, len(v.dirtyNodes)),
		APIServer: v.apiServer,
		Triggers:  v.triggers,
	}
	for name := range v.dirtyServices {
		changes.Services[name] = model.ServiceState{v.services[name], slices.Clone(v.slicesOf[name])}
	}
	for name := range v.dirtyNodes {
		changes.Nodes[name.Name] = v.nodes[name]
	}
	if v.dirtyPeers {
		changes.Peering = &model.Peering{slices.Collect(maps.Values(v.peers)), map[string]model.Secret{}}
		for name, secret := range v.secrets {
			changes.Peering.Secrets[name.Name] = *secret
		}
	}
	v.dirtyPeers, v.triggers = false, nil
	v.dirtyServices, v.dirtyNodes = map[model.NamespacedName]struct{}{}, map[model.NamespacedName]struct{}{}
	return changes
}

// Services returns the part of the view that holds Services.
func (v *View) Services() Collection[model.Service] {
	return Collection[model.Service]{v, v.services, func(name model.NamespacedName, _, _ *model.Service) {
		v.mark(v.dirtyServices, name)
	}}
}

// Nodes returns the part of the view that holds Nodes.
func (v *View) Nodes() Collection[model.Node] {
	return Collection[model.Node]{v, v.nodes, func(name model.NamespacedName, _, _ *model.Node) { v.mark(v.dirtyNodes, name) }}
}

// Peers returns the part of the view that holds BGPPeers.
func (v *View) Peers() Collection[model.PeerSpec] {
	return Collection[model.PeerSpec]{v, v.peers, func(model.NamespacedName, *model.PeerSpec, *model.PeerSpec) { v.markPeers() }}
}

// Secrets returns the part of the view that holds the Secrets of Fairlead's namespace.
func (v *View) Secrets() Collection[model.Secret] {
	return Collection[model.Secret]{v, v.secrets, func(model.NamespacedName, *model.Secret, *model.Secret) { v.markPeers() }}
}

func (v *View) markPeers() {
	v.dirtyPeers = true
	v.signal()
}

// Slices returns the part of the view that holds EndpointSlices.
func (v *View) Slices() Collection[model.Slice] {
	return Collection[model.Slice]{v, v.slices, func(_ model.NamespacedName, old, current *model.Slice) {
		// The label can change, and so move a slice to another Service.
		if old != nil {
			v.setSlicesOf(old.Service, slices.DeleteFunc(v.slicesOf[old.Service], func(s *model.Slice) bool { return s == old }))
		}
		if current != nil {
			v.setSlicesOf(current.Service, append(v.slicesOf[current.Service], current))
			v.noteTrigger(old, current)
		}
	}}
}

// noteTrigger passes over what happened before the agent started, which says nothing of its speed.
func (v *View) noteTrigger(old, current *model.Slice) {
	if v.services[current.Service] != nil && current.Triggered.After(v.born) && (old == nil || !old.Triggered.Equal(current.Triggered)) {
		v.triggers = append(v.triggers, model.Trigger{Service: current.Service, Family: current.Family, At: current.Triggered})
	}
}

func (v *View) setSlicesOf(service model.NamespacedName, all []*model.Slice) {
	if v.slicesOf[service] = all; len(all) == 0 {
		delete(v.slicesOf, service)
	}
	if v.services[service] != nil {
		v.mark(v.dirtyServices, service)
	}
}

// noteAPIServer records an address at which the API server answered.
func (v *View) noteAPIServer(addr netip.AddrPort) {
	const mostKept = 16 // a name may move for ever
	v.mu.Lock()
	defer v.mu.Unlock()
	if !slices.Contains(v.apiServer, addr) {
		v.apiServer = append([]netip.AddrPort{addr}, v.apiServer[:min(len(v.apiServer), mostKept-1)]...)
		v.signal()
	}
}

func (v *View) mark(dirty map[model.NamespacedName]struct{}, name model.NamespacedName) {
	dirty[name] = struct{}{}
	v.signal()
}

func (v *View) signal() {
	select {
	case v.changed <- struct{}{}:
	default:
	}
}

// Collection is the objects of one kind in a [View].
type Collection[T any] struct {
	view     *View
	objects  map[model.NamespacedName]*T
	onChange func(name model.NamespacedName, old, current *T)
}

// Set stores an object, or removes it when value is nil.
func (c Collection[T]) Set(name model.NamespacedName, value *T) {
	c.view.mu.Lock()
	defer c.view.mu.Unlock()
	c.set(name, value)
}

// Replace makes all the only objects, in one step.
func (c Collection[T]) Replace(all map[model.NamespacedName]*T) {
	c.view.mu.Lock()
	defer c.view.mu.Unlock()
	for name := range c.objects {
		c.set(name, all[name])
	}
	for name, value := range all {
		if c.objects[name] == nil {
			c.set(name, value)
		}
	}
}

func (c Collection[T]) set(name model.NamespacedName, value *T) {
	old := c.objects[name]
	if reflect.DeepEqual(old, value) {
		return
	}
	if c.objects[name] = value; value == nil {
		delete(c.objects, name)
	}
	c.onChange(name, old, value)
}
