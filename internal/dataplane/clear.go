package dataplane

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Clear removes every virtual server, route and record of ours, and returns the
// flows that must not outlast them. The rules are the caller's to remove, and
// only after a success: without them, a VIP that is left would expose the host.
func Clear(kernel Kernel) (conntrack.Stale, error) {
	w := NewWorker(kernel, Options{})
	left, err := w.readLeftovers()
	if err != nil {
		return nil, err
	}
	found, err := w.survey(left)
	if err != nil {
		return nil, err
	}
	w.ownUnusedRoutes(left)
	stale, err := w.abandonedFlows()
	if err != nil {
		return nil, err
	}

	errs := []error{kernel.ColdStart.Set(false)}
	if found.probeLeft {
		errs = append(errs, kernel.Servers.WriteServer(ipvs.Delete, ipvs.VirtualServer{Key: ipvs.ProbeKey}))
	}
	for _, s := range w.frontends {
		errs = append(errs, w.remove(s))
	}
	if len(found.unrecorded) > 0 {
		errs = append(errs, fmt.Errorf(
			"virtual servers with Fairlead's flag but no route or record are left (%d, such as %s); "+
				"run cleanup with the host's /run/fairlead, or delete them with ipvsadm -D",
			len(found.unrecorded), found.unrecorded[0]))
	}
	return stale, errors.Join(errs...)
}

// abandonedFlows returns every UDP flow, and the connections whose graceful period nobody would end.
// One that conntrack carries to a backend in use goes on working, as the next proxy's own would.
func (w *Worker) abandonedFlows() (conntrack.Stale, error) {
	mode, err := w.kernel.Rules.Mode()
	if err != nil || mode == nft.Staging { // then the flows are the previous proxy's
		return nil, err
	}
	stale := conntrack.Stale{}
	var ours []*frontendState
	var draining []netip.Addr
	inUse := map[netip.AddrPort]bool{} // by any virtual server, since a detour leads to another's backends
	for key, s := range w.frontends {
		if s.isVIP() {
			continue
		}
		if key.Protocol == model.UDP {
			stale[key] = conntrack.Keep{}
			continue
		}
		server, reals, err := w.kernel.Servers.Read(key)
		if err != nil && !errors.Is(err, ipvs.ErrNotFound) {
			return nil, err
		}
		if err == nil && !server.Foreign() {
			ours = append(ours, s)
		}
		for _, r := range reals {
			if r.Weight > 0 {
				inUse[r.Addr] = true
			} else {
				draining = append(draining, r.Addr.Addr())
			}
		}
	}
	keep := conntrack.Keep{Backends: readyBackends(inUse), Former: conntrack.Union(draining)}
	for _, s := range ours {
		keep.Shared = !s.routed
		stale[s.key] = keep
	}
	return stale, nil
}
