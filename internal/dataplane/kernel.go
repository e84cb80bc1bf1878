package dataplane

import (
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Kernel is all that a [Worker] writes to.
type Kernel struct {
	Rules     nft.Kernel
	Routes    localroute.Kernel
	Servers   ipvs.Kernel
	Owned     OwnedServers
	Flows     Sweeper
	Sysctls   Sysctls
	ColdStart Marker
}

// OwnedServers records which virtual servers on the node's own addresses are ours.
type OwnedServers interface {
	List() ([]model.FrontendKey, error)
	Record(model.FrontendKey) error
	Erase(model.FrontendKey) error
}

// Sweeper deletes stale flows, in its own time.
type Sweeper interface {
	Sweep(conntrack.Stale)
	// Spare keeps the sweeps asked for so far from deleting these flows.
	Spare(model.FrontendKey, conntrack.Keep)
}

// Sysctls are the kernel's parameters.
type Sysctls interface {
	Get(name string) (int, error)
	Ensure([]sysctl.Setting) error
}

// Marker is one bit that outlasts the process, but not a reboot.
type Marker interface {
	Exists() (bool, error)
	Set(present bool) error
}

// writeCounts counts the requests that change the kernel.
type writeCounts struct {
	ipvs, routes int
	ipvsTime     time.Duration
}

func (c *writeCounts) total() int { return c.ipvs + c.routes }

type countedServers struct {
	ipvs.Kernel
	counts *writeCounts
}

// count is deferred, with the time at which the writes began.
func (c countedServers) count(writes int, begun time.Time) {
	c.counts.ipvs += writes
	c.counts.ipvsTime += time.Since(begun)
}

func (c countedServers) WriteServer(op ipvs.Op, s ipvs.VirtualServer) error {
	defer c.count(1, time.Now())
	return c.Kernel.WriteServer(op, s)
}

func (c countedServers) WriteReal(op ipvs.Op, key model.FrontendKey, r ipvs.RealServer) error {
	defer c.count(1, time.Now())
	return c.Kernel.WriteReal(op, key, r)
}

func (c countedServers) AddServers(servers []ipvs.VirtualServer) []error {
	defer c.count(len(servers), time.Now())
	return c.Kernel.AddServers(servers)
}

func (c countedServers) WriteReals(writes []ipvs.RealWrite) []error {
	defer c.count(len(writes), time.Now())
	return c.Kernel.WriteReals(writes)
}

type countedRoutes struct {
	localroute.Kernel
	counts *writeCounts
}

func (c countedRoutes) Put(vip, source netip.Addr) error {
	c.counts.routes++
	return c.Kernel.Put(vip, source)
}

func (c countedRoutes) PutAll(routes []localroute.Route) []error {
	c.counts.routes += len(routes)
	return c.Kernel.PutAll(routes)
}

func (c countedRoutes) Delete(vip netip.Addr) error {
	c.counts.routes++
	return c.Kernel.Delete(vip)
}
