package responder

import (
	"errors"
	"maps"
	"net/netip"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/l2"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// reconcile gives each link's segment its VIPs, and reports whether something is to be tried again.
func (r *Responder) reconcile() (retry bool) {
	r.mu.Lock()
	vips := maps.Clone(r.vips)
	links := r.links
	linksErr := r.linksErr
	r.mu.Unlock()

	var placed placement
	switch {
	case len(vips) == 0:
	case !r.options.Key.Latest.Usable():
		placed.addNodeProblem("it answers for no layer 2 VIP, since %s; "+
			"mount the Secret fairlead-agent-key as the manifests do, or give every agent the same --agent-key-file",
			r.options.Key.Missing())
		retry = true
	case links != nil:
		placed = place(vips, links, r.options.KernelSendsARP)
	}
	if linksErr != nil {
		placed.addNodeProblem("it has lost track of its links, and is trying again: %v", linksErr)
	}

	r.closeUnwanted(placed)
	for _, wanted := range placed.byLink {
		s, err := r.segmentOn(wanted.link)
		if err != nil {
			placed.addNodeProblem("it answers for no VIP on %s: %v; %s", wanted.link.Name, err, remedyFor(err))
			retry = true
			continue
		}
		for vip, err := range s.port.SetGroups(maps.Keys(wanted.served)) {
			delete(wanted.served, vip)
			placed.addProblem(vip, "it cannot %v; see the node's kernel log", err)
			retry = true
		}
		s.set(wanted.served, probeAddrs(wanted.link, links))
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.problems = placed.problems
	return retry || placed.warnedOfKernel
}

// closeUnwanted also closes the segments whose sockets have failed, or whose links are no longer the same.
func (r *Responder) closeUnwanted(placed placement) {
	for _, s := range r.openSegments() {
		wanted := placed.byLink[s.link.Index]
		if wanted != nil && wanted.link.Name == s.link.Name && wanted.link.MAC == s.link.MAC && !s.stopped() {
			continue
		}
		s.stop()
		s.sayLeaving()
		r.remove(s)
		r.options.Log.Info("No longer answering on a link", zap.String("link", s.link.Name), zap.Error(s.failure))
		if s.failure != nil {
			time.Sleep(failurePause)
		}
	}
}

// failurePause keeps a socket that fails at once from being opened in a tight loop.
const failurePause = 50 * time.Millisecond

func (r *Responder) segmentOn(link l2.Link) (*segment, error) {
	if s := r.segments[link.Index]; s != nil {
		return s, nil
	}
	port, err := l2.Open(link)
	if err != nil {
		return nil, err
	}
	r.options.Log.Info("Electing owners for layer 2 VIPs", zap.String("link", link.Name))
	s := newSegment(link, port, r.options, r.changed)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.segments[link.Index] = s
	return s, nil
}

func remedyFor(err error) string {
	if errors.Is(err, os.ErrPermission) {
		return "give the agent NET_RAW, as the chart does with layer2.enabled=true"
	}
	return "see that the kernel has the module af_packet"
}

// probeAddrs returns addresses for which the kernel answers on a link. In IPv4 it may do so for another link's.
func probeAddrs(link l2.Link, all []l2.Link) model.PerFamily[netip.Addr] {
	addrs := model.PerFamily[netip.Addr]{link.Addr(model.IPv4), link.Addr(model.IPv6)}
	for _, other := range all {
		if !addrs[model.IPv4].IsValid() && other.Ethernet {
			addrs[model.IPv4] = other.Addr(model.IPv4)
		}
	}
	return addrs
}
