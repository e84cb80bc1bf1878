// Package responder answers ARP and NDP for VIPs. It finds each VIP's links, and runs an election on each of those.
//
// It opens nothing until it has a VIP, so a node without layer 2 needs no NET_RAW.
package responder

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/l2"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// retryInterval is how often what has failed is tried again.
const retryInterval = time.Second

// Options are what a Responder needs of the process around it.
type Options struct {
	Node   string
	Timers model.Layer2Timers
	Key    *members.KeyFile
	// KernelSendsARP reports whether a link answers or asks in the name of other links' addresses.
	KernelSendsARP func(link string) bool
	// Leaving is asked at the end: whether the node goes down, so that no agent will follow.
	Leaving func() bool
	Log     *zap.Logger
}

// Responder is one node's part in layer 2. But for Run, its methods may be called from any goroutine, and do not wait.
type Responder struct {
	options Options
	changed chan struct{}

	mu       sync.Mutex
	vips     map[netip.Addr]model.Layer2VIP
	complete bool
	links    []l2.Link // nil until they are listed
	linksErr error
	segments map[int]*segment // by the link's index; only Run changes it
	problems []model.Layer2Problem
}

// New returns a Responder that has no VIP.
func New(options Options) *Responder {
	return &Responder{
		options:  options,
		changed:  make(chan struct{}, 1),
		vips:     map[netip.Addr]model.Layer2VIP{},
		segments: map[int]*segment{},
	}
}

// Set records how an address is to be answered for. One with no links is not.
func (r *Responder) Set(addr netip.Addr, vip model.Layer2VIP) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, known := r.vips[addr]
	switch {
	case vip.Links.IsZero() && !known, known && old.Served == vip.Served && old.Links.Equal(vip.Links):
		return
	case vip.Links.IsZero():
		delete(r.vips, addr)
	default:
		r.vips[addr] = vip
	}
	signal(r.changed)
}

// Begin says that every VIP has been set. To speak earlier would give up those that the previous agent owned.
func (r *Responder) Begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.complete {
		r.complete = true
		signal(r.changed)
	}
}

// Owners says who answers for a VIP, on each link of this node that carries it.
func (r *Responder) Owners(vip netip.Addr) []model.Layer2Owner {
	var owners []model.Layer2Owner
	for _, s := range r.openSegments() {
		if owner, carried := s.owner(vip); carried {
			owners = append(owners, owner)
		}
	}
	return owners
}

// Segments says how each link that has VIPs stands.
func (r *Responder) Segments() []model.Layer2Segment {
	var counts []model.Layer2Segment
	for _, s := range r.openSegments() {
		counts = append(counts, s.counts())
	}
	return counts
}

// Problems returns all that is wrong.
func (r *Responder) Problems() []model.Layer2Problem {
	r.mu.Lock()
	problems := slices.Clone(r.problems)
	r.mu.Unlock()
	for _, s := range r.openSegments() {
		problems = append(problems, s.problems()...)
	}
	return problems
}

func (r *Responder) openSegments() []*segment {
	r.mu.Lock()
	defer r.mu.Unlock()
	byName := func(a, b *segment) int { return strings.Compare(a.link.Name, b.link.Name) }
	return slices.SortedFunc(maps.Values(r.segments), byName)
}

// Run answers until ctx ends. No failure ends it: the node's other VIPs do not depend on it.
func (r *Responder) Run(ctx context.Context) error {
	for !r.hasWork() {
		select {
		case <-ctx.Done():
			return nil
		case <-r.changed:
		}
	}

	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { r.watchLinks(ctx) })
	defer r.finish()
	for {
		var retry <-chan time.Time
		if failed := r.reconcile(); failed {
			retry = time.After(retryInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-r.changed:
		case <-retry:
		}
	}
}

func (r *Responder) hasWork() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.complete && len(r.vips) > 0
}

func (r *Responder) watchLinks(ctx context.Context) {
	for ctx.Err() == nil {
		err := l2.WatchLinks(ctx, func(links []l2.Link) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.links = links
			r.linksErr = nil
			signal(r.changed)
		})
		r.mu.Lock()
		r.linksErr = err
		r.mu.Unlock()
		signal(r.changed)
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
}

// finish asks the others to wait for the next agent. Only then does it ask whether there will be one, which takes time.
func (r *Responder) finish() {
	segments := r.openSegments()
	for _, s := range segments {
		s.stop()
		s.sayRestarting()
	}
	leaving := len(segments) > 0 && r.options.Leaving()
	for _, s := range segments {
		if leaving {
			s.sayLeaving()
		}
		r.remove(s)
	}
}

func (r *Responder) remove(s *segment) {
	r.mu.Lock()
	delete(r.segments, s.link.Index)
	r.mu.Unlock()
	s.port.Close()
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
