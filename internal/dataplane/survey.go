package dataplane

import (
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// leftovers are the marks by which an earlier process claimed virtual servers.
type leftovers struct {
	vips    []netip.Addr
	records []model.FrontendKey
}

func (w *Worker) readLeftovers() (leftovers, error) {
	vips, err := w.routes.Load()
	if err != nil {
		return leftovers{}, err
	}
	records, err := w.kernel.Owned.List()
	return leftovers{vips: vips, records: records}, err
}

// survey is what the kernel's virtual servers are, besides ours and other programs'.
type survey struct {
	// inherited are the previous proxy's.
	inherited []ipvs.VirtualServer
	// unrecorded carry our flag, but have lost their route or record. They are
	// used again if they are wanted, and never deleted otherwise.
	unrecorded []model.FrontendKey
	schedulers map[model.Scheduler]bool // in use, and so loaded
	probeLeft  bool
}

// survey finds whose each virtual server is. Ours get a state, so that they go unless they are wanted. It only reads.
func (w *Worker) survey(left leftovers) (survey, error) {
	servers, err := w.kernel.Servers.Servers()
	if err != nil {
		return survey{}, err
	}
	recorded := make(map[model.FrontendKey]bool, len(left.records))
	for _, key := range left.records {
		recorded[key] = true
		w.stateOf(key).recorded = true
		w.servers.Own(key)
	}

	found := survey{schedulers: map[model.Scheduler]bool{}}
	for _, server := range servers {
		found.schedulers[server.Scheduler] = true
		switch key := server.Key; {
		case key == ipvs.ProbeKey && !server.Foreign():
			found.probeLeft = true
		case server.Foreign() && w.ofPreviousProxy(key):
			found.inherited = append(found.inherited, server)
		case server.Foreign() || !slices.Contains(model.Protocols[:], key.Protocol):
			w.setForeign(key, true)
		case w.routes.Has(key.Addr()):
			w.useRoute(w.stateOf(key))
			w.servers.Own(key)
		case !recorded[key]:
			found.unrecorded = append(found.unrecorded, key)
		}
	}
	return found, nil
}

func (w *Worker) ofPreviousProxy(key model.FrontendKey) bool {
	vips := w.options.PreviousProxy.VIPs
	if len(vips) == 0 {
		return false
	}
	// kube-router puts NodePorts on loopback too.
	onNode := slices.Contains(w.node.LinkAddrs, key.Addr()) || !key.Addr().IsGlobalUnicast()
	wanted := w.frontends[key] != nil && w.frontends[key].wanted != nil
	return vips[key.Addr()] || onNode && (wanted || w.node.Rules.NodePorts.Contains(key.Port()))
}

// ownUnusedRoutes queues the removal of the routes that have no virtual server, and no frontend wants.
func (w *Worker) ownUnusedRoutes(left leftovers) {
	for _, vip := range left.vips {
		if !w.routes.InUse(vip) {
			s := w.stateOf(vipKey(vip))
			w.useRoute(s)
			w.queue.push(resync, s)
		}
	}
}
