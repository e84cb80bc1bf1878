package dataplanetest

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Broadcast is an address that the kernel under test must take for a broadcast address.
var Broadcast = netip.MustParseAddr("10.0.1.255")

type servers struct{ *Kernel }

func (k servers) Servers() ([]ipvs.VirtualServer, error) {
	var all []ipvs.VirtualServer
	for _, s := range k.State.Servers {
		all = append(all, s.VirtualServer)
	}
	return all, nil
}

func (k servers) ReadServer(key model.FrontendKey) (ipvs.VirtualServer, error) {
	s := k.State.Servers[key]
	if s == nil {
		return ipvs.VirtualServer{}, ipvs.ErrNotFound
	}
	return s.VirtualServer, nil
}

func (k servers) Read(key model.FrontendKey) (ipvs.VirtualServer, []ipvs.RealServer, error) {
	s := k.State.Servers[key]
	if s == nil {
		return ipvs.VirtualServer{}, nil, ipvs.ErrNotFound
	}
	k.RealServersRead += len(s.Reals)
	return s.VirtualServer, slices.Collect(maps.Values(s.Reals)), nil
}

func (k servers) WriteServer(op ipvs.Op, server ipvs.VirtualServer) error {
	return k.write(Write{Servers, server.Key.Addr()}, func() error {
		s := k.State.Servers[server.Key]
		if err := precondition(op, s != nil); err != nil {
			return err
		}
		switch {
		case op == ipvs.Delete:
			delete(k.State.Servers, server.Key)
		case k.Unloadable[server.Scheduler]:
			return ipvs.ErrNoScheduler
		case op == ipvs.Update:
			s.VirtualServer = server
		default:
			k.State.Servers[server.Key] = &Server{server, map[netip.AddrPort]ipvs.RealServer{}}
		}
		return nil
	})
}

func (k servers) WriteReal(op ipvs.Op, key model.FrontendKey, r ipvs.RealServer) error {
	return k.write(Write{Servers, key.Addr()}, func() error {
		s := k.State.Servers[key]
		if s == nil {
			return ipvs.ErrNotFound
		}
		if op == ipvs.Add && r.Addr.Addr() == Broadcast {
			return ipvs.ErrBadAddress
		}
		old, exists := s.Reals[r.Addr]
		if err := precondition(op, exists); err != nil {
			return err
		}
		s.Reals[r.Addr] = ipvs.RealServer{Addr: r.Addr, Weight: r.Weight, Connections: old.Connections}
		if op == ipvs.Delete {
			delete(s.Reals, r.Addr)
		}
		return nil
	})
}

func (k servers) AddServers(all []ipvs.VirtualServer) (results []error) {
	for _, server := range all {
		results = append(results, k.WriteServer(ipvs.Add, server))
	}
	return results
}

func (k servers) WriteReals(writes []ipvs.RealWrite) (results []error) {
	for _, w := range writes {
		results = append(results, k.WriteReal(w.Op, w.Key, w.Real))
	}
	return results
}

func precondition(op ipvs.Op, exists bool) error {
	switch {
	case op == ipvs.Add && exists:
		return ipvs.ErrExists
	case op != ipvs.Add && !exists:
		return ipvs.ErrNotFound
	}
	return nil
}
