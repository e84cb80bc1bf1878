package ipam

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Report is told all the present issues of an object, whenever they may have changed.
type Report func(model.Object, []model.Issue)

// State is one leader's view of who has what. One goroutine uses it.
type State struct {
	settings model.AllocatorSettings
	report   Report

	services   map[model.NamespacedName]*serviceState
	namespaces map[model.NamespacedName]*labels.Set
	addresses
	nodeClass
	swaps
	reservations reservations

	due      queue
	parked   []*serviceState // due, but behind the fences
	poolless serviceSet      // no pool selects them, for some family
	waiting  serviceSet      // they lack something that a freed address may give them
	// unfenced may yet take a write that an earlier leader sent. Nothing is assigned from a pool until there are none.
	unfenced serviceSet
	started  bool
}

// New returns an empty State.
func New(settings model.AllocatorSettings, report Report) *State {
	return &State{
		settings:     settings,
		report:       report,
		services:     map[model.NamespacedName]*serviceState{},
		namespaces:   map[model.NamespacedName]*labels.Set{},
		addresses:    newAddresses(),
		nodeClass:    newNodeClass(),
		swaps:        newSwaps(),
		reservations: newReservations(settings),
		poolless:     serviceSet{},
		waiting:      serviceSet{},
		unfenced:     serviceSet{},
	}
}

// Observe takes in what has changed. The first call must hold everything, as it
// stood at some time after this leader's term began.
func (s *State) Observe(changes model.AllocatorChanges) {
	if len(changes.Services) > 0 || len(changes.Nodes) > 0 {
		s.wakeForSwaps()
	}
	for name, service := range changes.Services {
		s.setService(name, service)
	}
	for name, node := range changes.Nodes {
		s.setNode(name, node)
	}
	for name, slice := range changes.Slices {
		s.setSlice(name, slice)
	}
	for name, set := range changes.Namespaces {
		setOrDelete(s.namespaces, name, set)
	}
	for source, reserved := range changes.Reserved {
		s.reservations.set(source, reserved)
	}
	s.updatePools(changes.Pools)
	if s.freed || len(changes.Namespaces) > 0 {
		s.freed = false
		s.enqueueAll(maps.Keys(s.waiting))
	}
	for namespace := range changes.Namespaces {
		for svc := range s.poolless {
			if svc.Name.Namespace == namespace.Name {
				s.enqueue(svc)
			}
		}
	}
	s.grantPorts()
	s.started = true
}

// updatePools builds the pools anew if they, or the reservations inside them, have changed.
func (s *State) updatePools(changes map[model.NamespacedName]*model.Pool) {
	if len(changes) > 0 {
		s.setSpecs(changes, s.report)
	} else if !s.reservations.dirty {
		return
	}
	changed := s.reservations.narrowTo(s.listed)
	if changed || len(changes) > 0 {
		s.buildPools(s.reservations.inPools, s.report)
		s.enqueueAll(maps.Values(s.services))
	}
}

func setOrDelete[K comparable, T any](into map[K]*T, name K, value *T) {
	if value == nil {
		delete(into, name)
		return
	}
	into[name] = value
}

func (s *State) setService(name model.NamespacedName, service *model.AllocatorService) {
	old := s.services[name]
	if old != nil && service != nil && old.Version == service.Version {
		return
	}
	var svc *serviceState
	if service != nil {
		svc = &serviceState{AllocatorService: service, firstPool: firstPool(old, service)}
		s.index(svc) // before the old one goes, so that what both have is never free
		s.enqueue(svc)
		s.wakeSharers(svc)
	}
	if old != nil {
		s.unindex(old)
		delete(s.waiting, old)
		delete(s.poolless, old)
		delete(s.unfenced, old)
		s.wakeSharers(old)
		if svc == nil || svc.UID != old.UID || svc.Class == model.OtherClass {
			s.report(old.Object, nil)
		}
	}
	setOrDelete(s.services, name, svc)
	s.setNodeAddrService(old, svc)
	s.setSwapService(old, svc)
	if !s.started && svc != nil && svc.Class == model.PoolClass && svc.unsatisfied() {
		s.unfenced[svc] = true
	}
}

// Has reports whether a Service or a pool is in the view.
func (s *State) Has(object model.Object) bool {
	if object.Kind == model.PoolObject {
		spec := s.specs[object.Name]
		return spec != nil && spec.Object == object
	}
	svc := s.services[object.Name]
	return svc != nil && svc.Object == object
}

// wakeSharers has those decided again that may be waiting for a change of this one's ports or key.
func (s *State) wakeSharers(svc *serviceState) {
	for sharer := range s.sharers[svc.SharingKey] {
		if s.waiting[sharer] {
			s.enqueue(sharer)
		}
	}
}

// Next returns the next status to write, for the oldest Service that needs one.
func (s *State) Next() (model.StatusWrite, bool) {
	if len(s.unfenced) == 0 {
		s.enqueueAll(slices.Values(s.parked))
		s.parked = nil
	}
	for s.due.Len() > 0 {
		svc := s.dequeue()
		if s.services[svc.Name] != svc || svc.write != nil {
			continue
		}
		if svc.Class == model.PoolClass && len(s.unfenced) > 0 {
			s.parked = append(s.parked, svc)
			continue
		}
		write, issues := s.decide(svc)
		s.report(svc.Object, issues)
		if s.needed(svc, write) {
			s.reserve(svc, write)
			return write, true
		}
	}
	return model.StatusWrite{}, false
}

// decide returns the status that a Service should have.
func (s *State) decide(svc *serviceState) (model.StatusWrite, []model.Issue) {
	if svc.Class == model.PoolClass {
		return s.fromPools(svc)
	}
	addrs, issues := s.fromNodes(svc)
	return model.StatusWrite{Service: svc.AllocatorService, Addrs: addrs}, issues
}

// needed reports whether a write would change the status.
func (s *State) needed(svc *serviceState, write model.StatusWrite) bool {
	return !slices.Equal(write.Addrs, svc.StatusIPs) || write.Record != svc.Record ||
		len(write.Addrs) > 0 && s.statusOutdated(svc)
}

func (s *State) reserve(svc *serviceState, write model.StatusWrite) {
	svc.write = &write
	for _, addr := range write.Addrs {
		s.countHolder(addr, svc, +1)
	}
	if write.Record.Swapping {
		s.swapping[svc] = true
	}
}

// Fences returns the writes that must be seen to land, or be refused, before Next gives anything from a pool.
func (s *State) Fences() []model.StatusWrite {
	var fences []model.StatusWrite
	for svc := range s.unfenced {
		fences = append(fences,
			model.StatusWrite{Service: svc.AllocatorService, Addrs: svc.StatusIPs, Record: svc.Record, Fence: true})
	}
	return fences
}

// Refused records that the API server will not take a write. It would not take an earlier leader's either.
func (s *State) Refused(w model.StatusWrite) {
	if s.Current(w) {
		delete(s.unfenced, s.services[w.Service.Name])
	}
}

// Current reports whether a write is still for the newest version that has been seen.
func (s *State) Current(w model.StatusWrite) bool {
	svc := s.services[w.Service.Name]
	return svc != nil && svc.AllocatorService == w.Service
}
