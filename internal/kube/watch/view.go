package watch

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/multimap"
)

// maxTriggers bounds those that wait to be taken. They only feed a histogram, which can do without the rest.
const maxTriggers = 10000

// View is the agent's parsed state of the cluster, and what of it has changed since it was last taken.
type View struct {
	changed signal
	created time.Time

	mu       sync.Mutex
	services Collection[model.Service]
	slices   Collection[model.Slice]
	nodes    Collection[model.Node]
	peers    Collection[model.PeerSpec]
	secrets  Collection[model.Secret]
	slicesOf multimap.Map[model.NamespacedName, *model.Slice] // by Service

	advertisements Collection[model.Advertisement]
	pools          Collection[model.PoolAddresses]
	poolsUnknown   bool
	namespaces     *trackedCollection[model.Labels]

	dirtyServices dirtySet
	dirtyNodes    dirtySet
	dirtyPeering  bool
	dirtyPolicy   bool
	triggers      []model.Trigger
}

// NewView returns an empty View.
func NewView() *View {
	v := &View{
		changed:       newSignal(),
		created:       time.Now(),
		dirtyServices: dirtySet{},
		dirtyNodes:    dirtySet{},
	}
	v.services = newCollection(&v.mu, v.markService)
	v.slices = newCollection(&v.mu, v.indexSlice)
	v.nodes = newCollection(&v.mu, v.markNode)
	v.peers = newCollection(&v.mu, func(_ model.NamespacedName, _, _ *model.PeerSpec) { v.markPeering() })
	v.secrets = newCollection(&v.mu, func(_ model.NamespacedName, _, _ *model.Secret) { v.markPeering() })
	v.advertisements = newCollection(&v.mu, func(_ model.NamespacedName, _, _ *model.Advertisement) { v.markPolicy() })
	v.pools = newCollection(&v.mu, func(_ model.NamespacedName, _, _ *model.PoolAddresses) { v.markPolicy() })
	v.namespaces = newTrackedCollection[model.Labels](&v.mu, v.changed)
	return v
}

// Services returns the part of the view that holds Services.
func (v *View) Services() Collection[model.Service] { return v.services }

// Slices returns the part of the view that holds EndpointSlices.
func (v *View) Slices() Collection[model.Slice] { return v.slices }

// Nodes returns the part of the view that holds Nodes.
func (v *View) Nodes() Collection[model.Node] { return v.nodes }

// Peers returns the part of the view that holds BGPPeers.
func (v *View) Peers() Collection[model.PeerSpec] { return v.peers }

// Secrets returns the part of the view that holds the Secrets of Fairlead's namespace.
func (v *View) Secrets() Collection[model.Secret] { return v.secrets }

// Advertisements returns the part of the view that holds Advertisements.
func (v *View) Advertisements() Collection[model.Advertisement] { return v.advertisements }

// Pools returns the part of the view that holds AddressPools.
func (v *View) Pools() Collection[model.PoolAddresses] { return v.pools }

// Namespaces returns the part of the view that holds the labels of Namespaces.
func (v *View) Namespaces() Collection[model.Labels] { return v.namespaces.Collection }

// SetPoolsUnknown records whether the pools have yet to be listed, so that to have none says nothing.
func (v *View) SetPoolsUnknown(unknown bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if unknown != v.poolsUnknown {
		v.poolsUnknown = unknown
		v.markPolicy()
	}
}

// Changed signals that there is something to take. A burst gives one signal.
func (v *View) Changed() <-chan struct{} { return v.changed }

// Take returns what has changed since the last call.
func (v *View) Take() model.ClusterChanges {
	v.mu.Lock()
	defer v.mu.Unlock()
	changes := model.ClusterChanges{
		Services: make(map[model.NamespacedName]model.ServiceState, len(v.dirtyServices)),
		Nodes:    make(map[string]*model.Node, len(v.dirtyNodes)),
		Triggers: v.triggers,
	}
	for name := range v.dirtyServices {
		changes.Services[name] = model.ServiceState{
			Service: v.services.objects[name],
			Slices:  v.slicesOf.Get(name),
		}
	}
	for name := range v.dirtyNodes {
		changes.Nodes[name.Name] = v.nodes.objects[name]
	}
	if v.dirtyPeering {
		changes.Peering = v.peering()
	}
	if v.dirtyPolicy {
		changes.Policy = &model.Policy{
			Advertisements: slices.Collect(maps.Values(v.advertisements.objects)),
			Pools:          slices.Collect(maps.Values(v.pools.objects)),
			PoolsUnknown:   v.poolsUnknown,
		}
	}
	changes.Namespaces = byName(v.namespaces.take())
	v.dirtyServices = dirtySet{}
	v.dirtyNodes = dirtySet{}
	v.dirtyPolicy = false
	v.dirtyPeering = false
	v.triggers = nil
	return changes
}

func (v *View) peering() *model.Peering {
	peering := &model.Peering{
		Specs:   slices.Collect(maps.Values(v.peers.objects)),
		Secrets: map[string]model.Secret{},
	}
	for name, secret := range v.secrets.objects {
		peering.Secrets[name.Name] = *secret
	}
	return peering
}

// indexSlice takes the old version out first, since the label can change and so move a slice to another Service.
func (v *View) indexSlice(_ model.NamespacedName, old, current *model.Slice) {
	if old != nil {
		v.slicesOf.Remove(old.Service, old)
		v.markSlicesOf(old.Service)
	}
	if current != nil {
		v.slicesOf.Add(current.Service, current)
		v.markSlicesOf(current.Service)
		v.noteTrigger(old, current)
	}
}

func (v *View) markSlicesOf(service model.NamespacedName) {
	if unchanged := v.services.objects[service]; unchanged != nil {
		v.markService(service, unchanged, unchanged)
	}
}

// noteTrigger passes over what happened before the agent started, which says nothing of its speed.
func (v *View) noteTrigger(old, current *model.Slice) {
	if v.services.objects[current.Service] == nil || !current.Triggered.After(v.created) {
		return
	}
	if old != nil && old.Triggered.Equal(current.Triggered) {
		return
	}
	if len(v.triggers) == maxTriggers {
		return
	}
	trigger := model.Trigger{Service: current.Service, Family: current.Family, At: current.Triggered}
	v.triggers = append(v.triggers, trigger)
}

func (v *View) markService(name model.NamespacedName, old, current *model.Service) {
	v.dirtyServices.mark(name, old != nil, current != nil)
	v.changed.send()
}

func (v *View) markNode(name model.NamespacedName, old, current *model.Node) {
	v.dirtyNodes.mark(name, old != nil, current != nil)
	v.changed.send()
}

func (v *View) markPeering() {
	v.dirtyPeering = true
	v.changed.send()
}

func (v *View) markPolicy() {
	v.dirtyPolicy = true
	v.changed.send()
}

// byName is for a kind that has no namespace.
func byName[T any](objects map[model.NamespacedName]*T) map[string]*T {
	if len(objects) == 0 {
		return nil
	}
	named := make(map[string]*T, len(objects))
	for name, object := range objects {
		named[name.Name] = object
	}
	return named
}
