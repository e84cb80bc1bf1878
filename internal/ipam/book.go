package ipam

import (
	"container/heap"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Report is told all the present problems of an object, whenever they may have changed.
type Report func(model.Object, []model.Issue)

// State is one leader's view of who has what. One goroutine uses it.
type State struct {
	options model.AllocatorSettings
	report  Report

	services   map[model.NamespacedName]*serviceState
	namespaces map[model.NamespacedName]*labels.Set
	addresses
	nodeClass

	due      queue
	parked   []*serviceState        // due, but behind the fences
	poolless map[*serviceState]bool // no pool selects them, for some family
	waiting  map[*serviceState]bool // they lack something that a freed address may give them
	// unfenced may yet take a write that an earlier leader sent. Nothing is assigned from a pool until there are none.
	unfenced map[*serviceState]bool
	started  bool
}

// serviceState is a Service, with the write that was decided for this version of it.
type serviceState struct {
	*model.AllocatorService
	write  *model.StatusWrite
	queued bool
}

// claimed returns the addresses that the Service has, or may have by now.
func (e *serviceState) claimed() []netip.Addr {
	if e.write == nil {
		return e.StatusIPs
	}
	return slices.Concat(e.StatusIPs, e.write.Addrs)
}

// New returns an empty Book.
func New(options model.AllocatorSettings, report Report) *State {
	return &State{
		options: options, report: report,
		services: map[model.NamespacedName]*serviceState{}, namespaces: map[model.NamespacedName]*labels.Set{},
		addresses: addresses{uses: map[netip.Addr]*addrUse{}, specs: map[model.NamespacedName]*model.Pool{}, sharers: map[string]map[*serviceState]bool{}},
		nodeClass: nodeClass{
			nodes: map[model.NamespacedName]*model.AllocatorNode{}, slices: map[model.NamespacedName]*model.AllocatorSlice{}, slicesOf: map[model.NamespacedName][]*model.AllocatorSlice{}, members: map[*serviceState]bool{},
		},
		waiting: map[*serviceState]bool{}, poolless: map[*serviceState]bool{}, unfenced: map[*serviceState]bool{},
	}
}

// Observe takes in what has changed. The first call must hold everything, as it
// stood at some time after this leader's term began.
func (b *State) Observe(changes model.AllocatorChanges) {
	for name, service := range changes.Services {
		b.setService(name, service)
	}
	for name, node := range changes.Nodes {
		b.setNode(name, node)
	}
	for name, slice := range changes.Slices {
		b.setSlice(name, slice)
	}
	for name, set := range changes.Namespaces {
		put(b.namespaces, name, set)
	}
	if len(changes.Pools) > 0 {
		b.setPools(changes.Pools, b.report)
		b.enqueue(slices.Collect(maps.Values(b.services))...)
	}
	if b.freed || len(changes.Namespaces) > 0 {
		b.freed = false
		b.enqueue(slices.Collect(maps.Keys(b.waiting))...)
	}
	for name := range changes.Namespaces {
		for e := range b.poolless {
			if e.Name.Namespace == name.Name {
				b.enqueue(e)
			}
		}
	}
	b.settlePorts()
	b.started = true
}

func put[T any](into map[model.NamespacedName]*T, name model.NamespacedName, value *T) {
	if into[name] = value; value == nil {
		delete(into, name)
	}
}

func (b *State) setService(name model.NamespacedName, service *model.AllocatorService) {
	old := b.services[name]
	if old != nil && service != nil && old.Version == service.Version {
		return
	}
	var e *serviceState
	if service != nil {
		e = &serviceState{AllocatorService: service}
		b.file(e, +1) // before the old one goes, so that what both have is never free
		b.enqueue(e)
		b.wakeSharers(e)
	}
	if old != nil {
		b.file(old, -1)
		delete(b.waiting, old)
		delete(b.poolless, old)
		b.wakeSharers(old)
		delete(b.unfenced, old)
		if e == nil || e.UID != old.UID || e.Class == model.OtherClass {
			b.report(old.Object, nil)
		}
	}
	put(b.services, name, e)
	b.setMember(old, e)
	if !b.started && e != nil && e.Class == model.PoolClass && e.unsatisfied() {
		b.unfenced[e] = true
	}
}

// wakeSharers has those decided again that may be waiting for a change of this one's ports or key.
func (b *State) wakeSharers(e *serviceState) {
	for sharer := range b.sharers[e.SharingKey] {
		if b.waiting[sharer] {
			b.enqueue(sharer)
		}
	}
}

func (b *State) enqueue(entries ...*serviceState) {
	for _, e := range entries {
		if !e.queued && e.Class != model.OtherClass {
			e.queued = true
			heap.Push(&b.due, e)
		}
	}
}

// Next returns the next status to write, for the oldest Service that needs one.
func (b *State) Next() (model.StatusWrite, bool) {
	if len(b.unfenced) == 0 {
		b.enqueue(b.parked...)
		b.parked = nil
	}
	for b.due.Len() > 0 {
		e, _ := heap.Pop(&b.due).(*serviceState)
		if e.queued = false; b.services[e.Name] != e || e.write != nil {
			continue
		}
		if e.Class == model.PoolClass && len(b.unfenced) > 0 {
			b.parked = append(b.parked, e)
			continue
		}
		decide := b.fromPools
		if e.Class == model.NodeAddressClass {
			decide = b.fromNodes
		}
		addrs, faults := decide(e)
		b.report(e.Object, faults)
		if !slices.Equal(addrs, e.StatusIPs) || len(addrs) > 0 && b.misdescribed(e) {
			b.reserve(e, addrs)
			return *e.write, true
		}
	}
	return model.StatusWrite{}, false
}

// Fences returns the writes that must be seen to land, or be refused, before Next gives anything from a pool.
func (b *State) Fences() []model.StatusWrite {
	var fences []model.StatusWrite
	for e := range b.unfenced {
		fences = append(fences, model.StatusWrite{Service: e.AllocatorService, Addrs: e.StatusIPs, Fence: true})
	}
	return fences
}

// Refused records that the API server will not take a write. It would not take an earlier leader's either.
func (b *State) Refused(w model.StatusWrite) {
	if b.Current(w) {
		delete(b.unfenced, b.services[w.Service.Name])
	}
}

// Current reports whether a write is still for the newest version that has been seen.
func (b *State) Current(w model.StatusWrite) bool {
	e := b.services[w.Service.Name]
	return e != nil && e.AllocatorService == w.Service
}

func (b *State) reserve(e *serviceState, addrs []netip.Addr) {
	e.write = &model.StatusWrite{Service: e.AllocatorService, Addrs: addrs}
	for _, addr := range addrs {
		b.hold(addr, e, +1)
	}
}

// queue is a heap of Services, the oldest first.
type queue []*serviceState

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].CompareAge(q[j].AllocatorService) < 0 }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }

func (q *queue) Push(item any) {
	e, _ := item.(*serviceState)
	*q = append(*q, e)
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
