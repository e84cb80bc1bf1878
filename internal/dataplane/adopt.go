package dataplane

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Adopted is what an agent finds in the kernel when it starts.
type Adopted struct {
	// Ours must each have a change in the first Apply: that keeps what is still
	// wanted as it is, and removes the rest.
	Ours []model.FrontendKey
	// Foreign are the virtual servers of other programs.
	Foreign []model.FrontendKey
	// Unrecorded carry our flag, but have lost their route or record. They are
	// used again if they are wanted, and never deleted otherwise.
	Unrecorded []model.FrontendKey
}

// Adopt reads what an earlier process left in the kernel, and writes nothing.
func (d *Dataplane) Adopt() (found Adopted, err error) {
	vips, err := d.routes.Load()
	if err != nil {
		return found, err
	}
	records, err := d.kernel.Ledger.List()
	if err != nil {
		return found, err
	}
	servers, err := d.kernel.Servers.Servers()
	if err != nil {
		return found, err
	}

	for _, addr := range vips {
		// A route may have no virtual server, so it is held under a key of its own.
		key := routeKey(addr)
		d.useRoute(key, d.holding(key))
	}
	for _, key := range records {
		d.holding(key).recorded = true
		d.servers.Invalidate(key)
	}
	for _, s := range servers {
		switch {
		case s.Foreign() || !slices.Contains(model.Protocols[:], s.Key.Protocol):
			d.foreign[s.Key], found.Foreign = true, append(found.Foreign, s.Key)
		case d.owned[routeKey(s.Key.Addr())] != nil:
			d.useRoute(s.Key, d.holding(s.Key))
			d.servers.Invalidate(s.Key)
		case d.owned[s.Key] == nil:
			found.Unrecorded = append(found.Unrecorded, s.Key)
		}
	}
	found.Ours = d.keys()
	return found, nil
}

// Inherit makes virtual servers that Adopt found to be foreign ours, as they
// are. Each must then have a change in the first Apply.
func (d *Dataplane) Inherit(keys []model.FrontendKey) error {
	for _, key := range keys {
		server, _, err := d.kernel.Servers.Read(key)
		if errors.Is(err, ipvs.ErrNotFound) {
			continue // the audit finds it vacated
		}
		if err == nil {
			err = d.kernel.Ledger.Record(key)
		}
		if server.Flags |= ipvs.Ours; err == nil {
			err = d.kernel.Servers.WriteServer(ipvs.Update, server)
		}
		if err != nil {
			return fmt.Errorf("adopt a virtual server of the previous proxy: %w", err)
		}
		delete(d.foreign, key)
		d.holding(key).recorded = true
		d.servers.Invalidate(key)
		d.Progress()
	}
	return nil
}

func routeKey(addr netip.Addr) model.FrontendKey {
	return model.FrontendKey{AddrPort: netip.AddrPortFrom(addr, 0)}
}

func (d *Dataplane) keys() []model.FrontendKey { return slices.Collect(maps.Keys(d.owned)) }

// quarantine returns the elements for something adopted that is no longer
// wanted. Its own elements went with the old table, source ranges included,
// so it stays closed until it is removed.
func (h *holding) quarantine(key model.FrontendKey) []nft.Element {
	var elements []nft.Element
	if h.routed {
		elements = append(elements, nft.Guard(key.Addr()))
	}
	if key != routeKey(key.Addr()) {
		elements = append(elements, nft.Element{Set: nft.Refused, Key: key})
	}
	return elements
}

// Clear removes every virtual server, route and record of ours, and returns the
// UDP flows that went through them. The rules are the caller's to remove, and
// only after a success: without them, a VIP that is left would expose the host.
func (d *Dataplane) Clear() (conntrack.Stale, error) {
	found, err := d.Adopt()
	if err != nil {
		return nil, err
	}
	stale := conntrack.Stale{}
	for _, key := range found.Ours {
		err = errors.Join(err, d.remove(key))
		if key.Protocol == model.UDP {
			stale[key] = nil
		}
	}
	if left := found.Unrecorded; len(left) > 0 {
		err = errors.Join(err, fmt.Errorf("virtual servers with Fairlead's flag but no route or record are left (%d, such as %s); "+
			"run cleanup with the host's /run/fairlead, or delete them with ipvsadm -D", len(left), left[0]))
	}
	return stale, err
}
