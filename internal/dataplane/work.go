package dataplane

import (
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Work is what one Apply cost.
type Work struct {
	IPVSWrites, RouteWrites int
	Took                    time.Duration
}

type countedServers struct {
	ipvs.Kernel
	work *Work
}

func (c countedServers) WriteServer(op ipvs.Op, s ipvs.VirtualServer) error {
	c.work.IPVSWrites++
	return c.Kernel.WriteServer(op, s)
}

func (c countedServers) WriteReal(op ipvs.Op, key model.FrontendKey, r ipvs.RealServer) error {
	c.work.IPVSWrites++
	return c.Kernel.WriteReal(op, key, r)
}

type countedRoutes struct {
	localroute.Kernel
	work *Work
}

func (c countedRoutes) Put(addr, source netip.Addr) error {
	c.work.RouteWrites++
	return c.Kernel.Put(addr, source)
}

func (c countedRoutes) Delete(addr netip.Addr) error {
	c.work.RouteWrites++
	return c.Kernel.Delete(addr)
}
